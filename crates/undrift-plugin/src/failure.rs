//! Tells what kind of failure a cloud's error is, and words it as a `Problem`.
//!
//! The error's code decides before its status does: AWS denies with 400 and throttles with 503,
//! Google throttles with 403, and Azure answers 404 for a subscription that the caller cannot see.

use undrift_core::gap::{GapCode, Problem};

use crate::secrets::Secrets;

const MAX_CAUSE_CHARS: usize = 600;

/// Error codes of AWS, Google, Azure and Kubernetes. A trailing `Exception` is left out. Earlier
/// rows win, as Google gives a general code beside the telling one.
const CODES: &[(GapCode, &str)] = &[
    (
        GapCode::Throttled,
        "Throttling Throttled RequestThrottled RequestLimitExceeded TooManyRequests SlowDown \
         ProvisionedThroughputExceeded BandwidthLimitExceeded PriorRequestNotComplete EC2Throttled \
         rateLimitExceeded userRateLimitExceeded quotaExceeded dailyLimitExceeded \
         RATE_LIMIT_EXCEEDED RESOURCE_EXHAUSTED SubscriptionRequestsThrottled \
         TenantRequestsThrottled ResourceRequestsThrottled ResourceCollectionRequestsThrottled \
         ServerBusy",
    ),
    (
        GapCode::CredentialsRefused,
        "ExpiredToken InvalidClientTokenId InvalidAccessKeyId InvalidToken UnrecognizedClient \
         SignatureDoesNotMatch InvalidSignature IncompleteSignature AuthFailure RequestExpired \
         MissingAuthenticationToken TokenRefreshRequired InvalidIdentityToken \
         RequestTimeTooSkewed UNAUTHENTICATED authError invalid_grant invalid_client \
         unauthorized_client ACCESS_TOKEN_EXPIRED InvalidAuthenticationToken AuthenticationFailed \
         ExpiredAuthenticationToken InvalidAuthenticationTokenTenant",
    ),
    (GapCode::WrongAccount, "SubscriptionNotFound InvalidSubscriptionId"),
    (
        GapCode::AccessDenied,
        "AccessDenied UnauthorizedOperation AuthorizationError NotAuthorized AllAccessDisabled \
         KMSAccessDenied PERMISSION_DENIED IAM_PERMISSION_DENIED insufficientPermissions \
         AuthorizationFailed LinkedAuthorizationFailed AuthorizationFailure \
         AuthorizationPermissionMismatch",
    ),
    (
        GapCode::ReadFailed,
        "UnknownOperation InvalidAction NotImplemented NoSuchVersion NoRegisteredProviderFound \
         InvalidResourceType InvalidResourceNamespace MissingSubscriptionRegistration",
    ),
];

/// For errors that carry no code. Matched in lower case.
const PHRASES: &[(GapCode, &[&str])] = &[
    (GapCode::WrongAccount, &["account id not allowed"]),
    (
        GapCode::CredentialsRefused,
        &[
            "no valid credential sources",
            "failed to get shared config profile",
            "sso session has expired",
            "cached sso token",
            "could not find default credentials",
            "attempted to load application default credentials",
            "aadsts",
            "az login",
            "asked for the client to provide credentials",
        ],
    ),
    (GapCode::Throttled, &["rate exceeded", "too many requests", "retry quota exceeded"]),
    (GapCode::Unreachable, NETWORK_PHRASES),
    (GapCode::Timeout, &["deadline exceeded", "timeout while waiting", "client.timeout"]),
    (GapCode::CredentialsRefused, &["failed to refresh cached credentials", "unauthorized"]),
    (GapCode::AccessDenied, &["forbidden", "not authorized", "permission denied", "access denied"]),
];

pub(crate) const NETWORK_PHRASES: &[&str] = &[
    "dial tcp",
    "no such host",
    "connection refused",
    "connection reset",
    "network is unreachable",
    "tls handshake",
    "x509:",
    "proxyconnect",
    "request send failed",
    "\": eof",
];

/// What comes before an HTTP status in the errors of the clouds' SDKs.
const STATUS_MARKS: &[&str] =
    &["StatusCode: ", "status code: ", "googleapi: Error ", "unexpected status ", "StatusCode="];

