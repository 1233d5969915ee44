//! Unpacks a downloaded module into the cache. Only plain files and folders are written, so no link
//! in an archive can lead a later entry out of its folder.

use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::path::{Component, Path};

use flate2::read::MultiGzDecoder;
use sha2::{Digest, Sha256};
use undrift_core::gap::Problem;

use super::cache::{Cache, Entry};
use super::{cache_failed, unavailable};
use crate::config::files::clean;
use crate::eval::encoder;

const MAX_UNPACKED_BYTES: u64 = 512 << 20;
const MAX_ARCHIVE_ENTRIES: usize = 100_000;
const MAX_LINK_BYTES: u64 = 4096;

/// `checksum` is `ALGORITHM:HEX`, or the digits alone.
pub(super) async fn store(
    cache: Cache,
    bytes: Vec<u8>,
    checksum: Option<String>,
) -> Result<Entry, Problem> {
    let work = move || {
        if checksum.as_ref().is_some_and(|checksum| !verifies(checksum, &bytes)) {
            return Err(unavailable(
                "the download does not match its `checksum`",
                "check the address and the checksum",
            ));
        }
        let scratch = cache.scratch().map_err(cache_failed)?;
        let files = scratch.path().join("files");
        unpack(&bytes, &files).map_err(|error| {
            unavailable(
                format!("the download cannot be unpacked: {error}"),
                "serve the module as a .zip, .tar.gz or .tar file",
            )
        })?;
        let package = format!("archive-{}", hex::encode(Sha256::digest(&bytes)));
        cache.add_package(&files, &package).map_err(cache_failed)?;
        Ok(Entry { package, subdir: String::new(), immutable: checksum.is_some() })
    };
    tokio::task::spawn_blocking(work).await.map_err(|error| cache_failed(error.into()))?
}

fn verifies(checksum: &str, bytes: &[u8]) -> bool {
    let (named, digits) = checksum.split_once(':').unwrap_or(("", checksum));
    let mut algorithms = ["sha256", "sha512", "sha1", "md5"]
        .into_iter()
        .filter(|it| named.is_empty() || *it == named);
    algorithms
        .any(|name| encoder(name).is_some_and(|encode| encode(bytes).eq_ignore_ascii_case(digits)))
}

fn unpack(bytes: &[u8], dir: &Path) -> io::Result<()> {
    fs::create_dir(dir)?;
    let mut writer = Writer { dir, bytes_left: MAX_UNPACKED_BYTES, entries: 0, links: Vec::new() };
    match bytes {
        [b'P', b'K', ..] => writer.zip(bytes)?,
        [0x1f, 0x8b, ..] => writer.tar(MultiGzDecoder::new(bytes))?,
        _ if bytes.get(257..262) == Some(b"ustar") => writer.tar(bytes)?,
        _ => return Err(io::Error::other("it is not an archive of a known kind")),
    }
    // Modules share files through links. One to a file of the same archive becomes a copy.
    for (name, target) in std::mem::take(&mut writer.links) {
        if is_inside(target.as_ref()) && dir.join(&target).is_file() {
            writer.file(&name, File::open(dir.join(target))?)?;
        }
    }
    Ok(())
}

struct Writer<'a> {
    dir: &'a Path,
    bytes_left: u64,
    entries: usize,
    /// Each link, with its target's path from the top of the archive.
    links: Vec<(String, String)>,
}

impl Writer<'_> {
    fn zip(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes))?;
        for index in 0..archive.len() {
            self.count()?;
            let entry = archive.by_index(index)?;
            let name = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
            if entry.is_symlink() {
                self.symbolic_link(name, &io::read_to_string(entry.take(MAX_LINK_BYTES))?);
            } else if !entry.is_dir() {
                self.file(&name, entry)?;
            }
        }
        Ok(())
    }

    fn tar(&mut self, stream: impl Read) -> io::Result<()> {
        // Entries that are passed over have to be unpacked too, so the stream has its own limit.
        let mut archive = tar::Archive::new(stream.take(2 * MAX_UNPACKED_BYTES));
        for entry in archive.entries().map_err(damaged)? {
            self.count()?;
            let entry = entry.map_err(damaged)?;
            let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
            let (name, target) =
                (text(&entry.path_bytes()), text(&entry.link_name_bytes().unwrap_or_default()));
            match entry.header().entry_type() {
                tar::EntryType::Regular if !name.ends_with('/') => self.file(&name, entry)?,
                tar::EntryType::Symlink => self.symbolic_link(name, &target),
                tar::EntryType::Link => self.links.push((name, target)),
                _ => {}
            }
        }
        // The gzip checksum is at the very end.
        io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
    }

    fn symbolic_link(&mut self, name: String, target: &str) {
        let target = clean(&Path::new(&name).with_file_name(target));
        self.links.push((name, target.to_string_lossy().into_owned()));
    }

    fn file(&mut self, name: &str, content: impl Read) -> io::Result<()> {
        if !is_inside(name.as_ref()) {
            return Err(io::Error::other("an entry's path leads out of the archive"));
        }
        let path = self.dir.join(name);
        fs::create_dir_all(path.parent().unwrap_or(self.dir))?;
        let written = io::copy(&mut content.take(self.bytes_left + 1), &mut File::create(path)?)?;
        let too_large =
            || io::Error::other(format!("it holds over {} MiB", MAX_UNPACKED_BYTES >> 20));
        self.bytes_left = self.bytes_left.checked_sub(written).ok_or_else(too_large)?;
        Ok(())
    }

    fn count(&mut self) -> io::Result<()> {
        self.entries += 1;
        if self.entries > MAX_ARCHIVE_ENTRIES {
            return Err(io::Error::other(format!("it has over {MAX_ARCHIVE_ENTRIES} entries")));
        }
        Ok(())
    }
}

fn is_inside(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// The tar reader's own errors quote the bytes at fault.
fn damaged(_: io::Error) -> io::Error {
    io::Error::other("it is cut off, or is not a tar file")
}
