//! Who owns a file, by the repository's CODEOWNERS.

use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::file::UserFile;

/// In the order in which GitHub, and then GitLab, looks.
const PLACES: [&str; 4] =
    [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"];

#[derive(Default)]
pub(crate) struct CodeOwners {
    /// The way from the repository's top to the estate's root.
    prefix: PathBuf,
    rules: Vec<Rule>,
}

struct Rule {
    pattern: Gitignore,
    /// Unlike in `.gitignore`, `docs/*` does not reach into subdirectories.
    shallow: bool,
    owner: Option<String>,
}

impl CodeOwners {
    /// A missing or unreadable file gives no owners, as it does on the forges.
    pub(crate) fn load(root: &Path) -> Self {
        let top = root.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(root);
        let mut files = PLACES
            .iter()
            .filter_map(|place| UserFile::read(&top.join(place), Path::new(place)).ok());
        let prefix = root.strip_prefix(top).unwrap_or(root).to_owned();
        Self { prefix, ..files.next().map(|file| Self::parse(&file.text)).unwrap_or_default() }
    }

    fn parse(text: &str) -> Self {
        let mut rules = Vec::new();
        let mut section_owner = None;
        for line in
            text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
            let line = line.replace("\\ ", "\0");
            let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
            let pattern = words.next().unwrap_or_default().replace('\0', " ");
            let owner = words.find(|word| word.contains('@')).map(str::to_owned);
            // GitLab's `[Section] @owner` gives the owner of the lines below that name none.
            if pattern.starts_with('[') || pattern.starts_with("^[") {
                section_owner = owner;
                continue;
            }
            let mut builder = GitignoreBuilder::new("");
            if let Ok(Ok(matcher)) = builder.add_line(None, &pattern).map(|builder| builder.build())
            {
                let owner = owner.or_else(|| section_owner.clone());
                rules.push(Rule { pattern: matcher, shallow: pattern.ends_with("/*"), owner });
            }
        }
        Self { prefix: PathBuf::new(), rules }
    }

    /// The first owner on the last line that matches `path`, which starts at the estate's root.
    pub(crate) fn owner(&self, path: &Path) -> Option<&str> {
        let path = self.prefix.join(Some(path).filter(|path| path.is_relative())?);
        let matches = |rule: &&Rule| {
            let found = if rule.shallow {
                rule.pattern.matched(&path, false)
            } else {
                rule.pattern.matched_path_or_any_parents(&path, false)
            };
            found.is_ignore()
        };
        self.rules.iter().rev().find(matches)?.owner.as_deref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_matching_line_decides() {
        let owners = CodeOwners::parse(
            "* @all\n/prod/ @prod @second # note\n/prod/db/*  db@example.com\n/prod/free/\n[Net] @net\nvpc.tf\n",
        );
        let owner = |path| owners.owner(Path::new(path));
        assert_eq!(owner("dev/main.tf"), Some("@all"));
        assert_eq!(owner("prod/app/main.tf"), Some("@prod"));
        assert_eq!(owner("prod/db/main.tf"), Some("db@example.com"));
        assert_eq!(owner("prod/db/replica/main.tf"), Some("@prod"));
        assert_eq!(owner("prod/free/main.tf"), None);
        assert_eq!(owner("prod/vpc.tf"), Some("@net"));
    }
}
