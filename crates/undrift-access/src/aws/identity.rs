//! Decides, offline, where credentials come from, in the order that Terraform's AWS code uses.

use std::net::IpAddr;
use std::path::PathBuf;

use sha1::{Digest, Sha1};
use undrift_core::gap::{GapCode, Problem};

use super::credentials::Credentials;
use super::profile::{Profile, Profiles};
use super::settings::Endpoints;
use super::sts::{Role, Sts};
use crate::http::{Url, parse_url};
use crate::process::HelperEnv;
use crate::settings::{Settings, read_file};
use crate::{Secret, refused};

/// The longest chain of `source_profile`, which also ends a cycle.
const MAX_PROFILE_CHAIN: usize = 16;

/// All that decides which credentials come back, and so the key that they are cached under.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Identity {
    pub(super) source: Source,
    /// Assumed in order.
    pub(super) roles: Vec<Role>,
    pub(super) sts: Sts,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Keys(Credentials),
    WebIdentity { role: Role, token: Secret },
    Process { command: Secret, env: HelperEnv },
    Sso { portal: Url, account: String, role: String, token_file: PathBuf, renewal: Cli },
    Cli(Cli),
    Container { url: Url, token: Option<Secret> },
    Instance { url: Url },
}

/// A profile whose session only the AWS CLI can renew.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Cli {
    pub(super) profile: String,
    pub(super) env: HelperEnv,
}

impl Identity {
    pub(super) fn resolve(
        settings: &Settings<'_>,
        profiles: &Profiles,
        endpoints: &Endpoints,
        sts: Sts,
    ) -> Result<Self, Problem> {
        let mut chain = Chain { settings, profiles, endpoints, roles: Vec::new() };
        let source = chain.source()?;
        let mut roles = chain.roles;
        let nested: Vec<_> = settings.blocks("assume_role").filter_map(|b| role(&b, "")).collect();
        // The backend's older form has the same settings at the top level.
        roles.extend(if nested.is_empty() {
            role(settings, "assume_role_").into_iter().collect()
        } else {
            nested
        });
        Ok(Self { source, roles, sts })
    }
}

fn role(block: &Settings<'_>, prefix: &str) -> Option<Role> {
    Some(Role {
        arn: block.text("role_arn")?,
        session_name: block.text("session_name"),
        external_id: block.text("external_id").map(Secret::from),
        source_identity: block.text("source_identity"),
        tags: block.map(&format!("{prefix}tags")),
        transitive_tags: block.list(&format!("{prefix}transitive_tag_keys")),
    })
}

struct Chain<'a> {
    settings: &'a Settings<'a>,
    profiles: &'a Profiles,
    endpoints: &'a Endpoints,
    /// The roles that profiles assume.
    roles: Vec<Role>,
}

