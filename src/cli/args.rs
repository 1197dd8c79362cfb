//! Commands and their own flags. Their names are the public interface.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::global::Global;
use super::values;
use crate::audit::Code;
use crate::consul::Credential;
use crate::model::text::duration;
use crate::render::deploy;

const EXIT_CODES: &str = "Exit codes:
  0  all was checked, and nothing is at or above --fail-on
  1  there are findings at or above --fail-on
  2  bad usage or an unreadable input; or repairs to confirm and no terminal
  3  something could not be checked, or nothing was; or a repair failed or was not verified";

const UNDO_EXIT_CODES: &str = "Exit codes:
  0  each repair was taken back, as far as it can be
  1  a repair was left as it is
  2  bad usage, or another cluster; or something to confirm and no terminal
  3  something has changed since the repair; or a step failed or was not verified";

const ANSWER_EXIT_CODES: &str = "Exit codes:
  0  the question is answered, with yes or no
  2  bad usage, or no such token, pod or ServiceAccount
  3  something could not be read, or the answer is unknown";

const ROTATE_EXIT_CODES: &str = "Exit codes:
  0  the new one works and the old one is refused; dry run: every step would go through
  1  it must be done by hand, or you declined
  2  bad usage; or no terminal and no --yes
  3  it was refused, a step failed or was not verified; run it again to finish";

/// Finds why Consul or a stateful workload does not work, repairs it, and proves that it worked.
#[derive(Parser)]
#[command(name = "kubectl-aclctl", bin_name = "kubectl aclctl", version, after_help = EXIT_CODES, max_term_width = 100)]
// As for kubectl, the last of a repeated flag wins.
#[command(args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Subcommand)]
pub enum Command {
    /// Audit the cluster, a snapshot, or an apply that is yet to be made; writes nothing
    #[command(after_help = EXIT_CODES)]
    Doctor(DoctorArgs),
    /// Show each repair, ask, apply it, and verify it
    #[command(after_help = EXIT_CODES)]
    Repair(RepairArgs),
    /// List the runs of repair and undo that changed something, or show one; needs no cluster
    History(HistoryArgs),
    /// Take back a run of repair, which brings its faults back
    #[command(after_help = UNDO_EXIT_CODES)]
    Undo(UndoArgs),
    /// List Consul's tokens with their holders, or show one with its rules in force; writes nothing
    #[command(after_help = ANSWER_EXIT_CODES)]
    Tokens {
        /// A token's accessor, or the start of it
        accessor: Option<String>,
    },
    /// Say why Consul denies or allows a request, and which rule would allow it; writes nothing
    #[command(after_help = ANSWER_EXIT_CODES, override_usage = "kubectl aclctl why TEXT\n       kubectl aclctl why ACCESSOR|pod/NAME|sa/NAME PERMISSION [NAME]")]
    Why {
        /// An error line (- is stdin); or who, what and on which name, as in: 6a1253d2 key:write app/config
        #[arg(value_name = "TEXT", value_parser = values::permission_or_text(), hide_possible_values = true)]
        words: Vec<String>,
    },
    /// List the tokens that have a permission, and the ServiceAccounts that could get it; writes nothing
    #[command(after_help = ANSWER_EXIT_CODES)]
    WhoCan {
        /// As in key:write
        #[arg(value_parser = values::permission_or_text(), hide_possible_values = true)]
        permission: String,
        /// The key, service or node [default: any]
        name: Option<String>,
    },
    /// Replace a credential, and prove that the new one works and the old one is refused
    #[command(after_help = ROTATE_EXIT_CODES)]
    Rotate(RotateArgs),
    /// Print what doctor would judge, as JSON, with no secret in it
    Snapshot {
        /// Keep the lines that are quoted from logs and from Helm. Read them before you share it
        #[arg(long)]
        quotes: bool,
    },
    /// Say what a finding means and how it is repaired, find the codes for an error text, or list all codes
    Explain {
        #[arg(value_name = "CODE|TEXT", value_parser = values::code_or_text(), hide_possible_values = true)]
        words: Vec<String>,
    },
    /// Print the rights that an audit needs, or a schedule for it
    #[command(subcommand)]
    Manifest(ManifestCommand),
    /// Print a script that completes kubectl-aclctl in this shell
    #[command(
        after_help = "To complete `kubectl aclctl`, link this program onto PATH as kubectl_complete-aclctl."
    )]
    Completion { shell: Shell },
    /// Print the version
    Version {
        #[arg(long, hide = true)]
        client: bool,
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
    /// Audit again and again until the exit code would be 0 and every outcome is working, for at most this long; shows only what changes
    #[arg(long, value_name = "DURATION", value_parser = duration, conflicts_with_all = ["demo", "from", "filename"])]
    pub wait: Option<Duration>,
    /// List each check that passed
    #[arg(long)]
    pub show_passed: bool,
    // Accepted as by kubectl, and unused: folders are always read recursively.
    #[arg(short = 'R', long, hide = true, requires = "filename")]
    recursive: bool,
}

