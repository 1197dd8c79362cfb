//! The lines of a record, put together into runs. These are also the fields of `history -o json`.

use jiff::Timestamp;
use serde::Serialize;

use super::line::{Event, Line};
use super::{ChangeOutcome, RecordedCluster, RunId};
use crate::model::{Change, ConsulOperation, ObjectRef, ObjectVersion, Problem, Status};

#[derive(Debug, Default)]
pub struct History {
    /// Oldest first.
    pub runs: Vec<RecordedRun>,
    /// The numbers of the lines that could not be read.
    pub damaged_lines: Vec<usize>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedRun {
    pub id: RunId,
    pub at: Timestamp,
    pub local_user: Option<String>,
    /// The version of this program that made the run.
    pub version: String,
    /// For an undo, the run that it takes back.
    pub undoes: Option<RunId>,
    pub clusters: Vec<RecordedCluster>,
    pub repairs: Vec<RecordedRepair>,
    /// One of its lines is lost, so it may have made a change that is not listed.
    #[serde(skip)]
    pub has_lost_line: bool,
    #[serde(skip)]
    lines: usize,
    /// How many lines of the record were damaged before its last line.
    #[serde(skip)]
    damaged_before: usize,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedRepair {
    #[serde(skip)]
    number: usize,
    pub code: String,
    pub context: String,
    pub subject: ObjectRef,
    pub status: Status,
    /// The undo that has taken it back.
    pub undone_by: Option<RunId>,
    pub changes: Vec<RecordedChange>,
    #[serde(skip)]
    is_final: bool,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RecordedChange {
    #[serde(skip)]
    step: usize,
    /// By the API server's clock.
    pub at: Timestamp,
    pub context: String,
    #[serde(flatten, serialize_with = "as_step")]
    pub change: Change,
    pub outcome: ChangeOutcome,
    /// Why `undo` leaves it; `None` if it can be taken back.
    pub why_final: Option<&'static str>,
    #[serde(skip)]
    pub version: Option<ObjectVersion>,
}

fn as_step<S: serde::Serializer>(change: &Change, serializer: S) -> Result<S::Ok, S::Error> {
    serde_json::json!({ "verb": change.verb(), "target": change.target(), "diff": change.diff() })
        .serialize(serializer)
}

impl History {
    /// `None` stands for a line that is damaged.
    pub(super) fn add_line(&mut self, number: usize, line: Option<Line>) {
        let Some(line) = line else { return self.damaged_lines.push(number) };
        let (id, own_number, damaged) = (line.run.clone(), line.line, self.damaged_lines.len());
        let is_added = self.add(line).is_some();
        if let Some(run) = self.runs.iter_mut().rfind(|run| run.id == id) {
            let follows_a_gap =
                own_number.map_or(run.lines > 0 && damaged > run.damaged_before, |own| own != run.lines);
            run.has_lost_line |= follows_a_gap || !is_added;
            (run.lines, run.damaged_before) = (run.lines + 1, damaged);
        }
        self.damaged_lines.extend((!is_added).then_some(number));
    }

    pub(super) fn settled(mut self) -> Self {
        self.runs.iter_mut().flat_map(|run| &mut run.repairs).for_each(RecordedRepair::settle);
        self
    }

    pub fn run(&self, id: &str) -> Result<&RecordedRun, Problem> {
        let found = self.runs.iter().find(|run| run.id.as_str() == id);
        found.ok_or_else(|| {
            Problem::new("the record has no run with that ID", "`kubectl aclctl history` lists them")
        })
    }

    /// A later run that has changed the same subject in the same cluster, and has not been undone.
    pub fn successor_of(&self, run: &RecordedRun, repair: &RecordedRepair) -> Option<&RunId> {
        let is_same_cluster = |one: &RecordedCluster| run.clusters.iter().any(|own| own.is_same(one));
        let builds_on_it = |other: &RecordedRepair| {
            other.subject == repair.subject && other.code == repair.code && other.undone_by.is_none()
        };
        let mut later = self.runs.iter().rev().take_while(|other| other.id != run.id);
        let successor = later.find(|other| {
            other.undoes.is_none()
                && other.clusters.iter().any(is_same_cluster)
                && other.repairs.iter().any(builds_on_it)
        });
        successor.map(|other| &other.id)
    }

    /// The changes that the undos of this run have sent.
    pub fn undoing<'a>(&'a self, run: &'a RunId) -> impl Iterator<Item = &'a RecordedChange> {
        let undos = self.runs.iter().filter(move |other| other.undoes.as_ref() == Some(run));
        undos.flat_map(|undo| &undo.repairs).flat_map(|repair| &repair.changes)
    }

    /// `None` for a line that belongs to nothing before it.
    fn add(&mut self, Line { run: id, event, .. }: Line) -> Option<()> {
        if let Event::Run { at, local_user, version, undoes } = event {
            let (clusters, repairs, has_lost_line, lines, damaged_before) = Default::default();
            self.runs.push(RecordedRun {
                id,
                at,
                local_user,
                version,
                undoes,
                clusters,
                repairs,
                has_lost_line,
                lines,
                damaged_before,
            });
            return Some(());
        }
        let run = self.runs.iter_mut().rfind(|run| run.id == id)?;
        match event {
            Event::Run { .. } => {}
            Event::Cluster(cluster) => run.clusters.push(cluster),
            Event::Repair { repair: number, code, context, subject } => run.repairs.push(RecordedRepair {
                number,
                code,
                context,
                subject,
                status: Status::Interrupted,
                undone_by: None,
                changes: Vec::new(),
                is_final: false,
            }),
            Event::Change { repair, step, at, context, change } => {
                let (outcome, why_final) = (ChangeOutcome::Unknown, change.why_final());
                run.repair(repair)?.changes.push(RecordedChange {
                    step,
                    at,
                    context,
                    change,
                    outcome,
                    why_final,
                    version: None,
                });
            }
            Event::Outcome { repair, step, outcome } => run.repair(repair)?.change(step)?.outcome = outcome,
            Event::Version { repair, step, version } => {
                run.repair(repair)?.change(step)?.version = Some(version);
            }
            Event::Final { repair } => run.repair(repair)?.is_final = true,
            Event::Status { repair, status } => {
                let undoes = run.undoes.clone().filter(|_| status == Status::Undone);
                let repair = run.repair(repair)?;
                repair.status = status;
                let undo = repair.clone();
                let cluster = run.cluster(&undo.context).cloned();
                let undone = undoes.and_then(|undone| self.runs.iter_mut().rfind(|run| run.id == undone));
                if let Some(original) = undone.and_then(|run| run.taken_back_by(&undo, cluster.as_ref())) {
                    original.undone_by = Some(id);
                }
            }
        }
        Some(())
    }
}

impl RecordedRun {
    fn repair(&mut self, number: usize) -> Option<&mut RecordedRepair> {
        self.repairs.iter_mut().rfind(|repair| repair.number == number)
    }

    fn cluster(&self, context: &str) -> Option<&RecordedCluster> {
        self.clusters.iter().find(|one| one.context == context)
    }

    /// An undo may reach `cluster` by another context. Of a fault's several repairs, it takes the last back first.
    fn taken_back_by(
        &mut self,
        undo: &RecordedRepair,
        cluster: Option<&RecordedCluster>,
    ) -> Option<&mut RecordedRepair> {
        let is_there = |context: &str| match self.cluster(context).zip(cluster) {
            Some((own, other)) => own.is_same(other),
            None => context == undo.context,
        };
        let has_same_target = |one: &RecordedRepair| {
            one.changes
                .iter()
                .any(|own| undo.changes.iter().any(|back| back.change.target() == own.change.target()))
        };
        let candidates = self.repairs.iter().filter(|one| {
            one.undone_by.is_none()
                && (&one.code, &one.subject) == (&undo.code, &undo.subject)
                && is_there(&one.context)
        });
        let number = candidates.max_by_key(|one| has_same_target(one))?.number;
        self.repair(number)
    }
}

impl RecordedRepair {
    fn change(&mut self, step: usize) -> Option<&mut RecordedChange> {
        self.changes.iter_mut().rfind(|change| change.step == step)
    }

    fn settle(&mut self) {
        self.changes.retain(|change| change.outcome != ChangeOutcome::NotMade);
        // The Secret that follows a bootstrap has the only copy of its token.
        let is_bootstrap = |one: &RecordedChange| {
            matches!(one.change, Change::Consul { operation: ConsulOperation::Bootstrap { .. }, .. })
        };
        if self.is_final || self.changes.iter().any(is_bootstrap) {
            for change in &mut self.changes {
                change.why_final.get_or_insert("it belongs with a step that is final");
            }
        }
    }
}
