//! The `pg` backend: one row for each workspace.

mod connection;

use std::time::Duration;

use async_trait::async_trait;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection};
use tokio::time::timeout;
use undrift_access::settings::Settings;
use undrift_core::gap::{GapCode, Problem};

use self::connection::Parameters;
use super::{Store, required};

const CONNECT_DEADLINE: Duration = Duration::from_secs(15);
const QUERY_DEADLINE: Duration = Duration::from_secs(240);

pub(super) struct Table {
    parameters: Parameters,
    schema: String,
    name: String,
}

impl Table {
    pub(super) fn new(settings: &Settings<'_>) -> Result<Self, Problem> {
        // The string may be left out where libpq's variables say it all.
        let by_variables = settings.var(&["PGHOST", "PGDATABASE"]).map(|_| String::new());
        let given = settings.text_or("conn_str", &["PG_CONN_STR"]).or(by_variables);
        let [text] = required("pg", [("conn_str", given)])?;
        let name = |name, variable, usual: &str| {
            settings.text_or(name, &[variable]).unwrap_or_else(|| usual.into())
        };
        Ok(Self {
            parameters: Parameters::new(&text, settings)?,
            schema: name("schema_name", "PG_SCHEMA_NAME", "terraform_remote_state"),
            name: name("table_name", "PG_TABLE_NAME", "states"),
        })
    }

    /// One column of the rows that hold a state: all of them, or one workspace's.
    async fn select(
        &self,
        column: &'static str,
        workspace: Option<&str>,
    ) -> Result<Vec<String>, Problem> {
        let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
        let sql = format!(
            "SELECT {column} FROM {}.{} WHERE data IS NOT NULL AND ($1::text IS NULL OR name = $1)",
            quoted(&self.schema),
            quoted(&self.name)
        );
        let timed_out = |_| {
            self.problem(
                GapCode::Timeout,
                "no answer came in time",
                "check the host and the network",
            )
        };
        let options = self.parameters.options();
        let connected = timeout(CONNECT_DEADLINE, options.connect()).await.map_err(timed_out)?;
        let mut connection = connected.map_err(|error| self.failure(&error))?;
        // An unnamed statement also works through a pooler.
        let query = sqlx::query_scalar(AssertSqlSafe(sql)).bind(workspace).persistent(false);
        let rows =
            timeout(QUERY_DEADLINE, query.fetch_all(&mut connection)).await.map_err(timed_out)?;
        let _ = timeout(CONNECT_DEADLINE, connection.close()).await;
        rows.map_err(|error| self.failure(&error))
    }

    fn failure(&self, error: &sqlx::Error) -> Problem {
        let Some(answer) = error.as_database_error() else {
            let hint = "check the host and the port; without TLS, set `sslmode=disable`";
            return self.problem(GapCode::Unreachable, &error.to_string(), hint);
        };
        let (code, hint) = match answer.code().as_deref().unwrap_or_default() {
            "28000" | "28P01" => (GapCode::CredentialsRefused, "check the user and PGPASSWORD"),
            "42501" => (GapCode::AccessDenied, "grant USAGE on the schema and SELECT on the table"),
            "3D000" | "3F000" | "42P01" => {
                (GapCode::BackendConfig, "check the database, `schema_name` and `table_name`")
            }
            _ => (GapCode::ReadFailed, "check the server's log"),
        };
        self.problem(code, answer.message(), hint)
    }

    fn problem(&self, code: GapCode, why: &str, hint: &str) -> Problem {
        Problem::new(
            code,
            format!("cannot read {}: {why}", self.location("").trim_end_matches('/')),
            hint,
        )
    }
}

#[async_trait]
impl Store for Table {
    fn location(&self, workspace: &str) -> String {
        format!(
            "postgres://{}/{}.{}/{workspace}",
            self.parameters.database(),
            self.schema,
            self.name
        )
    }

    async fn workspaces(&self) -> Result<Vec<String>, Problem> {
        self.select("name", None).await
    }

    async fn fetch(&self, workspace: &str) -> Result<Option<Vec<u8>>, Problem> {
        Ok(self.select("data", Some(workspace)).await?.pop().map(String::into_bytes))
    }
}