/// A provider's error as a problem. `fallback` is its code if nothing more telling shows.
pub(crate) fn problem(words: &str, fallback: GapCode, secrets: &Secrets) -> Problem {
    let code = classify(words).unwrap_or(fallback);
    Problem::new(code, one_line(&secrets.scrub(words)), hint(code))
}

pub(crate) fn hint(code: GapCode) -> &'static str {
    match code {
        GapCode::AccessDenied => "grant the scan's identity permission for this read",
        GapCode::CredentialsRefused => "check that credentials are set and have not expired",
        GapCode::WrongAccount => "use credentials for the account that this stack is deployed to",
        GapCode::Throttled => "scan again when the account is less busy, or fewer stacks at once",
        GapCode::Timeout => "check the service's health and the network, then scan again",
        GapCode::Unreachable => "check the endpoint, proxy settings and trusted certificates",
        GapCode::ProviderConfig => "correct the provider block, or the variables that it uses",
        _ => "see whether `tofu plan` or `terraform plan` fails in the same way",
    }
}

/// What a failed HTTP exchange means. `None` for a real not-found.
pub(crate) fn of_response(status: u16, code: Option<&str>, body: &str) -> Option<GapCode> {
    let code = code.unwrap_or_default();
    // The body may quote the resource's name, so it is asked only where the code does not tell.
    let known = by_code(code).or_else(|| by_code(body).filter(|_| !says_absent(code)));
    match status {
        _ if known.is_some() => known,
        404 | 410 => None,
        400 if body.contains("not authorized") => Some(GapCode::AccessDenied),
        // EC2, CloudFormation and the JSON APIs of AWS say "not found" with a 400.
        400 if says_absent(code) || says_absent(body) => None,
        _ => Some(by_status(status).unwrap_or(GapCode::ReadFailed)),
    }
}

fn says_absent(text: &str) -> bool {
    let text = text.to_lowercase().replace(' ', "");
    let ways = ["notfound", "nosuch", "nonexistent", "notexist", "notbefound", "unabletofind"];
    ways.iter().any(|words| text.contains(words))
}

fn classify(words: &str) -> Option<GapCode> {
    // What precedes the call names the resource, which may well be called `Throttling`.
    let error = words.find("operation error ").map_or(words, |at| &words[at..]);
    let lower = words.to_lowercase();
    let by_phrase = || {
        let row = PHRASES.iter().find(|(_, phrases)| phrases.iter().any(|it| lower.contains(it)));
        row.map(|(code, _)| *code)
    };
    let status =
        STATUS_MARKS.iter().find_map(|mark| error.split_once(mark)?.1.get(..3)?.parse().ok());
    match by_code(error).or_else(|| by_status(status?)).or_else(by_phrase)? {
        // Not being let into a role is no verdict on what the role may read.
        GapCode::AccessDenied if error.contains("STS: AssumeRole") => {
            Some(GapCode::CredentialsRefused)
        }
        code => Some(code),
    }
}

fn by_code(text: &str) -> Option<GapCode> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"_-/".contains(c));
    let words: Vec<_> = words.map(|word| word.strip_suffix("Exception").unwrap_or(word)).collect();
    let row = CODES.iter().find(|(_, codes)| codes.split(' ').any(|code| words.contains(&code)));
    row.map(|(code, _)| *code)
}

fn by_status(status: u16) -> Option<GapCode> {
    match status {
        401 => Some(GapCode::CredentialsRefused),
        403 => Some(GapCode::AccessDenied),
        407 => Some(GapCode::Unreachable),
        408 | 504 => Some(GapCode::Timeout),
        429 => Some(GapCode::Throttled),
        _ => None,
    }
}

/// One bounded line, without request ids, which would make equal causes differ.
fn one_line(text: &str) -> String {
    let mut kept: Vec<&str> = Vec::new();
    let mut words =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|it| !it.is_empty());
    while let Some(word) = words.next() {
        if matches!(word, "RequestID:" | "HostID:") {
            words.next();
        } else {
            kept.push(word);
        }
    }
    let line = kept.join(" ");
    let Some((end, _)) = line.char_indices().nth(MAX_CAUSE_CHARS) else { return line };
    let head = &line[..end];
    let operation = kept.windows(2).find(|pair| pair[0].ends_with(':') && is_operation(pair[1]));
    match operation.map(|pair| pair[1].trim_end_matches(',')) {
        Some(name) if !head.contains(name) => format!("{head}... ({name})"),
        _ => format!("{head}..."),
    }
}

