//! The shared `config` and `credentials` files.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::settings::{Settings, read_file};

pub(super) struct Profiles {
    /// By heading, as the `config` file spells it: `profile dev` or `sso-session corp`.
    sections: BTreeMap<String, Profile>,
    /// The profile that the block or the environment asks for.
    pub(super) requested: Option<String>,
    /// Whether the block chose the files, which may then be the repository's own.
    pub(super) named_by_block: bool,
}

#[derive(Default)]
pub(super) struct Profile(BTreeMap<String, String>);

impl Profile {
    pub(super) fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).filter(|value| !value.is_empty()).cloned()
    }
}

impl Profiles {
    /// A file that is not there holds no profiles.
    pub(super) fn load(settings: &Settings<'_>) -> Self {
        let config = settings.list("shared_config_files");
        let credentials =
            [settings.list("shared_credentials_file"), settings.list("shared_credentials_files")]
                .concat();
        let mut profiles = Self {
            sections: BTreeMap::new(),
            requested: settings.text_or("profile", &["AWS_PROFILE", "AWS_DEFAULT_PROFILE"]),
            named_by_block: !config.is_empty() || !credentials.is_empty(),
        };
        for (named, variable, default) in [
            (config, "AWS_CONFIG_FILE", "config"),
            (credentials, "AWS_SHARED_CREDENTIALS_FILE", "credentials"),
        ] {
            let mut paths: Vec<PathBuf> = named.iter().map(|path| settings.path(path)).collect();
            if paths.is_empty() {
                let usual = || Some(settings.home()?.join(".aws").join(default));
                paths.extend(
                    settings.var(&[variable]).map(|path| settings.path(&path)).or_else(usual),
                );
            }
            for text in paths.iter().filter_map(|path| read_file(path, default).ok()) {
                profiles.add(&text, default == "credentials");
            }
        }
        profiles
    }

    pub(super) fn selected(&self) -> &Profile {
        static NONE: Profile = Profile(BTreeMap::new());
        self.section("profile", self.requested.as_deref().unwrap_or("default")).unwrap_or(&NONE)
    }

    pub(super) fn section(&self, kind: &str, name: &str) -> Option<&Profile> {
        self.sections.get(&format!("{kind} {name}"))
    }

    fn add(&mut self, text: &str, bare_headings: bool) {
        let mut heading = String::new();
        // The indentation of a key with no value, such as `s3 =`, under which settings are nested.
        let mut parent = None;
        for raw in text.lines() {
            let line = raw.trim();
            let indent = raw.len() - raw.trim_start().len();
            if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                heading = name.split_whitespace().collect::<Vec<_>>().join(" ").replace('"', "");
                if bare_headings || heading == "default" {
                    heading.insert_str(0, "profile ");
                }
                self.sections.entry(heading.clone()).or_default();
                parent = None;
            } else if !line.starts_with(['#', ';'])
                && parent.is_none_or(|parent| indent <= parent)
                && let Some((key, value)) = line.split_once('=')
            {
                let end = [" #", " ;", "\t#", "\t;"].iter().filter_map(|it| value.find(it)).min();
                let value = value[..end.unwrap_or(value.len())].trim();
                parent = value.is_empty().then_some(indent);
                let unquoted = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
                let value = unquoted.filter(|inner| !inner.contains('"')).unwrap_or(value);
                let section = self.sections.entry(heading.clone()).or_default();
                section.0.insert(key.trim().to_ascii_lowercase(), value.to_owned());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_quotes_and_nested_settings_are_understood() {
        let mut profiles = Profiles {
            sections: BTreeMap::new(),
            requested: Some("dev".into()),
            named_by_block: false,
        };
        let config = "[profile  dev] # note\r\n; x = 1\r\nregion = eu-west-1 # home\r\n\
                      s3 =\r\n  region = nested\r\nrole_arn = \"a=b\"\r\n[dev]\r\nregion = no";
        profiles.add(config, false);
        profiles.add("[dev]\n  AWS_ACCESS_KEY_ID=key", true);
        let seen: Vec<_> = ["region", "role_arn", "aws_access_key_id", "; x"]
            .map(|name| profiles.selected().get(name).unwrap_or_default())
            .into();
        assert_eq!(seen, ["eu-west-1", "a=b", "key", ""]);
    }
}
