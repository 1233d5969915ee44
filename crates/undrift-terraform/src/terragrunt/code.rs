//! A unit's root module: its source, with the unit's own files and the generated ones laid over it.
//!
//! Most of it is links into the checkout, so nothing here may write through a link.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use serde_json::Value;
use undrift_core::Environment;
use undrift_core::declared::Location;
use undrift_core::gap::{GapCode, Problem};

use super::SourceDir;
use super::rendered::Rendered;
use crate::config::files::clean;
use crate::tool::shadow::{Shadow, link_entries};

pub(super) struct Code {
    shadow: Shadow,
    unit: PathBuf,
    downloaded: bool,
    /// What was laid over the source: the unit's file that each is, or `None` if it is generated.
    overlay: BTreeMap<PathBuf, Option<PathBuf>>,
}

impl Code {
    pub(super) fn assemble(
        unit: &Path,
        source: &SourceDir,
        rendered: &Rendered,
        env: &Environment,
    ) -> Result<Self, Problem> {
        let shadow = Shadow::new(&source.path, env.get("TMPDIR").map(Path::new));
        let mut code = Self {
            shadow: shadow.map_err(|error| unprepared(&source.path, &error))?,
            unit: unit.to_owned(),
            downloaded: source.downloaded,
            overlay: BTreeMap::new(),
        };
        if source.path != unit {
            let root = code.dir().to_owned();
            code.lay_over(unit, &root, rendered.copies_hidden_files())
                .map_err(|error| unprepared(unit, &error))?;
        }
        for file in rendered.generate.values().filter(|file| !file.disable) {
            code.generate(&file.path, &file.contents, file.if_exists != "skip")?;
        }
        let nulls = rendered.null_inputs();
        if !nulls.is_empty() {
            code.generate(".terragrunt.auto.tfvars.json", &Value::Object(nulls).to_string(), true)?;
        }
        Ok(code)
    }

    pub(super) fn dir(&self) -> &Path {
        self.shadow.root()
    }

    pub(super) fn generate(
        &mut self,
        path: &str,
        text: &str,
        replace: bool,
    ) -> Result<(), Problem> {
        let within = clean(Path::new(path).strip_prefix(&self.unit).unwrap_or(Path::new(path)));
        if !matches!(within.components().next(), Some(Component::Normal(_))) {
            return Err(Problem::new(
                GapCode::InvalidConfig,
                format!("the unit generates {path}, which is outside its working directory"),
                "give the `generate` block a relative `path` without `..`",
            ));
        }
        let file = self.dir().join(&within);
        if file.exists() && !replace {
            return Ok(());
        }
        let write = || {
            let mut folder = self.dir().to_owned();
            for name in within.parent().into_iter().flatten() {
                folder.push(name);
                make_own(&folder)?;
            }
            remove(&file)?;
            fs::write(&file, text)
        };
        write().map_err(|error| unprepared(&self.unit.join(&within), &error))?;
        self.overlay.insert(file, None);
        Ok(())
    }

    pub(super) fn origin(&self, location: &Location) -> Location {
        let Ok(copied) = location.file.strip_prefix(self.tree()) else { return location.clone() };
        let laid_over = location.file.ancestors().find_map(|path| self.overlay.get(path));
        let file = match laid_over {
            Some(Some(_)) => {
                location.file.strip_prefix(self.dir()).ok().map(|it| self.unit.join(it))
            }
            None if !self.downloaded => Some(Path::new("/").join(copied)),
            _ => None,
        };
        let whole_unit = || {
            let names = ["terragrunt.hcl.json", "terragrunt.hcl"].map(|name| self.unit.join(name));
            let [json, native] = names;
            Location { file: if native.exists() { native } else { json }, line: 1 }
        };
        file.map_or_else(whole_unit, |file| Location { file, line: location.line })
    }

