//! The module registry protocol: find the service, choose a version, and ask where its files are.

use serde_json::Value;
use undrift_access::http::Reply;
use undrift_core::gap::Problem;
use url::Url;

use super::cache::Entry;
use super::source::Request;
use super::version::Constraints;
use super::{Job, cache_failed, unavailable, web};

const SERVICE: &str = "modules.v1";

pub(super) async fn fetch(
    job: &Job<'_>,
    request: &Request,
    host: &str,
    path: &str,
) -> Result<Entry, Problem> {
    let constraints = Constraints::parse(request.version.as_deref().unwrap_or_default())
        .ok_or_else(|| {
            unavailable("its `version` is not valid", "write a constraint such as `~> 1.2`")
        })?;
    let token = job.cli.token(host);
    let base = service(job, host).await?;
    let address =
        |rest: &str| base.join(&format!("{path}/{rest}")).map_err(|_| not_a_registry(host));

    let listing = ask(job, &address("versions")?, host, "list the module's versions").await?.json();
    let listed =
        listing["modules"][0]["versions"].as_array().ok_or_else(|| not_a_registry(host))?;
    let versions = listed.iter().filter_map(|it| it["version"].as_str());
    let parsed =
        versions.filter_map(|text| Some((text.trim_start_matches('v').parse().ok()?, text)));
    let (version, spelled) =
        parsed.filter(|(version, _)| constraints.allows(version)).max().ok_or_else(|| {
            unavailable("no published version fits its `version`", "correct the constraint")
        })?;

    let pinned = Request { version: Some(version.to_string()), ..request.clone() };
    let entry = match job.immutable_copy(&pinned) {
        Some(entry) => entry,
        None => {
            let asked = address(&format!("{spelled}/download"))?;
            let reply = ask(job, &asked, host, "find the module's files").await?;
            let answer = reply.json();
            let location = answer["location"].as_str().filter(|it| !it.is_empty());
            let location =
                location.or(reply.header("x-terraform-get")).ok_or_else(|| not_a_registry(host))?;
            let token = token.filter(|_| answer["use_registry_credentials"] == true);
            let entry = Entry {
                immutable: true,
                ..web::fetch_location(job, &asked, location, token).await?
            };
            job.cache.record(&pinned, &entry).map_err(cache_failed)?;
            entry
        }
    };
    Ok(Entry { immutable: constraints.exact().is_some(), ..entry })
}

/// The base URL of a host's modules: from the CLI configuration, or else from the host itself.
async fn service(job: &Job<'_>, host: &str) -> Result<Url, Problem> {
    let discovery = Url::parse(&format!("https://{host}/.well-known/terraform.json"))
        .map_err(|_| not_a_registry(host))?;
    let (origin, location) =
        match job.cli.services.get(host).and_then(|services| services.get(SERVICE)) {
            Some(configured) => (discovery, Value::from(configured.as_str())),
            None => {
                let (origin, reply) = web::get(job, &discovery, job.cli.token(host)).await?;
                (origin, checked(reply, host, "discover the registry")?.json()[SERVICE].take())
            }
        };
    let base = location
        .as_str()
        .and_then(|it| origin.join(&format!("{}/", it.trim_end_matches('/'))).ok());
    base.ok_or_else(|| not_a_registry(host))
}

async fn ask(job: &Job<'_>, url: &Url, host: &str, action: &str) -> Result<Reply, Problem> {
    checked(web::get(job, url, job.cli.token(host)).await?.1, host, action)
}

fn checked(reply: Reply, host: &str, action: &str) -> Result<Reply, Problem> {
    if reply.is_success() {
        return Ok(reply);
    }
    let variable = format!("TF_TOKEN_{}", host.replace('-', "__").replace('.', "_"));
    let hint = format!(
        "check the module's name; for a private registry, set {variable} or log in to {host}"
    );
    let problem = reply.problem(action, &hint);
    // Private registries answer 404 to a stranger.
    Err(if matches!(reply.status, 401 | 404) { Problem { hint, ..problem } } else { problem })
}

fn not_a_registry(host: &str) -> Problem {
    unavailable(
        format!("{host} does not answer as a module registry"),
        "check the module's `source`",
    )
}
