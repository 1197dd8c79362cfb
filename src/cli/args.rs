//! Commands and flags. Their names are the public interface.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::credentials;
use crate::audit::{Code, Filter, Observe, Request, Selection, Severity, SubjectFilter, registry};
use crate::client::kubeconfig::{self, Connection};
use crate::client::{Access, Fleet, Problem};

const EXIT_CODES: &str = "Exit codes:
  0  all was checked, and nothing is at or above --fail-on
  1  there are findings at or above --fail-on
  2  bad usage or an unreadable input; or repairs to confirm and no terminal
  3  something could not be checked; or a repair failed or was not verified";

/// Finds what bootstrap jobs and operators left undone, finishes it, and proves that it worked.
#[derive(Parser)]
#[command(name = "kubectl-aclctl", bin_name = "kubectl aclctl", version, after_help = EXIT_CODES, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Subcommand)]
pub enum Command {
    /// Audit the cluster; writes nothing
    #[command(after_help = EXIT_CODES)]
    Doctor(DoctorArgs),
    /// Show each repair, ask, apply it, and verify it
    #[command(after_help = EXIT_CODES)]
    Repair(RepairArgs),
    /// Print what doctor would judge, as JSON, with no secret in it
    Snapshot,
    /// Say what a finding means and how it is repaired, or list all codes
    Explain {
        #[arg(value_parser = registry::find)]
        code: Option<&'static Code>,
    },
}

#[derive(Args)]
pub struct DoctorArgs {
    /// Audit a built-in snapshot of a broken cluster; needs no cluster
    #[arg(long, conflicts_with = "from")]
    pub demo: bool,
    /// Audit a saved snapshot (- is stdin); needs no cluster
    #[arg(long, value_name = "FILE")]
    pub from: Option<PathBuf>,
    /// Say what applying these manifests would break (a file, a folder, or - for stdin); repeatable
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["demo", "from"])]
    pub filename: Vec<PathBuf>,
    /// Compare -f with these earlier manifests instead of the cluster; repeatable
    #[arg(long, value_name = "FILE", requires = "filename")]
    pub base: Vec<PathBuf>,
    /// Accepted as by kubectl; folders are always read in full
    #[arg(short = 'R', long, hide = true, requires = "filename")]
    pub recursive: bool,
}

#[derive(Args)]
pub struct RepairArgs {
    /// Apply the safe repairs without asking; needs -n, -A, --only or --subject
    #[arg(short, long)]
    pub yes: bool,
    /// Agree to the opt-in repair of this code
    #[arg(long, value_name = "CODE", value_parser = registry::find, value_delimiter = ',')]
    pub allow: Vec<&'static Code>,
    /// A peering token from the team that owns the acceptor (- is stdin)
    #[arg(long, value_name = "FILE")]
    pub peering_token_file: Option<PathBuf>,
    /// Rehearse every step and write nothing; client and server do the same
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "none", default_missing_value = "server", hide_default_value = true)]
    pub dry_run: DryRun,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum DryRun {
    None,
    Client,
    Server,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// kubectl passes a plugin's flags through wherever they stand, so all of these are global.
#[derive(Args)]
#[expect(clippy::doc_markdown, reason = "these comments are the help text")]
pub struct Global {
    /// Only this namespace [default: all]
    #[arg(short, long, global = true, help_heading = "Scope", value_parser = namespace)]
    pub namespace: Option<String>,
    /// Every namespace; overrides -n
    #[arg(short = 'A', long, global = true, help_heading = "Scope")]
    pub all_namespaces: bool,
    /// Only this object; a StatefulSet stands for its pods and its Consul installation
    #[arg(long, global = true, help_heading = "Scope", value_name = "KIND/NAME")]
    pub subject: Option<SubjectFilter>,
    /// Only this area or code; repeatable
    #[arg(long, global = true, help_heading = "Scope", value_name = "AREA|CODE", value_delimiter = ',')]
    pub only: Vec<Filter>,
    /// Leave out this area or code; repeatable
    #[arg(long, global = true, help_heading = "Scope", value_name = "AREA|CODE", value_delimiter = ',')]
    pub skip: Vec<Filter>,

    /// How long to watch what a first look leaves undecided; 0 is not at all [default: as needed]
    #[arg(long, global = true, help_heading = "Evidence", value_name = "DURATION", value_parser = duration)]
    pub observe: Option<Duration>,

    /// Wait for Consul to accept a write from each server, instead of trusting a quiet log
    #[arg(long, global = true, help_heading = "Evidence")]
    pub prove: bool,

    /// A Consul token (- is stdin); repeatable [default: $CONSUL_HTTP_TOKEN_FILE, $CONSUL_HTTP_TOKEN, the bootstrap Secret]
    #[arg(long, global = true, help_heading = "Connection", value_name = "[CONTEXT/NAMESPACE=]FILE")]
    pub consul_token_file: Vec<String>,
    /// Consul's CA; repeatable [default: $CONSUL_CACERT, $CONSUL_CAPATH, the servers' CA Secret]
    #[arg(long, global = true, help_heading = "Connection", value_name = "[CONTEXT/NAMESPACE=]FILE")]
    pub consul_ca_file: Vec<String>,
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config]
    #[arg(long, global = true, help_heading = "Connection", value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context; repeat it to audit several at once, and pair their peerings
    #[arg(long, global = true, help_heading = "Connection", value_name = "NAME")]
    pub context: Vec<String>,
    /// Every context of the kubeconfig; not for repair
    #[arg(long, global = true, help_heading = "Connection", conflicts_with = "context")]
    pub all_contexts: bool,
    /// How long to wait for one request; 0 is for ever
    #[arg(long, global = true, help_heading = "Connection", value_name = "DURATION")]
    #[arg(default_value = "10s", value_parser = duration)]
    pub request_timeout: Duration,

    /// The form of the report
    #[arg(
        short,
        long,
        global = true,
        help_heading = "Output",
        value_name = "FORMAT",
        default_value = "text"
    )]
    pub output: Format,
    /// Exit with 1 for findings of this severity or above
    #[arg(long, global = true, help_heading = "Output", value_name = "SEVERITY", default_value = "error")]
    pub fail_on: Severity,
    /// Log each request on stderr, without headers or bodies
    #[arg(
        short = 'v',
        long = "v",
        alias = "verbose",
        global = true,
        help_heading = "Output",
        value_name = "LEVEL"
    )]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    pub verbosity: Option<u32>,
}