/// Whether this is the `GetSecretValue,` of `operation error Secrets Manager: GetSecretValue, ...`.
fn is_operation(word: &str) -> bool {
    word.strip_suffix(',').is_some_and(|name| {
        name.len() < 64
            && name.starts_with(char::is_uppercase)
            && name.chars().all(char::is_alphanumeric)
    })
}

#[cfg(test)]
mod tests {
    use GapCode::*;

    use super::*;

    fn aws(status: u16, error: &str) -> String {
        format!(
            "reading Alarm (Throttling): operation error EC2: DescribeVpcs, https response error \
             StatusCode: {status}, RequestID: 1f, {error}"
        )
    }

    #[test]
    fn errors_are_classified_by_code_before_status() {
        let cases = [
            (aws(400, "api error AccessDeniedException: no"), AccessDenied),
            (aws(403, "api error ExpiredToken: expired"), CredentialsRefused),
            (aws(503, "api error RequestLimitExceeded: slow down"), Throttled),
            (aws(500, "api error InternalError: oops"), ReadFailed),
            (aws(0, "request send failed, dial tcp 127.0.0.1:1: connection refused"), Unreachable),
            (
                aws(403, "operation error STS: AssumeRole, api error AccessDenied"),
                CredentialsRefused,
            ),
            ("No valid credential sources found: dial tcp: i/o timeout".into(), CredentialsRefused),
            ("googleapi: Error 403: Quota exceeded, rateLimitExceeded".into(), Throttled),
            ("googleapi: Error 403: Required 'compute.firewalls.get'".into(), AccessDenied),
            ("googleapi: Error 401: Invalid Credentials".into(), CredentialsRefused),
            ("unexpected status 403 with error: AuthorizationFailed: no".into(), AccessDenied),
            (r#"StatusCode=404 Code="SubscriptionNotFound""#.into(), WrongAccount),
            ("AADSTS7000215: Invalid client secret provided".into(), CredentialsRefused),
            (r#"secrets "db" is forbidden: User "ci" cannot get"#.into(), AccessDenied),
            ("Unauthorized".into(), CredentialsRefused),
            ("retrieving group: context deadline exceeded".into(), Timeout),
        ];
        for (words, expected) in cases {
            assert_eq!(problem(&words, ReadFailed, &Secrets::default()).code, expected, "{words}");
        }
    }

    #[test]
    fn only_a_real_not_found_is_no_failure() {
        for (status, code, body, expected) in [
            (404, None, "", None),
            (404, Some("NoSuchEntity"), "The role AccessDenied cannot be found", None),
            (400, Some("InvalidVpcID.NotFound"), "", None),
            (400, Some("ValidationError"), "Stack with id x does not exist", None),
            (400, Some("ValidationError"), "1 validation error", Some(ReadFailed)),
            (400, Some("AccessDeniedException"), "denied, or not found", Some(AccessDenied)),
            (403, None, "it may not exist", Some(AccessDenied)),
            (404, Some("SubscriptionNotFound"), "", Some(WrongAccount)),
            (404, Some("UnknownOperationException"), "", Some(ReadFailed)),
            (501, None, "", Some(ReadFailed)),
        ] {
            assert_eq!(of_response(status, code, body), expected, "{status} {code:?} {body}");
        }
    }

    #[test]
    fn a_cause_is_one_bounded_line_that_keeps_the_operation() {
        let words = format!("reading\n\u{1b}({}): {}", "é".repeat(5000), aws(400, "denied"));
        let cause = one_line(&words);
        assert!(cause.starts_with("reading (é") && cause.ends_with("... (DescribeVpcs)"));
        assert!(cause.chars().count() < MAX_CAUSE_CHARS + 20);
        assert!(one_line(&aws(400, "denied")).ends_with("StatusCode: 400, denied"));
    }
}
