//! Embeds every file under `knowledge/`, so that adding one needs no change to the code.

use std::io::Result;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=knowledge");
    let mut files = Vec::new();
    collect(Path::new("knowledge"), &mut files)?;
    files.sort();
    let mut list = String::from("&[");
    for file in files {
        list += &format!("({file:?}, include_str!({:?})),", fs::canonicalize(&file)?);
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    fs::write(out.join("knowledge.rs"), list + "]")
}

fn collect(dir: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        if path.is_dir() {
            collect(&path, files)?;
        } else if path.extension().is_some_and(|extension| extension == "toml") {
            files.push(path);
        }
    }
    Ok(())
}
