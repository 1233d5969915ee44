//! Fetches the credentials of an [`Identity`].

use std::time::{Duration, SystemTime};

use serde_json::Value;
use undrift_core::gap::Problem;

use super::identity::{Cli, Identity, Source, no_credentials};
use super::sts::Purpose;
use crate::cache::{Expiring, parse_time};
use crate::http::{Http, Request, Transport, Url, join};
use crate::settings::read_file;
use crate::{Secret, process, refused};

/// Off EC2 nothing answers at the metadata address, and that must not hold up the error.
const METADATA_DEADLINE: Duration = Duration::from_secs(2);
const AGENT_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Credentials {
    pub(super) id: Secret,
    pub(super) secret: Secret,
    pub(super) token: Option<Secret>,
}

pub(super) type Fetched = Result<Expiring<Credentials>, Problem>;

pub(super) async fn fetch(http: &Http, identity: &Identity) -> Fetched {
    let Identity { source, roles, sts } = identity;
    let purpose = |left: usize| if left == 0 { Purpose::Read } else { Purpose::AssumeNext };
    let mut current = match source {
        Source::Keys(keys) => Expiring::never(keys.clone()),
        Source::WebIdentity { role, token } => {
            sts.assume_with_token(http, role, token, purpose(roles.len())).await?
        }
        Source::Process { command, env } => {
            let (name, hint) = ("the profile's `credential_process`", "run it yourself to see why");
            let mut shell = process::command("/bin/sh", &env.0);
            let json = process::credential_helper(shell.args(["-c", command.expose()]), name, hint)
                .await?;
            from_json(&json).ok_or_else(|| refused(format!("{name} printed no keys"), hint))?
        }
        Source::Sso { portal, account, role, token_file, renewal } => {
            match read_file(token_file, "the SSO token").ok().and_then(|text| sso_token(&text)) {
                Some(token) => {
                    let request = Request::get(join(portal, "federation/credentials"))
                        .query("account_id", account)
                        .query("role_name", role)
                        .header("x-amz-sso_bearer_token", token);
                    sso(http, &sts.transport, request, renewal).await?
                }
                None => cli(renewal).await?,
            }
        }
        Source::Cli(profile) => cli(profile).await?,
        Source::Container { url, token } => container(http, url, token.as_ref()).await?,
        Source::Instance { url } => instance(http, url).await.ok_or_else(no_credentials)?,
    };
    for (position, role) in roles.iter().enumerate() {
        current =
            sts.assume(http, &current.value, role, purpose(roles.len() - position - 1)).await?;
    }
    Ok(current)
}

/// Reads the fields that STS, `credential_process` and the metadata services have in common.
pub(super) fn from_fields(field: impl Fn(&str) -> Option<String>) -> Option<Expiring<Credentials>> {
    let token = field("SessionToken").or_else(|| field("Token")).filter(|it| !it.is_empty());
    Some(Expiring {
        value: Credentials {
            id: field("AccessKeyId")?.into(),
            secret: field("SecretAccessKey")?.into(),
            token: token.map(Secret::from),
        },
        expires: field("Expiration").and_then(|time| parse_time(&time)),
    })
}

fn from_json(json: &Value) -> Option<Expiring<Credentials>> {
    from_fields(|name| json[name].as_str().map(str::to_owned))
}

/// The token that `aws sso login` saved, unless it has expired.
fn sso_token(text: &str) -> Option<String> {
    let json: Value = serde_json::from_str(text).ok()?;
    let expires = parse_time(&json["expiresAt"].as_str()?.replace("UTC", "Z"))?;
    json["accessToken"].as_str().filter(|_| SystemTime::now() < expires).map(str::to_owned)
}

async fn sso(http: &Http, transport: &Transport, request: Request, profile: &Cli) -> Fetched {
    let reply = http.send(transport, &request.within(AGENT_DEADLINE)).await?;
    let json = &reply.json()["roleCredentials"];
    let field =
        |name: &str| json[name[..1].to_ascii_lowercase() + &name[1..]].as_str().map(String::from);
    let credentials = from_fields(field).ok_or_else(|| {
        refused(reply.problem("get credentials from AWS SSO", "").cause, login_hint(profile))
    })?;
    let expires = json["expiration"].as_u64().map(Duration::from_millis);
    Ok(Expiring { expires: expires.map(|since| SystemTime::UNIX_EPOCH + since), ..credentials })
}

/// Renewing a session rewrites the user's token cache, which is left to the CLI that owns it.
async fn cli(cli: &Cli) -> Fetched {
    let hint = login_hint(cli);
    let expired =
        || refused(format!("the session of the AWS profile `{}` has expired", cli.profile), &hint);
    let mut command =
        process::command(process::find("aws", &cli.env.0).ok_or_else(expired)?, &cli.env.0);
    command.args(["configure", "export-credentials", &format!("--profile={}", cli.profile)]);
    let json =
        process::credential_helper(&mut command, "`aws configure export-credentials`", &hint)
            .await?;
    from_json(&json).ok_or_else(expired)
}

fn login_hint(cli: &Cli) -> String {
    format!("sign in again with `aws sso login --profile {}`, or `aws login`", cli.profile)
}

async fn container(http: &Http, url: &Url, token: Option<&Secret>) -> Fetched {
    let mut request = Request::get(url.clone()).within(AGENT_DEADLINE);
    if let Some(token) = token {
        request = request.header("authorization", token.expose());
    }
    let reply = http.send(&Transport::default(), &request).await?;
    from_json(&reply.json()).ok_or_else(|| {
        let cause = reply.problem("get the container's AWS credentials", "").cause;
        refused(cause, "check the role of the task or pod")
    })
}

async fn instance(http: &Http, base: &Url) -> Option<Expiring<Credentials>> {
    const ROLES: &str = "latest/meta-data/iam/security-credentials/";
    let ask = |request: Request| async move {
        let reply =
            http.send(&Transport::default(), &request.within(METADATA_DEADLINE)).await.ok()?;
        String::from_utf8(reply.body).ok().filter(|_| reply.status == 200)
    };
    let session =
        Request { method: reqwest::Method::PUT, ..Request::get(join(base, "latest/api/token")) };
    // In a container one hop too far the token never arrives, but version 1 may still be on.
    let token = ask(session.header("x-aws-ec2-metadata-token-ttl-seconds", "300")).await;
    let get = |path: &str| match (Request::get(join(base, path)), &token) {
        (request, Some(token)) => request.header("x-aws-ec2-metadata-token", token),
        (request, None) => request,
    };
    let role = ask(get(ROLES)).await?;
    let text = ask(get(&format!("{ROLES}{}", role.lines().next()?))).await?;
    from_json(&serde_json::from_str(&text).ok()?)
}
