//! Exec credential plugins. kube's own support runs a plugin three times, gives it stdin without a terminal, drops
//! its install hint, and does not run it again after a 401.

use std::io::{ErrorKind, IsTerminal};
use std::process::Stdio;
use std::time::{Duration, Instant};

use base64::Engine;
use http::HeaderValue;
use jiff::Timestamp;
use kube::config::{AuthInfo, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;
use tokio::sync::Mutex;

use super::normalise::drop_unset;
use super::user::bearer;
use crate::documents;
use crate::model::Problem;

/// The least time between two runs, so that requests rejected together share one new token.
const MIN_RUN_INTERVAL: Duration = Duration::from_secs(10);

/// A login may take as long as this many requests.
const LOGIN_TIMEOUT_FACTOR: u32 = 6;

/// One plugin at a time may have the terminal.
static TERMINAL: Mutex<()> = Mutex::const_new(());

pub struct Plugin {
    exec: ExecConfig,
    cluster: ExecAuthCluster,
    /// The time limit for a run that is not interactive.
    limit: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    credential: Credential,
    renewed: Option<Instant>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Credential {
    token: Option<SecretString>,
    client_certificate_data: Option<String>,
    client_key_data: Option<SecretString>,
    expiration_timestamp: Option<String>,
}

impl Credential {
    fn parse(stdout: &[u8]) -> Result<Self, Problem> {
        let mut reply = documents::first_document(&String::from_utf8_lossy(stdout)).unwrap_or_default();
        reply.as_object_mut().into_iter().for_each(drop_unset);
        let credential =
            reply.get("status").and_then(|status| Self::deserialize(status).ok()).unwrap_or_default();
        match (&credential.token, &credential.client_certificate_data, &credential.client_key_data) {
            (None, None, None) => Err(failure("gave no token or certificate")),
            (_, Some(_), None) | (_, None, Some(_)) => {
                Err(failure("gave only one of a certificate and its key"))
            }
            (Some(token), ..) if bearer(token.expose_secret()).is_none() => {
                Err(failure("gave a token that is not one line of ASCII"))
            }
            _ => Ok(credential),
        }
    }

    /// Plugins write "never" as Go's zero time, or as the end of the year 9999, which `Timestamp` cannot parse.
    fn has_expired(&self) -> bool {
        let end = self.expiration_timestamp.as_ref().and_then(|time| time.parse::<Timestamp>().ok());
        end.is_some_and(|end| (Timestamp::UNIX_EPOCH..=Timestamp::now()).contains(&end))
    }
}

impl Plugin {
    pub(super) fn new(exec: ExecConfig, cluster: ExecAuthCluster, request_timeout: Duration) -> Self {
        let limit = if request_timeout.is_zero() {
            Duration::MAX
        } else {
            request_timeout.saturating_mul(LOGIN_TIMEOUT_FACTOR)
        };
        Self { exec, cluster, limit, state: Mutex::default() }
    }

    /// The first run. A certificate goes to `user`, and lasts for the life of the client.
    pub(super) async fn log_in(&self, user: &mut AuthInfo) -> Result<(), Problem> {
        let credential = self.run().await?;
        let encoded = |pem: &str| base64::engine::general_purpose::STANDARD.encode(pem);
        user.client_certificate_data = credential.client_certificate_data.as_deref().map(encoded);
        user.client_key_data =
            credential.client_key_data.as_ref().map(|key| encoded(key.expose_secret()).into());
        self.state.lock().await.credential = credential;
        Ok(())
    }

    /// The `Authorization` header, from a new run if the token has expired or was just rejected.
    pub async fn header(&self, was_rejected: bool) -> Result<Option<HeaderValue>, Problem> {
        let mut state = self.state.lock().await;
        let may_run = state.credential.token.is_some()
            && state.renewed.is_none_or(|last| last.elapsed() > MIN_RUN_INTERVAL);
        if may_run && (state.credential.has_expired() || was_rejected) {
            state.renewed = Some(Instant::now());
            state.credential = self.run().await?;
        }
        Ok(state.credential.token.as_ref().and_then(|token| bearer(token.expose_secret())))
    }

    async fn run(&self) -> Result<Credential, Problem> {
        let is_interactive = match (&self.exec.interactive_mode, std::io::stdin().is_terminal()) {
            (Some(ExecInteractiveMode::Always), false) => {
                return Err(failure("needs a terminal, and stdin is none"));
            }
            (mode, has_terminal) => has_terminal && *mode != Some(ExecInteractiveMode::Never),
        };
        let _turn = if is_interactive { Some(TERMINAL.lock().await) } else { None };
        let limit = if is_interactive { Duration::MAX } else { self.limit };
        let run = async { self.command(is_interactive).spawn()?.wait_with_output().await };
        let output = tokio::time::timeout(limit, run).await;
        let output =
            output.map_err(|_| failure(&format!("did not end in {}", crate::model::text::span(limit))))?;
        let output = output.map_err(|error| {
            let name = self.exec.command.as_deref().unwrap_or_default();
            let problem = failure(&format!("{name} did not start: {error}"));
            let hint = self.exec.install_hint.as_ref().filter(|_| error.kind() == ErrorKind::NotFound);
            Problem {
                hint: hint.map_or(problem.hint, |hint| hint.split_whitespace().collect::<Vec<_>>().join(" ")),
                ..problem
            }
        })?;
        if !output.status.success() {
            return Err(failure(&format!("failed ({})", output.status)));
        }
        Credential::parse(&output.stdout)
    }

    fn command(&self, is_interactive: bool) -> Command {
        let mut spec = serde_json::Map::from_iter([("interactive".to_owned(), json!(is_interactive))]);
        spec.extend(self.exec.provide_cluster_info.then(|| ("cluster".to_owned(), json!(self.cluster))));
        let info = json!({ "apiVersion": self.exec.api_version, "kind": "ExecCredential", "spec": spec });
        let variables =
            self.exec.env.iter().flatten().filter_map(|pair| Some((pair.get("name")?, pair.get("value")?)));
        let mut command = Command::new(self.exec.command.as_deref().unwrap_or_default());
        command
            .args(self.exec.args.iter().flatten())
            .envs(variables)
            .env("KUBERNETES_EXEC_INFO", info.to_string());
        command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() });
        command.stdout(Stdio::piped()).stderr(Stdio::inherit()).kill_on_drop(true);
        command
    }
}

fn failure(what: &str) -> Problem {
    Problem::no_credentials(format!("the credential plugin {what}"))
}
