//! The endpoints of Azure's public, national and private clouds.

use undrift_core::gap::{GapCode, Problem};

use crate::http::{Http, Request, Transport, Url, join, parse_url};
use crate::oauth::DEADLINE;
use crate::settings::Settings;

#[derive(Debug, Clone)]
pub struct Cloud {
    pub resource_manager: Url,
    /// The audience of a token for the resource manager.
    pub audience: String,
    /// What follows `ACCOUNT.blob.` in a storage account's host name.
    pub storage_suffix: String,
    pub(super) login: Url,
    /// The audience of another identity provider's token that is to be exchanged here.
    pub(super) exchange_audience: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum CloudName {
    Environment(String),
    MetadataHost(String),
}

impl CloudName {
    pub(super) fn new(settings: &Settings<'_>) -> Self {
        match settings.text_or("metadata_host", &["ARM_METADATA_HOST", "ARM_METADATA_HOSTNAME"]) {
            Some(host) => Self::MetadataHost(host),
            None => Self::Environment(
                settings
                    .text_or("environment", &["ARM_ENVIRONMENT"])
                    .unwrap_or_default()
                    .to_lowercase(),
            ),
        }
    }

    pub(super) async fn resolve(
        &self,
        http: &Http,
        transport: &Transport,
    ) -> Result<Cloud, Problem> {
        let host = match self {
            Self::Environment(name) => return named(name),
            Self::MetadataHost(host) => parse_url(host, "`metadata_host`")?,
        };
        let request =
            Request::get(join(&host, "metadata/endpoints")).query("api-version", "2022-09-01");
        let reply = http.send(transport, &request.within(DEADLINE)).await?;
        let json = reply.json();
        let authentication = &json["authentication"];
        let fields = [
            &authentication["loginEndpoint"],
            &json["resourceManager"],
            &authentication["audiences"][0],
            &json["suffixes"]["storage"],
        ];
        match fields.map(|field| field.as_str()) {
            [Some(login), Some(manager), Some(audience), Some(storage)] => {
                cloud([login, manager, audience, storage, ""])
            }
            _ => {
                Err(reply
                    .problem("read Azure's endpoints from `metadata_host`", "check that setting"))
            }
        }
    }
}

fn named(name: &str) -> Result<Cloud, Problem> {
    let (login, manager, storage, exchange) = match name {
        "" | "public" | "global" | "canary" => {
            ("login.microsoftonline.com", "https://management.azure.com", "core.windows.net", "")
        }
        "usgovernment" | "usgovernmentl4" | "usgovernmentl5" | "dod" => (
            "login.microsoftonline.us",
            "https://management.usgovcloudapi.net",
            "core.usgovcloudapi.net",
            "USGov",
        ),
        "china" => (
            "login.chinacloudapi.cn",
            "https://management.chinacloudapi.cn",
            "core.chinacloudapi.cn",
            "China",
        ),
        _ => {
            return Err(Problem::new(
                GapCode::InvalidConfig,
                format!("`{name}` is not an Azure environment"),
                "use `public`, `usgovernment` or `china`, or set `metadata_host`",
            ));
        }
    };
    cloud([login, manager, manager, storage, exchange])
}

fn cloud([login, manager, audience, storage, exchange]: [&str; 5]) -> Result<Cloud, Problem> {
    Ok(Cloud {
        login: parse_url(login, "Azure's login endpoint")?,
        resource_manager: parse_url(manager, "Azure's resource manager")?,
        audience: audience.to_owned(),
        storage_suffix: storage.to_owned(),
        exchange_audience: format!("api://AzureADTokenExchange{exchange}"),
    })
}
