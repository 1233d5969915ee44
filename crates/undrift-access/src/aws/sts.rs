//! The Security Token Service: assuming roles, and asking who the caller is.

use std::time::Duration;

use serde_json::json;
use undrift_core::gap::{GapCode, Problem};

use super::Scope;
use super::credentials::{Credentials, Fetched, from_fields};
use super::sign::sign;
use crate::Secret;
use crate::http::{Http, Reply, Request, Transport, Url};
use crate::xml::Xml;

/// Every read waits on these calls, so an endpoint that is down must show quickly.
const DEADLINE: Duration = Duration::from_secs(8);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Sts {
    pub(super) url: Url,
    pub(super) region: String,
    pub(super) transport: Transport,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Role {
    pub(super) arn: String,
    /// Kept where given, as are the rest, because trust policies can demand them.
    pub(super) session_name: Option<String>,
    pub(super) external_id: Option<Secret>,
    pub(super) source_identity: Option<String>,
    pub(super) tags: Vec<(String, String)>,
    pub(super) transitive_tags: Vec<String>,
}

/// What a session is for, which decides its session policy.
#[derive(Debug, Clone, Copy)]
pub(super) enum Purpose {
    Read,
    AssumeNext,
}

type Fields = Vec<(String, String)>;

impl Sts {
    pub(super) async fn account(
        &self,
        http: &Http,
        caller: &Credentials,
    ) -> Result<String, Problem> {
        let reply = self.call(http, Some(caller), "GetCallerIdentity", Vec::new()).await?;
        Xml::parse(&reply.body).and_then(|xml| xml.first("Account")).ok_or_else(|| {
            let problem = reply.problem("tell which AWS account this is", "check the credentials");
            // This call needs no permission, so a denial is about the credentials themselves.
            match problem.code {
                GapCode::AccessDenied => Problem { code: GapCode::CredentialsRefused, ..problem },
                _ => problem,
            }
        })
    }

    pub(super) async fn assume(
        &self,
        http: &Http,
        caller: &Credentials,
        role: &Role,
        purpose: Purpose,
    ) -> Fetched {
        role.session(&self.call(http, Some(caller), "AssumeRole", role.fields(purpose)).await?)
    }

    pub(super) async fn assume_with_token(
        &self,
        http: &Http,
        role: &Role,
        token: &Secret,
        purpose: Purpose,
    ) -> Fetched {
        let mut fields = role.fields(purpose);
        fields.push(("WebIdentityToken".into(), token.expose().into()));
        role.session(&self.call(http, None, "AssumeRoleWithWebIdentity", fields).await?)
    }

    async fn call(
        &self,
        http: &Http,
        caller: Option<&Credentials>,
        action: &str,
        fields: Fields,
    ) -> Result<Reply, Problem> {
        let head = [("Action".into(), action.into()), ("Version".into(), "2011-06-15".into())];
        let mut request =
            Request::form(self.url.clone(), &[&head[..], &fields].concat()).within(DEADLINE);
        if let Some(caller) = caller {
            request = sign(request, caller, Scope { service: "sts", region: &self.region })?;
        }
        http.send(&self.transport, &request).await
    }
}

impl Role {
    /// Session policies add up, so one that the code gives is left out: it could allow writes.
    fn fields(&self, purpose: Purpose) -> Fields {
        let mut fields = Fields::new();
        let mut add = |name: &str, value: Option<&str>| {
            fields.extend(value.map(|value| (name.to_owned(), value.to_owned())));
        };
        add("RoleArn", Some(&self.arn));
        add("RoleSessionName", self.session_name.as_deref().or(Some("undrift")));
        add("ExternalId", self.external_id.as_ref().map(Secret::expose));
        add("SourceIdentity", self.source_identity.as_deref());
        for ((key, value), number) in self.tags.iter().zip(1..) {
            add(&format!("Tags.member.{number}.Key"), Some(key));
            add(&format!("Tags.member.{number}.Value"), Some(value));
        }
        for (key, number) in self.transitive_tags.iter().zip(1..) {
            add(&format!("TransitiveTagKeys.member.{number}"), Some(key));
        }
        let actions = match purpose {
            Purpose::AssumeNext => ["sts:AssumeRole", "sts:SetSourceIdentity", "sts:TagSession"],
            Purpose::Read => {
                let partition = self.arn.split(':').nth(1).unwrap_or("aws");
                let managed = format!("arn:{partition}:iam::aws:policy/ReadOnlyAccess");
                add("PolicyArns.member.1.arn", Some(&managed));
                // `ReadOnlyAccess` cannot decrypt a state under KMS, and other makers' stores do
                // not know it at all.
                ["kms:Decrypt", "s3:GetObject", "s3:ListBucket"]
            }
        };
        let statement = json!({"Effect": "Allow", "Action": actions, "Resource": "*"});
        add(
            "Policy",
            Some(&json!({"Version": "2012-10-17", "Statement": [statement]}).to_string()),
        );
        fields
    }

    fn session(&self, reply: &Reply) -> Fetched {
        Xml::parse(&reply.body).and_then(|xml| from_fields(|name| xml.first(name))).ok_or_else(
            || {
                reply.problem(
                    &format!("assume the role {}", self.arn),
                    "let the caller assume it, or name a read role with `role_name` under \
                 [[provider]] in undrift.toml",
                )
            },
        )
    }
}
