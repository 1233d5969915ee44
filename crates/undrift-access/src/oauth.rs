//! Access tokens, as Google and Microsoft both hand them out.

use std::time::{Duration, SystemTime};

use undrift_core::gap::Problem;

use crate::cache::{Expiring, parse_time};
use crate::http::{Http, Request, Transport};
use crate::{Secret, refused};

pub(crate) const DEADLINE: Duration = Duration::from_secs(20);
/// Assumed where the issuer gives no lifetime, and believed at most.
const LIFETIMES: (u64, u64) = (300, 3600);

pub(crate) type Token = Result<Expiring<Secret>, Problem>;

/// Sends a request for a token. `action` completes "cannot ...".
pub(crate) async fn request_token(
    http: &Http,
    transport: &Transport,
    request: Request,
    action: &str,
    hint: &str,
) -> Token {
    let deadline = request.deadline.min(DEADLINE);
    let reply = http.send(transport, &request.within(deadline)).await?;
    from_json(&reply.json()).ok_or_else(|| refused(reply.problem(action, hint).cause, hint))
}

pub(crate) fn from_json(json: &serde_json::Value) -> Option<Expiring<Secret>> {
    let token = json["access_token"].as_str().or(json["accessToken"].as_str())?;
    let seconds = json["expires_in"].as_u64().or_else(|| json["expires_in"].as_str()?.parse().ok());
    let lifetime = Duration::from_secs(seconds.unwrap_or(LIFETIMES.0).min(LIFETIMES.1));
    let expires = json["expireTime"].as_str().and_then(parse_time);
    Some(Expiring { value: token.into(), expires: expires.or(Some(SystemTime::now() + lifetime)) })
}
