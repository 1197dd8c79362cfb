//! Completion: scripts for the shells, and the answers to `kubectl aclctl <TAB>`.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use clap::{CommandFactory, ValueHint};
use clap_complete::env::{self, EnvCompleter};

use super::args::{Cli, Command, Shell};
use crate::access::Inquiry;
use crate::client::kube::{Filter, Metadata};
use crate::client::{Access, Connection, Credentials};
use crate::model::text::escape;
use crate::model::{Kind, Silent};

/// kubectl runs a program of this name with the words after `aclctl`.
const HELPER: &str = "kubectl_complete-aclctl";
/// The last line of a reply: whether the shell should offer files.
const FILES: &str = ":0\n";
const NO_FILES: &str = ":4\n";
/// The time limit for a cluster's answer. The shell hangs meanwhile.
const TIMEOUT: Duration = Duration::from_secs(3);

/// The scripts call this program again, with the shell's name in this variable.
const VARIABLE: &str = "ACLCTL_COMPLETE";
const PROGRAM: &str = "kubectl-aclctl";

pub fn script(shell: Shell) -> String {
    let shell: &dyn EnvCompleter = match shell {
        Shell::Bash => &env::Bash,
        Shell::Zsh => &env::Zsh,
        Shell::Fish => &env::Fish,
        Shell::Powershell => &env::Powershell,
    };
    let mut script = Vec::new();
    // A write to memory cannot fail.
    let _ = shell.write_registration(VARIABLE, PROGRAM, PROGRAM, PROGRAM, &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// Answers one of those scripts, and says whether one has asked.
pub fn answer_script(arguments: &[OsString]) -> bool {
    let folder = std::env::current_dir().ok();
    env::CompleteEnv::with_factory(Cli::command)
        .var(VARIABLE)
        .try_complete(arguments, folder.as_deref())
        .unwrap_or(true)
}

/// Decided by `argv[0]`, since `current_exe` would resolve the symbolic link.
pub fn is_helper(program: &OsString) -> bool {
    Path::new(program).file_stem().is_some_and(|name| name == HELPER)
}

/// The last word is the one to complete, and may be empty.
pub async fn reply(arguments: &[OsString]) -> String {
    let mut words: Vec<String> = arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let mut current = if words.len() > 1 { words.pop().unwrap_or_default() } else { String::new() };
    // kubectl's scripts match on the bare value.
    if let Some((flag, value)) = current.clone().split_once('=').filter(|_| current.starts_with('-')) {
        if flag == "--dry-run" {
            return listing(["client", "none", "server"].map(str::to_owned), value);
        }
        words.push(flag.to_owned());
        value.clone_into(&mut current);
    }
    let (flag, earlier) =
        words.split_last().map_or(("", &[][..]), |(flag, earlier)| (flag.as_str(), earlier));
    let kubeconfig = || connection(earlier)?.kubeconfig().ok();
    let names: Vec<String> = match flag {
        "-n" | "--namespace" => {
            tokio::time::timeout(TIMEOUT, namespaces(earlier)).await.ok().flatten().unwrap_or_default()
        }
        "--context" => {
            kubeconfig().into_iter().flat_map(|all| all.contexts).map(|named| named.name).collect()
        }
        "--cluster" => {
            kubeconfig().into_iter().flat_map(|all| all.clusters).map(|named| named.name).collect()
        }
        "--user" => kubeconfig().into_iter().flat_map(|all| all.auth_infos).map(|named| named.name).collect(),
        flag if takes_a_path(flag) => return FILES.to_owned(),
        _ if !current.starts_with('-') && wants_party(&words) => {
            tokio::time::timeout(TIMEOUT, parties(&words, &current)).await.ok().flatten().unwrap_or_default()
        }
        _ => return from_clap(words, current),
    };
    listing(names, &current)
}

fn listing(names: impl IntoIterator<Item = String>, start: &str) -> String {
    let lines = names.into_iter().filter(|name| name.starts_with(start)).map(|name| escape(&name) + "\n");
    lines.collect::<String>() + NO_FILES
}

fn from_clap(words: Vec<String>, current: String) -> String {
    let wants_flag = current.starts_with('-');
    let (index, words) = (words.len(), words.into_iter().chain([current]).map(OsString::from).collect());
    let candidates =
        clap_complete::engine::complete(&mut Cli::command(), words, index, None).unwrap_or_default();
    let lines = candidates.iter().filter_map(|candidate| {
        let value = candidate.get_value().to_str().filter(|value| wants_flag || !value.starts_with('-'))?;
        let help = candidate
            .get_help()
            .map(|help| format!("\t{}", help.to_string().lines().next().unwrap_or_default()));
        Some(format!("{value}{}\n", help.unwrap_or_default()))
    });
    lines.collect::<String>() + NO_FILES
}

fn takes_a_path(flag: &str) -> bool {
    let command = Cli::command();
    let mut all =
        command.get_arguments().chain(command.get_subcommands().flat_map(clap::Command::get_arguments));
    all.any(|known| {
        let names = [
            known.get_long().map(|name| format!("--{name}")),
            known.get_short().map(|name| format!("-{name}")),
        ];
        names.contains(&Some(flag.to_owned()))
            && matches!(known.get_value_hint(), ValueHint::AnyPath | ValueHint::FilePath)
    })
}

/// The connection flags typed so far, before or after the subcommand.
fn connection(words: &[String]) -> Option<Connection> {
    let read = |more: &[&str]| {
        Cli::read(words.iter().map(String::as_str).chain(more.iter().copied()).map(OsString::from)).ok()
    };
    [&[][..], &["doctor"], &["--image=image"]]
        .into_iter()
        .find_map(read)
        .map(|cli| cli.global.connection.to_connection())
}

/// The first argument of `tokens` or `why` is next.
fn wants_party(words: &[String]) -> bool {
    Cli::read(words.iter().map(OsString::from)).is_ok_and(|cli| match cli.command {
        Command::Tokens { accessor } => accessor.is_none(),
        Command::Why { words } => words.is_empty(),
        _ => false,
    })
}

/// Accessors; or after `pod/` or `sa/`, those objects.
async fn parties(words: &[String], start: &str) -> Option<Vec<String>> {
    let global = Cli::read(words.iter().map(OsString::from)).ok()?.global;
    let Some((word, _)) = start.split_once('/') else {
        let list = async |inquiry: Inquiry<'_>, _: &str| Ok(inquiry.accessors().map(str::to_owned).collect());
        return Some(Box::pin(super::questions::inquire(&global, list)).await.ok()?.0);
    };
    let kind = Kind::parse(word).filter(|kind| matches!(kind, Kind::Pod | Kind::ServiceAccount))?;
    let all =
        list_objects(global.connection.to_connection(), kind, &Filter::default().metadata_only()).await?;
    Some(
        all.into_iter()
            .filter_map(|one| Some(format!("{word}/{}/{}", one.metadata.namespace?, one.metadata.name?)))
            .collect(),
    )
}

async fn namespaces(words: &[String]) -> Option<Vec<String>> {
    let all = list_objects(connection(words)?, Kind::Namespace, &Filter::default()).await?;
    Some(all.into_iter().filter_map(|namespace| namespace.metadata.name).collect())
}

async fn list_objects(connection: Connection, kind: Kind, filter: &Filter) -> Option<Vec<Metadata>> {
    let fleet = connection.open(Credentials::default(), Access::Read, Arc::new(Silent)).await.ok()?;
    fleet.clusters.first()?.kube.list(kind, None, filter).await.ok()
}
