//! A fake of CloudTrail's `LookupEvents`, Cloud Logging's `entries.list` and the Activity Log.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{ACCOUNT, lookup_event};
use crate::aws::Call;
use crate::http::{Request, Response, Server};
use crate::lock;

/// Serves all three on one port. The first page is empty and has a token, as a real one may be.
#[derive(Debug)]
pub struct AuditApi {
    server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    records: Vec<Value>,
    page_size: usize,
    faults: VecDeque<Fault>,
    searches: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Fault {
    None,
    Throttle,
    Deny,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Api {
    CloudTrail,
    Logging,
    ActivityLog,
}

/// What a request asks for, whichever API it is to.
struct Search {
    /// A region, project or subscription.
    place: String,
    from: Timestamp,
    to: Timestamp,
    token: Option<String>,
}

impl AuditApi {
    /// `records` may be of any cloud. Each API serves its own, at most `page_size` at a time.
    pub fn start(records: Vec<Value>, page_size: usize) -> Result<Self> {
        let state = Arc::new(Mutex::new(State { records, page_size, ..State::default() }));
        let served = Arc::clone(&state);
        let server = Server::start(move |request| {
            sign_in(request).unwrap_or_else(|| lock(&served).answer(request))
        })?;
        Ok(Self { server, state })
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Fake credentials for all three clouds, and endpoints that lead here. Beside moto, set only
    /// `AWS_ENDPOINT_URL_CLOUDTRAIL`.
    pub fn environment(&self) -> BTreeMap<String, String> {
        let url = self.url();
        let variables = [
            ("AWS_ACCESS_KEY_ID", "fake-id"),
            ("AWS_SECRET_ACCESS_KEY", "fake-key"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_ENDPOINT_URL", &url),
            ("GOOGLE_OAUTH_ACCESS_TOKEN", "fake-token"),
            ("GOOGLE_LOGGING_CUSTOM_ENDPOINT", &format!("{url}/v2/")),
            ("ARM_METADATA_HOSTNAME", &url),
            ("ARM_TENANT_ID", "fake-tenant"),
            ("ARM_CLIENT_ID", "fake-client"),
            ("ARM_CLIENT_SECRET", "fake-client-secret"),
        ];
        variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    /// Answers `after` requests for pages, and then throttles `times` of them.
    pub fn throttle(&self, after: usize, times: usize) {
        lock(&self.state).faults =
            [vec![Fault::None; after], vec![Fault::Throttle; times]].concat().into();
    }

    /// Denies the next request for a page.
    pub fn deny(&self) {
        lock(&self.state).faults = [Fault::Deny].into();
    }

    /// The place of each search that was started, in order of name. Later pages do not count.
    pub fn searches(&self) -> Vec<String> {
        let mut searches = lock(&self.state).searches.clone();
        searches.sort();
        searches
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Response {
        let api = match request.path() {
            "/" => Api::CloudTrail,
            "/v2/entries:list" => Api::Logging,
            _ => Api::ActivityLog,
        };
        match self.faults.pop_front() {
            Some(Fault::Throttle) => {
                return api.error([
                    (400, "ThrottlingException"),
                    (429, "RESOURCE_EXHAUSTED"),
                    (429, "TooManyRequests"),
                ]);
            }
            Some(Fault::Deny) => {
                return api.error([
                    (400, "AccessDeniedException"),
                    (403, "PERMISSION_DENIED"),
                    (403, "AuthorizationFailed"),
                ]);
            }
            Some(Fault::None) | None => {}
        }
        let Some(search) =
            api.search(request).filter(|_| request.header("authorization").is_some())
        else {
            return api.error([
                (400, "InvalidLookupAttributesException"),
                (400, "INVALID_ARGUMENT"),
                (400, "BadRequest"),
            ]);
        };
        let timed =
            self.records.iter().filter_map(|it| Some((api.time_in(it, &search.place)?, it)));
        let mut found: Vec<_> =
            timed.filter(|(time, _)| (search.from..=search.to).contains(time)).collect();
        found.sort_by_key(|(time, _)| Reverse(*time));

        let (start, count) = match search.token.as_deref().and_then(|token| token.parse().ok()) {
            Some(start) => (start, self.page_size),
            None => {
                self.searches.push(search.place);
                (0, 0)
            }
        };
        let page: Vec<&Value> = found.iter().skip(start).take(count).map(|(_, it)| *it).collect();
        let next = (start + count < found.len()).then(|| (start + count).to_string());
        let mut body = match api {
            Api::CloudTrail => {
                json!({ "Events": page.into_iter().map(lookup_event).collect::<Value>(), "NextToken": next })
            }
            Api::Logging => {
                json!({ "entries": (!page.is_empty()).then_some(page), "nextPageToken": next })
            }
            Api::ActivityLog => {
                let (first, _) =
                    request.target.split_once("&$skipToken").unwrap_or((&request.target, ""));
                let link = next.map(|next| format!("{}{first}&$skipToken={next}", origin(request)));
                json!({ "value": page, "nextLink": link })
            }
        };
        if let Some(fields) = body.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        Response::json(200, &body)
    }
}

impl Api {
    /// `None` for a request that the real API would refuse, or answer with too much.
    fn search(self, request: &Request) -> Option<Search> {
        let body: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let time_after = |filter: &str, start: &str| -> Option<Timestamp> {
            filter.split_once(start)?.1.split(['"', '\'']).next()?.parse().ok()
        };
        match self {
            Self::CloudTrail => {
                let call = Call::parse(request);
                let writes = json!([{ "AttributeKey": "ReadOnly", "AttributeValue": "false" }]);
                let is_valid = call.action == "LookupEvents"
                    && body["LookupAttributes"] == writes
                    && body["MaxResults"].as_u64()? <= 50;
                let time = |name| Timestamp::from_second(body[name].as_i64()?).ok();
                let (from, to) = (time("StartTime")?, time("EndTime")?);
                is_valid.then(|| Search {
                    place: call.region,
                    from,
                    to,
                    token: text(&body["NextToken"]),
                })
            }
            Self::Logging => {
                let filter =
                    body["filter"].as_str().filter(|_| body["pageSize"].as_u64() <= Some(1000))?;
                Some(Search {
                    place: text(&body["resourceNames"][0])?,
                    from: time_after(filter, "timestamp>=\"")?,
                    to: time_after(filter, "timestamp<=\"")?,
                    token: text(&body["pageToken"]),
                })
            }
            Self::ActivityLog => {
                let place = request
                    .path()
                    .strip_suffix("/providers/Microsoft.Insights/eventtypes/management/values")?;
                let filter = request.query("api-version").and(request.query("$filter"))?;
                let oldest = Timestamp::now() - SignedDuration::from_hours(90 * 24);
                Some(Search {
                    place: place.to_owned(),
                    from: time_after(&filter, "eventTimestamp ge '")
                        .filter(|from| *from >= oldest)?,
                    to: time_after(&filter, "eventTimestamp le '")?,
                    token: request.query("$skipToken"),
                })
            }
        }
    }

    /// The time of a record, if this API has it for that place.
    fn time_in(self, record: &Value, place: &str) -> Option<Timestamp> {
        let (home, time) = match self {
            Self::CloudTrail if record["readOnly"] == true => return None,
            Self::CloudTrail => ("awsRegion", "eventTime"),
            Self::Logging => ("logName", "timestamp"),
            Self::ActivityLog => ("resourceId", "eventTimestamp"),
        };
        record[home].as_str()?.starts_with(place).then(|| record[time].as_str()?.parse().ok())?
    }

    fn error(self, by_api: [(u16, &str); 3]) -> Response {
        let (status, code) = by_api[self as usize];
        let body = match self {
            Self::CloudTrail => json!({ "__type": code, "Message": code }),
            Self::Logging => {
                json!({ "error": { "code": status, "status": code, "message": code } })
            }
            Self::ActivityLog => json!({ "error": { "code": code, "message": code } }),
        };
        Response::json(status, &body)
    }
}

/// The calls that come before any search: who am I, where is Azure, and a token for it.
fn sign_in(request: &Request) -> Option<Response> {
    let here = origin(request);
    if request.path() == "/metadata/endpoints" {
        let authentication = json!({ "loginEndpoint": here, "audiences": [here] });
        let suffixes = json!({ "storage": "storage.invalid" });
        let cloud = json!({ "resourceManager": here, "authentication": authentication, "suffixes": suffixes });
        Some(Response::json(200, &cloud))
    } else if request.path().ends_with("/oauth2/v2.0/token") {
        Some(Response::json(200, &json!({ "access_token": "fake-token", "expires_in": 3600 })))
    } else {
        let result = format!(
            "<GetCallerIdentityResult><Account>{ACCOUNT}</Account></GetCallerIdentityResult>"
        );
        let body = format!("<GetCallerIdentityResponse>{result}</GetCallerIdentityResponse>");
        (request.form("Action")? == "GetCallerIdentity").then(|| Response::new(200, body))
    }
}

fn origin(request: &Request) -> String {
    format!("http://{}", request.header("host").unwrap_or_default())
}
