//! Signature Version 4.

use std::time::SystemTime;

use aws_sigv4::http_request::{
    self, PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings,
    UriPathNormalizationMode,
};
use aws_sigv4::sign::v4;
use undrift_core::gap::Problem;

use super::Scope;
use super::credentials::Credentials;
use crate::http::Request;
use crate::refused;

pub(super) fn sign(
    mut request: Request,
    credentials: &Credentials,
    scope: Scope<'_>,
) -> Result<Request, Problem> {
    let headers = signature(&request, credentials, scope).ok_or_else(|| {
        refused(
            "cannot sign a request with these AWS credentials",
            "look for a line break or other stray character in the keys and the region",
        )
    })?;
    request.headers.extend(headers);
    Ok(request)
}

fn signature(
    request: &Request,
    credentials: &Credentials,
    scope: Scope<'_>,
) -> Option<Vec<(String, String)>> {
    let (id, token) = (credentials.id.expose(), credentials.token.as_ref().map(|it| it.expose()));
    // The signer panics on a value that cannot go into a header.
    let printable = |text: &str| text.bytes().all(|byte| byte.is_ascii_graphic());
    [id, token.unwrap_or_default(), scope.region].into_iter().all(printable).then_some(())?;

    let mut settings = SigningSettings::default();
    if scope.service == "s3" {
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
    }
    let secret = credentials.secret.expose();
    let identity = aws_credential_types::Credentials::new(
        id,
        secret,
        token.map(String::from),
        None,
        "undrift",
    )
    .into();
    let parameters = v4::SigningParams::builder()
        .identity(&identity)
        .region(scope.region)
        .name(scope.service)
        .time(SystemTime::now())
        .settings(settings)
        .build()
        .ok()?;
    let headers = request.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let body = SignableBody::Bytes(&request.body);
    let signable =
        SignableRequest::new(request.method.as_str(), request.url.as_str(), headers, body);
    let (signed, _) = http_request::sign(signable.ok()?, &parameters.into()).ok()?.into_parts();
    Some(signed.headers().map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
}
