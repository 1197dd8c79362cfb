//! The command line.

mod args;
mod completion;
mod connection;
mod credentials;
mod doctor;
mod exit;
mod explain;
mod global;
mod history;
mod input;
mod installation;
mod manifest;
mod manifest_reader;
mod next;
mod output;
mod questions;
mod repair;
mod rotate;
mod term;
mod undo;
mod values;
mod wait;

use std::ffi::OsString;
use std::process::ExitCode;

use serde_json::json;

use crate::model::Problem;
use args::{Cli, Command};
use exit::Exit;

const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));

/// Runs `kubectl aclctl` with these arguments, of which the first is the program's name.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime,
        Err(error) => {
            term::say(&format!("error: cannot start: {error}"));
            return Exit::Incomplete.into();
        }
    };
    let exit = runtime.block_on(start(arguments.into_iter().collect()));
    // A name lookup that hangs must not keep the process alive.
    runtime.shutdown_background();
    exit.into()
}

async fn start(arguments: Vec<OsString>) -> Exit {
    if arguments.first().is_some_and(completion::is_helper) {
        return output::text(&completion::reply(&arguments).await, Exit::Clean);
    }
    if completion::answer_script(&arguments) {
        return Exit::Clean;
    }
    let cli = match Cli::read(arguments) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { Exit::Usage } else { Exit::Clean };
        }
    };
    if cli.global.verbosity.is_some_and(|level| level > 0) {
        term::trace::enable();
    }
    dispatch(&cli).await.unwrap_or_else(|problem| {
        term::say(&format!("error: {problem}"));
        Exit::Usage
    })
}

/// An error is bad usage or an unreadable input. What goes wrong in a cluster is part of the report.
async fn dispatch(Cli { command, global }: &Cli) -> Result<Exit, Problem> {
    match command {
        Command::Doctor(args) => doctor::doctor(global, args).await,
        Command::Repair(args) => repair::repair(global, args).await,
        Command::Snapshot { quotes } => doctor::snapshot(global, *quotes).await,
        Command::History(args) => history::history(global, args),
        Command::Undo(args) => undo::undo(global, args).await,
        Command::Tokens { accessor } => questions::tokens(global, accessor.as_deref()).await,
        Command::Why { words } => questions::why(global, words).await,
        Command::WhoCan { permission, name } => questions::who_can(global, permission, name.as_deref()).await,
        Command::Rotate(args) => Box::pin(rotate::rotate(global, args)).await,
        Command::Explain { words } => explain::explain(global, &words.join(" ")),
        Command::Manifest(which) => manifest::manifest(global, which),
        Command::Completion { shell } => Ok(output::text(&completion::script(*shell), Exit::Clean)),
        Command::Version { .. } => {
            let page = |_| format!("kubectl aclctl {VERSION}\n");
            output::data(global.output, &json!({ "version": VERSION }), page, Exit::Clean)
        }
    }
}