impl Chain<'_> {
    fn source(&mut self) -> Result<Source, Problem> {
        let settings = self.settings;
        for block in settings.blocks("assume_role_with_web_identity") {
            if let Some(source) = web_identity(&block)? {
                return Ok(source);
            }
        }
        if let Some(keys) = keys(["access_key", "secret_key", "token"].map(|it| settings.text(it)))
        {
            return Ok(keys);
        }
        // A profile in the block beats keys in the environment; AWS_PROFILE does not.
        if settings.text("profile").is_none() {
            let unset = Settings { block: &serde_json::Value::Null, ..*settings };
            if let Some(source) =
                self.environment_keys().map_or_else(|| web_identity(&unset), |it| Ok(Some(it)))?
            {
                return Ok(source);
            }
        }
        let from_profile = match self.profiles.requested.as_deref() {
            None if self.profiles.section("profile", "default").is_none() => None,
            name => self.profile(name.unwrap_or("default"), 0)?,
        };
        from_profile.map_or_else(|| self.container()?.map_or_else(|| self.instance(), Ok), Ok)
    }

    fn environment_keys(&self) -> Option<Source> {
        keys([
            self.settings.var(&["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"]),
            self.settings.var(&["AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"]),
            self.settings.var(&["AWS_SESSION_TOKEN"]),
        ])
    }

    /// `None` if the profile says nothing about credentials.
    fn profile(&mut self, name: &str, depth: usize) -> Result<Option<Source>, Problem> {
        let fault = |what: &str| {
            refused(
                format!("the AWS profile `{name}` {what}"),
                "mend it in ~/.aws/config, or override `profile` under [[provider]] in undrift.toml",
            )
        };
        let profile =
            self.profiles.section("profile", name).ok_or_else(|| fault("does not exist"))?;
        let own_keys = keys(
            ["aws_access_key_id", "aws_secret_access_key", "aws_session_token"]
                .map(|it| profile.get(it)),
        );
        // A source profile's own keys end the chain, even if it names a role too.
        let Some(arn) = profile.get("role_arn").filter(|_| depth == 0 || own_keys.is_none()) else {
            return own_keys.map_or_else(|| self.helper(name, profile), |keys| Ok(Some(keys)));
        };
        let role = Role {
            arn,
            session_name: profile.get("role_session_name"),
            external_id: profile.get("external_id").map(Secret::from),
            ..Role::default()
        };
        if let Some(path) = profile.get("web_identity_token_file") {
            let token = read_file(&self.settings.path(&path), "the web identity token file")?;
            return Ok(Some(Source::WebIdentity { role, token: token.into() }));
        }
        if profile.get("mfa_serial").is_some() {
            return Err(fault("needs an MFA code, which a scan cannot ask for"));
        }
        let source =
            match (profile.get("source_profile"), profile.get("credential_source").as_deref()) {
                _ if depth == MAX_PROFILE_CHAIN => {
                    return Err(fault("is in a cycle of source profiles"));
                }
                (Some(source), _) => self.profile(&source, depth + 1)?,
                (None, Some("Environment")) => self.environment_keys(),
                (None, Some("EcsContainer")) => self.container()?,
                (None, Some("Ec2InstanceMetadata")) => Some(self.instance()?),
                (None, _) => None,
            };
        self.roles.push(role);
        source.map(Some).ok_or_else(|| fault("has no credentials to assume its role with"))
    }

    fn helper(&self, name: &str, profile: &Profile) -> Result<Option<Source>, Problem> {
        let env = || HelperEnv(self.settings.env.clone());
        let cli = || Cli { profile: name.to_owned(), env: env() };
        let session_name = profile.get("sso_session");
        let session = session_name.as_ref().and_then(|it| self.profiles.section("sso-session", it));
        if let (Some(account), Some(role), Some(region), Some(login)) = (
            profile.get("sso_account_id"),
            profile.get("sso_role_name"),
            session.unwrap_or(profile).get("sso_region"),
            session_name.or_else(|| profile.get("sso_start_url")),
        ) {
            let file = format!("~/.aws/sso/cache/{}.json", hex::encode(Sha1::digest(login)));
            let (portal, token_file) =
                (self.endpoints.url("portal.sso", &region)?, self.settings.path(&file));
            return Ok(Some(Source::Sso { portal, account, role, token_file, renewal: cli() }));
        }
        let Some(command) = profile.get("credential_process") else {
            return Ok(profile.get("login_session").map(|_| Source::Cli(cli())));
        };
        if self.profiles.named_by_block && !self.settings.allow_exec {
            return Err(Problem::new(
                GapCode::ExecNotAllowed,
                format!(
                    "the AWS profile `{name}` runs a command, and the code chooses the file that it is read from"
                ),
                "pass --allow-exec if you trust the repository",
            ));
        }
        Ok(Some(Source::Process { command: command.into(), env: env() }))
    }

    fn container(&self) -> Result<Option<Source>, Problem> {
        let settings = self.settings;
        let relative = settings.var(&["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"]);
        let relative = relative.map(|path| format!("http://169.254.170.2{path}"));
        let Some(url) = relative.or_else(|| settings.var(&["AWS_CONTAINER_CREDENTIALS_FULL_URI"]))
        else {
            return Ok(None);
        };
        let url = parse_url(&url, "the container credentials' address")?;
        if url.scheme() == "http" && !is_container_host(url.host_str().unwrap_or_default()) {
            return Err(refused(
                "AWS_CONTAINER_CREDENTIALS_FULL_URI is neither HTTPS nor a container agent's address",
                "correct or unset the variable",
            ));
        }
        let token = match settings.var(&["AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"]) {
            Some(path) => Some(read_file(&settings.path(&path), "the container's token file")?),
            None => settings.var(&["AWS_CONTAINER_AUTHORIZATION_TOKEN"]),
        };
        Ok(Some(Source::Container { url, token: token.map(Secret::from) }))
    }

    fn instance(&self) -> Result<Source, Problem> {
        let settings = self.settings;
        if settings.flag("skip_metadata_api_check", &["AWS_EC2_METADATA_DISABLED"]) == Some(true) {
            return Err(no_credentials());
        }
        let mode = settings.text_or(
            "ec2_metadata_service_endpoint_mode",
            &["AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE"],
        );
        let ipv6 = mode.is_some_and(|mode| mode.eq_ignore_ascii_case("ipv6"));
        let usual = if ipv6 { "http://[fd00:ec2::254]" } else { "http://169.254.169.254" };
        let url = settings
            .text_or("ec2_metadata_service_endpoint", &["AWS_EC2_METADATA_SERVICE_ENDPOINT"]);
        let url = parse_url(url.as_deref().unwrap_or(usual), "the instance metadata endpoint")?;
        Ok(Source::Instance { url })
    }
}

fn keys([id, secret, token]: [Option<String>; 3]) -> Option<Source> {
    let (id, secret) = (id?.into(), secret?.into());
    Some(Source::Keys(Credentials { id, secret, token: token.map(Secret::from) }))
}

fn web_identity(block: &Settings<'_>) -> Result<Option<Source>, Problem> {
    let Some(arn) = block.text_or("role_arn", &["AWS_ROLE_ARN"]) else { return Ok(None) };
    let file = block.text_or("web_identity_token_file", &["AWS_WEB_IDENTITY_TOKEN_FILE"]);
    let variables = ["AWS_WEB_IDENTITY_TOKEN", "TF_AWS_WEB_IDENTITY_TOKEN"];
    let token = match (block.text_or("web_identity_token", &variables), file) {
        (Some(token), _) => token,
        (None, Some(path)) => read_file(&block.path(&path), "the web identity token file")?,
        (None, None) if block.block.is_null() => return Ok(None),
        // Going on with other credentials could lead to another account.
        (None, None) => {
            return Err(refused(
                format!("there is no web identity token to assume {arn} with"),
                "set `web_identity_token_file` or AWS_WEB_IDENTITY_TOKEN_FILE",
            ));
        }
    };
    let session_name = block.text_or("session_name", &["AWS_ROLE_SESSION_NAME"]);
    let role = Role { arn, session_name, ..Role::default() };
    Ok(Some(Source::WebIdentity { role, token: token.into() }))
}

fn is_container_host(host: &str) -> bool {
    matches!(host, "localhost" | "169.254.170.2" | "169.254.170.23" | "[fd00:ec2::23]")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

pub(super) fn no_credentials() -> Problem {
    refused(
        "no AWS credentials were found",
        "set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, as you do for `tofu`",
    )
}
