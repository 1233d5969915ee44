use std::sync::LazyLock;

use serde_json::{Value, json};
use undrift_access::aws::{Aws, AwsSettings};
use undrift_core::gap::{GapCode, Problem};
use undrift_lab::Sandbox;
use undrift_lab::aws::{ACCOUNT, Fault, Moto, Proxy};
use undrift_lab::http::{Response, Server};

static MOTO: LazyLock<Moto> = LazyLock::new(|| Moto::start().unwrap());

/// A user with no keys in the environment.
struct User {
    sandbox: Sandbox,
    proxy: Proxy,
}

impl User {
    fn new(config: &str) -> Self {
        let (mut sandbox, proxy) = (Sandbox::new().unwrap(), MOTO.proxy().unwrap());
        sandbox.set_env("AWS_ENDPOINT_URL", proxy.url());
        sandbox.remove_env("AWS_ACCESS_KEY_ID");
        sandbox.write(sandbox.home().join(".aws/config"), config).unwrap();
        Self { sandbox, proxy }
    }

    async fn account(&self, block: Value) -> Result<String, Problem> {
        Aws::new().account(&AwsSettings::from_block(&block, self.sandbox.environment())).await
    }

    /// The access key that a block leads to.
    async fn key(&self, block: Value) -> String {
        self.account(block).await.unwrap();
        self.proxy.calls().pop().unwrap().access_key
    }
}

fn keys(id: &str) -> Value {
    json!({"Version": 1, "AccessKeyId": id, "SecretAccessKey": "s", "Expiration": "2999-01-01T00:00:00Z"})
}

fn role(account: &str) -> String {
    format!("arn:aws:iam::{account}:role/read")
}

#[tokio::test]
async fn sources_are_tried_in_the_order_that_terraform_uses() {
    let mut user = User::new("[default]\naws_access_key_id = DEFAULT\naws_secret_access_key = s");
    let credentials = "[dev]\naws_access_key_id = DEV\naws_secret_access_key = s";
    user.sandbox.write(user.sandbox.home().join(".aws/credentials"), credentials).unwrap();
    assert_eq!(user.key(json!({})).await, "DEFAULT");
    user.sandbox.set_env("AWS_PROFILE", "dev");
    assert_eq!(user.key(json!({})).await, "DEV");
    user.sandbox.set_env("AWS_ACCESS_KEY_ID", "ENV");
    assert_eq!(user.key(json!({"profile": ""})).await, "ENV");
    assert_eq!(user.key(json!({"profile": "dev"})).await, "DEV");
    assert_eq!(
        user.key(json!({"profile": "dev", "access_key": "BLOCK", "secret_key": "s"})).await,
        "BLOCK"
    );
}

#[tokio::test]
async fn each_role_in_a_chain_gets_a_policy_that_cannot_write() {
    let user = User::new(&format!(
        "[profile base]\naws_access_key_id = BASE\naws_secret_access_key = s\n\
         [profile hub]\nsource_profile = base\nrole_arn = {}",
        role("111111111111")
    ));
    let block = json!({"profile": "hub", "assume_role": [
        {"role_arn": role("222222222222")},
        {"role_arn": role("333333333333"), "external_id": "outside", "policy_arns": ["admin"]},
    ]});
    assert_eq!(user.account(block).await.unwrap(), "333333333333");

    let [first, second, last, _] = &user.proxy.calls()[..] else { panic!("four calls are needed") };
    for hop in [first, second] {
        assert!(hop.request.form("Policy").unwrap().contains("sts:AssumeRole"));
        assert_eq!(hop.request.form("PolicyArns.member.1.arn"), None);
    }
    let field = |name| last.request.form(name).unwrap();
    assert_eq!(field("PolicyArns.member.1.arn"), "arn:aws:iam::aws:policy/ReadOnlyAccess");
    assert_eq!(field("ExternalId"), "outside");
    assert!(!last.mentions("admin"));
}

#[tokio::test]
async fn a_web_identity_leads_on_to_the_backends_older_role_setting() {
    let mut user = User::new("");
    let token = user.sandbox.write("token", "a.b.c\n").unwrap();
    user.sandbox.set_env("AWS_WEB_IDENTITY_TOKEN_FILE", token.to_string_lossy());
    user.sandbox.set_env("AWS_ROLE_ARN", role("111111111111"));
    assert_eq!(user.account(json!({})).await.unwrap(), "111111111111");
    assert_eq!(user.proxy.calls()[0].request.form("WebIdentityToken").unwrap(), "a.b.c");
    assert_eq!(
        user.account(json!({"role_arn": role("222222222222")})).await.unwrap(),
        "222222222222"
    );
}

#[tokio::test]
async fn a_credential_process_runs_unless_the_code_chose_its_file() {
    let mut user = User::new("[default]\ncredential_process = printf %s \"$KEYS\"");
    user.sandbox.set_env("KEYS", keys("PROCESS").to_string());
    assert_eq!(user.key(json!({})).await, "PROCESS");
    let problem =
        user.account(json!({"shared_config_files": ["~/.aws/config"]})).await.unwrap_err();
    assert_eq!(problem.code, GapCode::ExecNotAllowed);
}

