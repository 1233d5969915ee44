//! Azure Storage's Shared Key authorization.

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use undrift_core::gap::Problem;

use crate::http::Request;
use crate::{Secret, refused};

/// Signs a request that has no body, and no headers other than `x-ms-*` ones.
pub fn sign_with_shared_key(
    request: Request,
    account: &str,
    key: &Secret,
) -> Result<Request, Problem> {
    let key = BASE64_STANDARD.decode(key.expose()).map_err(|_| {
        refused(
            "the storage account's access key is not base64",
            "check `access_key` or ARM_ACCESS_KEY",
        )
    })?;
    let now = jiff::Timestamp::now().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string();
    let request = request.header("x-ms-date", now);

    let mut headers: Vec<_> = request.headers.iter().collect();
    let mut query: Vec<_> = request.url.query_pairs().collect();
    headers.sort();
    query.sort();
    // The eleven standard headers that are signed are all absent.
    let mut text = format!("{}{}", request.method, "\n".repeat(12));
    text.extend(headers.iter().map(|(name, value)| format!("{name}:{value}\n")));
    text.push_str(&format!("/{account}{}", request.url.path()));
    text.extend(query.iter().map(|(name, value)| format!("\n{name}:{value}")));

    let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes());
    Ok(request.header(
        "authorization",
        format!("SharedKey {account}:{}", BASE64_STANDARD.encode(signature)),
    ))
}
