//! Doubles of the clusters and of the terminal.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::ensure;
use serde_json::json;

use crate::audit::{Code, Finding, Findings, Remedy, Report, Selection, Severity, report_of};
use crate::client::{Cluster, Fleet};
use crate::model::{Change, Kind, ObjectRef, Problem, Progress, Silent, Waiting};
use crate::repair::{Backend, Consent, Ledger, RepairEntry, Ui, repair};
use crate::writes::{Repair, Run};

const CONTEXT: &str = "prod";
pub const FAULT: Code = Code { name: "acl/fault", meaning: "", symptom: "", repair: "" };
pub const OTHER: Code = Code { name: "acl/other", ..FAULT };

pub fn object(name: &str) -> ObjectRef {
    Kind::Secret.named("a", name)
}

pub fn create(name: &str) -> Change {
    Change::create(&object(name), &json!({}))
}

pub fn delete(name: &str) -> Change {
    Change::delete(&object(name), None)
}

/// The clusters, as the changes that were made to them.
#[derive(Clone, Debug, Default)]
pub struct World {
    pub written: Rc<RefCell<Vec<Change>>>,
    /// Each write to this object fails, though its rehearsal goes through.
    pub broken: Option<ObjectRef>,
}

impl World {
    pub fn has(&self, name: &str) -> bool {
        self.written.borrow().iter().any(|change| *change.object() == object(name))
    }

    pub fn safe(&self, changes: &[Change]) -> Remedy {
        Remedy::safe("mend it", Writes(self.clone(), changes.to_vec()))
    }

    /// A finding that lasts until its subject is written to.
    pub fn fault(&self, code: &'static Code, name: &str, remedy: Remedy) -> Option<Finding> {
        (!self.has(name)).then(|| code.at(Severity::Error, object(name), "").repair(remedy))
    }

    pub fn safe_fault(&self, name: &str) -> Option<Finding> {
        self.fault(&FAULT, name, self.safe(&[create(name)]))
    }

    pub fn opt_in_fault(&self, name: &str) -> Option<Finding> {
        self.fault(&OTHER, name, self.safe(&[delete(name)]).costing("It deletes."))
    }
}

#[derive(Debug)]
struct Writes(World, Vec<Change>);

#[async_trait::async_trait(?Send)]
impl Repair for Writes {
    async fn apply(&self, run: &Run) -> anyhow::Result<()> {
        for change in &self.1 {
            // This stands in for a client, which is what knows of a rehearsal.
            let send = async {
                if !run.cluster().is_rehearsal() {
                    ensure!(self.0.broken.as_ref() != Some(change.object()), "the server failed");
                    self.0.written.borrow_mut().push(change.clone());
                }
                Ok(())
            };
            run.write(change.clone(), send).await?;
        }
        Ok(())
    }
}

type Checks<'a> = &'a dyn Fn(&World) -> Vec<Option<Finding>>;

struct Audits<'a>(&'a World, Checks<'a>);

#[async_trait::async_trait(?Send)]
impl Backend for Audits<'_> {
    async fn audit(&self, _: &Fleet) -> Result<Report, Problem> {
        let mut out = Findings::new(CONTEXT);
        out.begin("acl");
        self.1(self.0).into_iter().flatten().for_each(|finding| out.find(finding));
        Ok(report_of(crate::areas::ALL, out, &Selection::default()))
    }

    async fn leave_event(&self, _: &Cluster, _: &crate::repair::event::Notice<'_>) {}
}

/// The flags and the answers of one run.
#[derive(Default)]
pub struct User {
    pub dry_run: bool,
    pub yes: bool,
    pub allow: Vec<&'static Code>,
    /// `None`: there is no terminal.
    pub answers: Option<Mutex<VecDeque<&'static str>>>,
    /// The subjects that it ticks in the list; `None` is all of them.
    pub ticks: Option<&'static [&'static str]>,
    /// The subjects that the list had ticked already.
    pub preselected: Mutex<Vec<String>>,
    /// Each wait and each proposal, in order.
    pub seen: Mutex<Vec<String>>,
}

impl User {
    pub fn with_yes() -> Self {
        Self { yes: true, ..Self::default() }
    }

    pub fn answering(answers: &[&'static str]) -> Self {
        Self { answers: Some(Mutex::new(answers.iter().copied().collect())), ..Self::default() }
    }

    pub fn seen(&self) -> Vec<String> {
        self.seen.lock().unwrap().clone()
    }

    /// Runs the engine, which must ask for exactly the answers that there are.
    pub async fn repairs(&self, world: &World, checks: Checks<'_>) -> Ledger {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let fleet = Fleet::at(CONTEXT, listener.local_addr().unwrap());
        let consent =
            Consent { yes: self.yes, allow: &self.allow, selection: &Selection::default(), ui: self };
        let mut ledger = Ledger::new(self.dry_run, Report::empty(crate::areas::ALL));
        repair(&fleet, &Audits(world, checks), &consent, &mut ledger).await.unwrap();
        assert!(self.answers.iter().all(|left| left.lock().unwrap().is_empty()), "a question was not asked");
        ledger
    }
}

impl Progress for User {
    fn waiting(&self, what: &str, _: Duration) -> Box<dyn Waiting> {
        self.seen.lock().unwrap().push(what.to_owned());
        Box::new(Silent)
    }

    fn say(&self, _: &str) {}
}

#[async_trait::async_trait(?Send)]
impl Ui for User {
    fn can_ask(&self) -> bool {
        self.answers.is_some()
    }

    fn propose(&self, entry: &RepairEntry, _: &Ledger) {
        let effects = entry.effects.findings.iter().map(|effect| effect.subject.name.clone());
        let words = [entry.finding.subject.name.clone()]
            .into_iter()
            .chain(effects)
            .chain(entry.effects.costs.clone());
        self.seen.lock().unwrap().push(words.collect::<Vec<_>>().join(", "));
    }

    fn show_found_so_far(&self, _: &Report) {}

    async fn choose(&self, offers: &[(&Finding, bool)], _: &Ledger) -> Option<Vec<usize>> {
        let name = |place: usize| offers[place].0.subject.name.clone();
        self.preselected.lock().unwrap().extend((0..offers.len()).filter(|place| offers[*place].1).map(name));
        let is_ticked = |place: &usize| self.ticks.is_none_or(|ticks| ticks.contains(&name(*place).as_str()));
        Some((0..offers.len()).filter(is_ticked).collect())
    }

    async fn confirm(&self, question: &str) -> bool {
        self.ask(question).await == "y"
    }

    async fn ask(&self, _: &str) -> String {
        self.answers.as_ref().unwrap().lock().unwrap().pop_front().expect("one question too many").to_owned()
    }
}

/// Each repair as `subject status`, by subject.
pub fn statuses(ledger: &Ledger) -> Vec<String> {
    let line = |entry: &RepairEntry| format!("{} {}", entry.finding.subject.name, entry.status.name());
    let mut lines: Vec<String> = ledger.entries.iter().map(line).collect();
    lines.sort();
    lines
}