#[tokio::test]
async fn single_sign_on_uses_the_saved_token_until_it_expires() {
    let portal = Server::start(|request| {
        assert_eq!(request.target, "/federation/credentials?account_id=1&role_name=Read");
        assert_eq!(request.header("x-amz-sso_bearer_token"), Some("saved"));
        Response::json(
            200,
            &json!({"roleCredentials": {"accessKeyId": "SSO", "secretAccessKey": "s"}}),
        )
    })
    .unwrap();
    let mut user = User::new(
        "[default]\nsso_session = admin\nsso_account_id = 1\nsso_role_name = Read\n\
         [sso-session admin]\nsso_region = eu-west-1",
    );
    user.sandbox.set_env("AWS_ENDPOINT_URL_SSO", portal.url());
    user.sandbox.set_env("PATH", "");
    let file =
        user.sandbox.home().join(".aws/sso/cache/d033e22ae348aeb5660fc2140aec35850c4da997.json");
    let save = |year| {
        let token = json!({"accessToken": "saved", "expiresAt": format!("{year}-01-01T00:00:00Z")});
        user.sandbox.write(&file, token.to_string()).unwrap();
    };
    save(2999);
    assert_eq!(user.key(json!({})).await, "SSO");
    save(2001);
    assert!(user.account(json!({})).await.unwrap_err().hint.contains("aws sso login"));
}

#[tokio::test]
async fn the_agents_of_containers_and_instances_are_asked_last() {
    let agent = Server::start(|request| {
        let token = request.header("x-aws-ec2-metadata-token").or(request.header("authorization"));
        match (&*request.method, request.path().trim_start_matches("/latest/meta-data/iam"), token)
        {
            ("PUT", "/latest/api/token", None) => Response::new(200, "session"),
            ("GET", "/security-credentials/", Some("session")) => Response::new(200, "node"),
            ("GET", "/security-credentials/node", Some("session")) => {
                Response::json(200, &keys("INSTANCE"))
            }
            ("GET", "/task", Some("pod")) => Response::json(200, &keys("CONTAINER")),
            _ => Response::new(401, ""),
        }
    })
    .unwrap();
    let mut user = User::new("");
    user.sandbox.set_env("AWS_EC2_METADATA_SERVICE_ENDPOINT", agent.url());
    assert_eq!(user.account(json!({})).await.unwrap_err().cause, "no AWS credentials were found");
    user.sandbox.remove_env("AWS_EC2_METADATA_DISABLED");
    assert_eq!(user.key(json!({})).await, "INSTANCE");
    user.sandbox.set_env("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("{}/task", agent.url()));
    user.sandbox.set_env("AWS_CONTAINER_AUTHORIZATION_TOKEN", "pod");
    assert_eq!(user.key(json!({})).await, "CONTAINER");
}

#[tokio::test]
async fn an_identity_is_asked_about_once() {
    let user = User::new("");
    let settings = |team| {
        let block = json!({"access_key": "A", "secret_key": "hunter2", "default_tags": [{"tags": {"team": team}}]});
        AwsSettings::from_block(&block, user.sandbox.environment())
    };
    let (aws, one, two) = (Aws::new(), settings("one"), settings("two"));
    let accounts = tokio::join!(aws.account(&one), aws.account(&two));
    assert_eq!(accounts, (Ok(ACCOUNT.to_owned()), Ok(ACCOUNT.to_owned())));
    assert_eq!(user.proxy.calls().len(), 1);
    assert!(!format!("{one:?}").contains("hunter2"));
}

#[tokio::test]
async fn faults_name_their_cause() {
    let user = User::new("[profile loop]\nrole_arn = r\nsource_profile = loop");
    user.proxy.inject(|call| call.action == "AssumeRole", Fault::Deny);
    user.proxy.inject(|_| true, Fault::RefuseCredentials);
    for (block, code, words) in [
        (json!({"profile": "absent"}), GapCode::CredentialsRefused, "`absent` does not exist"),
        (json!({"profile": "loop"}), GapCode::CredentialsRefused, "cycle"),
        (
            json!({"access_key": "A\n", "secret_key": "s"}),
            GapCode::CredentialsRefused,
            "cannot sign",
        ),
        (
            json!({"access_key": "A", "secret_key": "s"}),
            GapCode::CredentialsRefused,
            "which AWS account",
        ),
        (
            json!({"access_key": "A", "secret_key": "s", "role_arn": "r"}),
            GapCode::AccessDenied,
            "assume the role r",
        ),
    ] {
        let problem = user.account(block).await.unwrap_err();
        assert_eq!(problem.code, code, "{problem}");
        assert!(problem.cause.contains(words), "{problem}");
    }
}
