//! `history`, and where the record is.

use std::path::PathBuf;

use etcetera::BaseStrategy;

use super::args::{HistoryArgs, RecordArgs};
use super::exit::Exit;
use super::global::Global;
use super::{input, output, term};
use crate::model::Problem;
use crate::model::text::some_of;
use crate::record::{History, RecordedRun};
use crate::render;

pub fn history(global: &Global, args: &HistoryArgs) -> Result<Exit, Problem> {
    let history = args.record.read()?;
    if let Some(id) = &args.id {
        let run = history.run(id)?;
        let page = |style| render::recorded_run(run, style);
        return output::data(global.output, &render::history_json(&[run]), page, Exit::Clean);
    }
    let (selection, contexts) = (global.request()?.selection, &global.connection.context);
    let is_chosen = |run: &&RecordedRun| {
        let is_wanted = |code: &str| {
            crate::areas::ALL.code(code).map_or(selection.only.is_empty(), |code| selection.wants(code))
        };
        (contexts.is_empty() || run.clusters.iter().any(|cluster| contexts.contains(&cluster.context)))
            && run.repairs.iter().any(|repair| selection.covers(&repair.subject) && is_wanted(&repair.code))
    };
    let runs: Vec<&RecordedRun> = history.runs.iter().filter(is_chosen).collect();
    let page = |style| render::history(&runs, style);
    output::data(global.output, &render::history_json(&runs), page, Exit::Clean)
}

impl RecordArgs {
    /// `None` if the user has no home.
    pub fn path(&self) -> Option<PathBuf> {
        self.record.clone().or_else(|| {
            let folders = etcetera::choose_base_strategy().ok()?;
            let state = folders.state_dir().unwrap_or_else(|| folders.data_dir());
            Some(state.join("kubectl-aclctl").join("record.jsonl"))
        })
    }

    /// Before the first repair there is no file, which is an error only if the user has named one.
    pub fn read(&self) -> Result<History, Problem> {
        let Some(path) =
            self.path().filter(|path| self.record.is_some() || !matches!(path.try_exists(), Ok(false)))
        else {
            return Ok(History::default());
        };
        let name = input::name_of(&path);
        let history = History::read(&name, input::open(&path)?)?;
        if !history.damaged_lines.is_empty() {
            let lines = some_of(history.damaged_lines.iter().map(ToString::to_string));
            term::say(&format!("warning: these lines of {name} are damaged, and were left out: {lines}"));
        }
        Ok(history)
    }
}
