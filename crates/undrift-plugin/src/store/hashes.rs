//! The two hashes that a lock file records: `h1:` of a package's files and `zh:` of its archive.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

use crate::files;

pub(super) const MAX_PACKAGE_FILES: usize = 10_000;
pub(super) const MAX_PACKAGE_BYTES: u64 = 4 << 30;
/// A smaller file is hashed in less time than its timestamps take to tick, so it is hashed anew.
const REMEMBER_FROM_BYTES: u64 = 1 << 20;

/// Hashes files, and remembers across runs the hash of each large one that has not changed.
#[derive(Clone)]
pub(super) struct Hasher {
    pub(super) memory: PathBuf,
}

impl Hasher {
    pub(super) fn of_archive(&self, path: &Path) -> io::Result<String> {
        Ok(format!("zh:{}", self.of_file(path)?))
    }

    /// Go's directory hash: the hash of a sorted listing, in the format of `sha256sum`.
    pub(super) fn of_folder(&self, root: &Path) -> io::Result<String> {
        let mut listing = Sha256::new();
        for (name, path) in list(root)? {
            listing.update(format!("{}  {name}\n", self.of_file(&path)?));
        }
        Ok(format!("h1:{}", BASE64_STANDARD.encode(listing.finalize())))
    }

    /// Notes the hash of a file that we have just written ourselves.
    pub(super) fn remember(&self, metadata: &Metadata, hash: &str) {
        if metadata.len() >= REMEMBER_FROM_BYTES {
            let _ = files::write_atomically(&self.note(metadata), &[hash.as_bytes()]);
        }
    }

    fn of_file(&self, path: &Path) -> io::Result<String> {
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() || metadata.len() > MAX_PACKAGE_BYTES {
            return Err(io::Error::other(format!(
                "{} is not a plain file of at most 4 GiB",
                path.display()
            )));
        }
        let note = self.note(&metadata);
        let is_hash = |text: &String| hex::decode(text).is_ok_and(|bytes| bytes.len() == 32);
        if let Some(hash) = fs::read_to_string(&note).ok().filter(is_hash) {
            files::touch(&note);
            return Ok(hash);
        }
        let mut file = File::open(path)?;
        let (hash, _) = copy_hashing(&mut (&mut file).take(metadata.len()), &mut io::sink())?;
        if self.note(&file.metadata()?) == note {
            self.remember(&metadata, &hash);
        }
        Ok(hash)
    }

    /// The change time is part of the name because, unlike the modification time, it cannot be set.
    fn note(&self, it: &Metadata) -> PathBuf {
        let times = (it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec());
        self.memory.join(files::sha256_hex(format!("{:?}", (it.dev(), it.ino(), it.len(), times))))
    }
}

/// Gives the SHA-256, in hexadecimal, and the length of what it copied.
pub(super) fn copy_hashing(
    from: &mut impl Read,
    to: &mut impl io::Write,
) -> io::Result<(String, u64)> {
    let (mut hash, mut length) = (Sha256::new(), 0);
    let mut buffer = vec![0; 256 << 10];
    loop {
        let count = from.read(&mut buffer)?;
        if count == 0 {
            return Ok((hex::encode(hash.finalize()), length));
        }
        hash.update(&buffer[..count]);
        to.write_all(&buffer[..count])?;
        length += count as u64;
    }
}

/// The files under `root`, sorted by their names relative to it.
fn list(root: &Path) -> io::Result<Vec<(String, PathBuf)>> {
    let (mut found, mut seen) = (Vec::new(), 0);
    let mut folders = vec![(String::new(), root.to_owned())];
    while let Some((prefix, folder)) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
            seen += 1;
            // A line break in a name would let one file pose as two lines of the listing.
            if seen > MAX_PACKAGE_FILES || name.contains('\n') {
                return Err(io::Error::other(
                    "it has too many files, or one with a line break in its name",
                ));
            }
            if entry.file_type()?.is_dir() {
                folders.push((format!("{name}/"), entry.path()));
            } else {
                found.push((name, entry.path()));
            }
        }
    }
    found.sort();
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_file_is_hashed_again_only_once_it_has_changed() {
        let folder = tempfile::tempdir().unwrap();
        let hasher = Hasher { memory: folder.path().join("hashes") };
        let path = folder.path().join("binary");
        let content = vec![7; REMEMBER_FROM_BYTES as usize];
        fs::write(&path, &content).unwrap();
        assert_eq!(hasher.of_file(&path).unwrap(), files::sha256_hex(&content));

        let (_, note) = files::entries(&hasher.memory).next().unwrap();
        fs::write(note, "ab".repeat(32)).unwrap();
        assert_eq!(hasher.of_file(&path).unwrap(), "ab".repeat(32));

        File::open(&path).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        assert_eq!(hasher.of_file(&path).unwrap(), files::sha256_hex(&content));
    }
}