    pub(super) fn with_original_paths(&self, message: &str) -> String {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mut message = message.to_owned();
        // In reverse, so that a name comes before any that it starts with.
        for (path, original) in self.overlay.iter().rev() {
            let within = path.strip_prefix(self.dir()).unwrap_or(path);
            let generated = || format!("the generated {}", within.display());
            message =
                message.replace(&text(path), &original.as_deref().map_or_else(generated, text));
        }
        message.replace(&text(&self.tree()), "")
    }

    /// What stands in for `/`.
    fn tree(&self) -> PathBuf {
        let depth = self.shadow.original().components().count() - 1;
        self.dir().ancestors().nth(depth).unwrap_or(self.dir()).to_owned()
    }

    fn lay_over(&mut self, from: &Path, to: &Path, hidden_too: bool) -> io::Result<()> {
        for entry in from.read_dir()? {
            let entry = entry?;
            let copied = match entry.file_name().to_string_lossy().as_ref() {
                ".terraform.lock.hcl" => true,
                ".git" | ".terraform" | ".terragrunt-cache" => false,
                name => hidden_too || !name.starts_with('.'),
            };
            let (original, link) = (entry.path(), to.join(entry.file_name()));
            if copied && entry.file_type()?.is_dir() && link.is_dir() {
                make_own(&link)?;
                self.lay_over(&original, &link, hidden_too)?;
            } else if copied {
                remove(&link)?;
                symlink(&original, &link)?;
                self.overlay.insert(link, Some(original));
            }
        }
        Ok(())
    }
}

/// Makes a folder whose entries can be changed, where there is none or only a link to one.
fn make_own(folder: &Path) -> io::Result<()> {
    if !folder.is_symlink() {
        return fs::create_dir_all(folder);
    }
    let target = folder.canonicalize()?;
    fs::remove_file(folder)?;
    fs::create_dir(folder)?;
    link_entries(&target, folder)
}

fn remove(file: &Path) -> io::Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

pub(super) fn unprepared(path: &Path, error: &io::Error) -> Problem {
    Problem::new(
        GapCode::InvalidConfig,
        format!("cannot make a working copy of {}: {error}", path.display()),
        "check that it can be read, and that the temporary directory has room",
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn layers_are_merged_and_nothing_is_written_through_a_link() {
        let temporary = tempfile::tempdir().unwrap();
        let checkout = temporary.path().canonicalize().unwrap();
        let files =
            ["source/main.tf", "source/sub/a", "source/deep/a", "unit/sub/b", "unit/own.tf"];
        for file in files {
            fs::create_dir_all(checkout.join(file).parent().unwrap()).unwrap();
            fs::write(checkout.join(file), file).unwrap();
        }
        let file =
            |path, if_exists| json!({"path": path, "if_exists": if_exists, "contents": "new"});
        let generate = json!({"generate": {
            "a": file("deep/a", "overwrite"), "b": file("own.tf", "overwrite"), "c": file("main.tf", "skip"),
        }});
        let source = SourceDir { path: checkout.join("source"), downloaded: false };
        let rendered = serde_json::from_value(generate).unwrap();
        let mut code =
            Code::assemble(&checkout.join("unit"), &source, &rendered, &Environment::new())
                .unwrap();
        assert!(code.generate("../unit/own.tf", "new", true).is_err());

        for (path, contents, origin) in [
            ("main.tf", "source/main.tf", "source/main.tf"),
            ("sub/a", "source/sub/a", "source/sub/a"),
            ("sub/b", "unit/sub/b", "unit/sub/b"),
            ("deep/a", "new", "unit/terragrunt.hcl.json"),
            ("own.tf", "new", "unit/terragrunt.hcl.json"),
        ] {
            let file = code.dir().join(path);
            assert_eq!(fs::read_to_string(&file).unwrap(), contents);
            assert_eq!(code.origin(&Location { file, line: 1 }).file, checkout.join(origin));
        }
        drop(code);
        for file in files {
            assert_eq!(fs::read_to_string(checkout.join(file)).unwrap(), file);
        }
    }
}
