//! The command line.

mod args;
mod credentials;
mod doctor;
mod exit;
mod input;
mod next;
mod output;
mod repair;

use std::ffi::OsString;
use std::process::ExitCode;

use args::{Cli, Command};
use exit::Exit;

use crate::client::Problem;
use crate::report;
use crate::term;

/// Runs `kubectl aclctl` with these arguments, of which the first is the program's name.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let cli = match Cli::read(arguments) {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            return if error.use_stderr() { Exit::Usage } else { Exit::Clean }.into();
        }
    };
    term::set_verbose(cli.global.verbosity.is_some_and(|level| level > 0));
    let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime,
        Err(error) => {
            term::say(&format!("error: cannot start: {error}"));
            return Exit::Incomplete.into();
        }
    };
    let outcome = runtime.block_on(dispatch(&cli));
    // A name lookup that hangs must not keep the process alive.
    runtime.shutdown_background();
    outcome
        .unwrap_or_else(|problem| {
            term::say(&format!("error: {problem}"));
            Exit::Usage
        })
        .into()
}

/// An error is bad usage or an unreadable input. What goes wrong in a cluster is part of the report.
async fn dispatch(cli: &Cli) -> Result<Exit, Problem> {
    match &cli.command {
        Command::Doctor(args) => doctor::doctor(&cli.global, args).await,
        Command::Repair(args) => repair::repair(&cli.global, args).await,
        Command::Snapshot => doctor::snapshot(&cli.global).await,
        Command::Explain { code } => {
            let style = output::style();
            let page = code.map_or_else(|| report::list_codes(style), |code| report::explain(code, style));
            Ok(output::text(&page, Exit::Clean))
        }
    }
}