impl Cli {
    pub fn read(arguments: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let arguments = join_verbosity(arguments);
        let mut cli = Self::try_parse_from(&arguments)?;
        // clap lets a global flag after the subcommand replace the same flag before it, but lists must add up.
        if let Some(before) = before_subcommand(&arguments) {
            cli.global.add_lists(before);
        }
        Ok(cli)
    }
}

/// The global flags that stand before the subcommand.
fn before_subcommand(arguments: &[OsString]) -> Option<Global> {
    let command = Global::augment_args(clap::Command::new("").allow_external_subcommands(true));
    clap::FromArgMatches::from_arg_matches(&command.try_get_matches_from(arguments).ok()?).ok()
}

/// Turns kubectl's `-v 6` and `-v6` into `-v=6`, so that a bare `-v` does not swallow the subcommand.
fn join_verbosity(arguments: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let is_level = |text: &str| text.parse::<u32>().is_ok();
    let mut arguments = arguments.into_iter().peekable();
    let mut joined = Vec::new();
    while let Some(argument) = arguments.next() {
        let level = match argument.to_str() {
            Some("-v" | "--v") => arguments.next_if(|next| next.to_str().is_some_and(is_level)),
            Some(text) => text.strip_prefix("-v").filter(|level| is_level(level)).map(OsString::from),
            None => None,
        };
        joined.push(level.map_or(argument, |level| format!("-v={}", level.display()).into()));
    }
    joined
}

impl Global {
    pub fn selection(&self) -> Selection {
        Selection {
            only: self.only.clone(),
            skip: self.skip.clone(),
            namespace: self.namespace.clone().filter(|_| !self.all_namespaces),
            subject: self.subject.clone(),
        }
    }

    pub fn request(&self) -> Request {
        let observe = Observe { limit: self.observe, prove: self.prove };
        Request { selection: self.selection(), all_namespaces: self.all_namespaces, observe }
    }

    pub fn states_scope(&self) -> bool {
        self.namespace.is_some() || self.all_namespaces || !self.only.is_empty() || self.subject.is_some()
    }

    pub async fn connect(&self, access: Access, peering_token: Option<&Path>) -> Result<Fleet, Problem> {
        let mut credentials = credentials::read(&self.consul_token_file, &self.consul_ca_file)?;
        credentials.peering_token = peering_token.map(credentials::peering_token).transpose()?;
        let connection = Connection {
            kubeconfig: self.kubeconfig.as_deref().filter(|path| !path.as_os_str().is_empty()),
            contexts: &self.context,
            all_contexts: self.all_contexts,
            timeout: Some(self.request_timeout).filter(|timeout| !timeout.is_zero()),
            credentials,
        };
        kubeconfig::connect(connection, access).await
    }

    fn add_lists(&mut self, other: Self) {
        fn add<T: PartialEq>(list: &mut Vec<T>, mut more: Vec<T>) {
            more.retain(|item| !list.contains(item));
            list.extend(more);
        }
        add(&mut self.context, other.context);
        add(&mut self.only, other.only);
        add(&mut self.skip, other.skip);
        add(&mut self.consul_token_file, other.consul_token_file);
        add(&mut self.consul_ca_file, other.consul_ca_file);
    }
}

/// As kubectl reads it: a bare number is seconds.
fn duration(text: &str) -> Result<Duration, String> {
    let friendly = || text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
    let seconds = text.parse::<u32>().ok().map(|seconds| Duration::from_secs(seconds.into()));
    seconds.or_else(friendly).ok_or_else(|| "expected a duration, such as 45s or 1m30s".to_owned())
}

fn namespace(text: &str) -> Result<String, String> {
    let is_label =
        !text.is_empty() && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    is_label
        .then(|| text.to_owned())
        .ok_or_else(|| "expected lower-case letters, digits and dashes".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn global(line: &str) -> Global {
        Cli::read(format!("aclctl {line}").split(' ').map(OsString::from)).unwrap().global
    }

    #[test]
    fn the_level_of_v_is_optional_and_spelt_as_for_kubectl() {
        for line in ["doctor -v 6", "doctor -v6", "-v=6 doctor", "--v 6 doctor", "doctor --v=6"] {
            assert_eq!(global(line).verbosity, Some(6), "{line}");
        }
        assert_eq!(global("-v doctor").verbosity, Some(1));
    }

    #[test]
    fn lists_before_and_after_the_subcommand_add_up() {
        assert_eq!(global("--skip acl/no-leader repair --yes --skip acl/server-token-weak").skip.len(), 2);
        assert_eq!(global("--skip acl/no-leader doctor").skip.len(), 1);
    }

    #[test]
    fn durations_are_read_as_by_kubectl() {
        let millis = |text| duration(text).map(|duration| duration.as_millis()).ok();
        assert_eq!(
            ["0", "45", "1m30s", "500ms", "1.5s"].map(millis),
            [0, 45_000, 90_000, 500, 1_500].map(Some)
        );
        assert_eq!(["-5s", "soon", ""].map(millis), [None; 3]);
    }
}