#[derive(Args)]
pub struct RepairArgs {
    /// Apply the safe repairs without asking; needs -n, -A, --only or --subject
    #[arg(short, long)]
    pub yes: bool,
    /// Agree to the opt-in repair of this code
    #[arg(long, value_name = "CODE", value_parser = values::code(), value_delimiter = ',', hide_possible_values = true)]
    pub allow: Vec<&'static Code>,
    #[command(flatten)]
    pub peering: PeeringArgs,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Args)]
pub struct UndoArgs {
    /// The run, as history lists it [default: this cluster's latest]
    pub id: Option<String>,
    /// Do not ask; it undoes only what --allow names
    #[arg(short, long)]
    pub yes: bool,
    /// With --yes, agree to undo the run's repairs of this code
    #[arg(long, value_name = "CODE", value_parser = values::code(), value_delimiter = ',', hide_possible_values = true)]
    pub allow: Vec<&'static Code>,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Args)]
pub struct RotateArgs {
    #[arg(value_name = "WHAT", value_parser = values::credential())]
    pub credential: Credential,
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Args)]
pub struct HistoryArgs {
    /// Show this run, with each change
    pub id: Option<String>,
    #[command(flatten)]
    pub record: RecordArgs,
}

#[derive(Args)]
pub struct RunArgs {
    /// Rehearse every step and write nothing; client and server do the same
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "none", default_missing_value = "server", hide_default_value = true)]
    dry_run: DryRun,
    #[command(flatten)]
    pub record: RecordArgs,
}

#[derive(Args)]
pub struct RecordArgs {
    /// The record of changes [default: kubectl-aclctl/record.jsonl in your state folder]
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
}

#[derive(Args)]
pub struct PeeringArgs {
    /// A peering token from the team that owns the acceptor (- is stdin)
    #[arg(long, value_name = "FILE")]
    pub peering_token_file: Option<PathBuf>,
    /// Where a new peering token has the dialer reach the acceptor, or none; repeatable [default: as in the last token]
    #[arg(long, value_name = "HOST:PORT", value_parser = values::external_address, value_delimiter = ',')]
    #[arg(conflicts_with = "peering_token_file")]
    pub peering_external_address: Vec<values::ExternalAddress>,
}

#[derive(Subcommand)]
pub enum ManifestCommand {
    /// A ClusterRole that suffices for doctor; a Role with -n. --only narrows it to an area's needs
    Rbac {
        /// Add what the safe repairs need, which is in effect cluster-admin
        #[arg(long)]
        repair: bool,
        /// The role's name [default: aclctl, or aclctl-repair with --repair]
        #[arg(long, value_parser = values::role_name)]
        name: Option<String>,
    },
    /// A Consul ACL policy that suffices for doctor
    ConsulPolicy {
        /// Add what the repairs of ACLs and peerings need
        #[arg(long)]
        repair: bool,
    },
    /// A scheduled doctor, bound to that role. It takes over the scope, --prove, --observe and --fail-on
    Cronjob {
        /// An image built from the Containerfile
        #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
        image: String,
        /// The name of the role to bind
        #[arg(long, value_name = "NAME", default_value = deploy::NAME, value_parser = values::role_name)]
        role: String,
        /// When to run, as for cron
        #[arg(long, value_name = "CRON", default_value = "17 * * * *")]
        schedule: String,
        /// A Secret beside the job, whose key `token` holds a Consul token for the audit
        #[arg(long, value_name = "NAME")]
        consul_token_secret: Option<String>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum DryRun {
    None,
    Client,
    Server,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
    Powershell,
}

impl RunArgs {
    pub fn is_dry(&self) -> bool {
        self.dry_run != DryRun::None
    }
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
    let command = Global::augment_args(
        clap::Command::new("").allow_external_subcommands(true).args_override_self(true),
    );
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
    fn repeated_flags_and_switches_are_read_as_by_kubectl() {
        assert_eq!(global("doctor -n a -n b").namespace(), Some("b"));
        assert_eq!(global("doctor -n a --all-namespaces=false").namespace(), Some("a"));
        assert_eq!(global("-A doctor -n a").namespace(), None);
    }
}
