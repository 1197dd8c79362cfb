//! `rotate`. The user's request becomes a finding with an opt-in remedy, and the engine does the rest.

use std::cell::Cell;
use std::rc::Rc;

use super::args::RotateArgs;
use super::exit::{Exit, interrupted, unless_interrupted};
use super::global::Global;
use super::repair::{connect, drive, exit_of_entries, explain_exit, ledger_for};
use super::{installation, output, questions, term};
use crate::areas::acl::{RotateBootstrapToken, RotateServerTokens};
use crate::areas::{self, ROTATION, ReplaceGossipKey};
use crate::audit::{Finding, Remedy, Report, Selection, Severity};
use crate::client::{Cluster, Fleet};
use crate::consul::{Copies, Credential, Installation};
use crate::model::Problem;
use crate::render;
use crate::repair::{Backend, Consent, Purpose, Status};
use crate::writes::{Repair, Run};

struct Rotation {
    finding: Finding,
    is_done: Rc<Cell<bool>>,
}

/// Notes that the real run has got to its end, after which the request is no finding any more.
#[derive(Debug)]
struct Tracked {
    action: Box<dyn Repair>,
    is_done: Rc<Cell<bool>>,
}

pub async fn rotate(global: &Global, args: &RotateArgs) -> Result<Exit, Problem> {
    output::require_data_format(global.output)?;
    let fleet = connect(global, &args.run, None).await?;
    let plan = async {
        let (cluster, installation) = installation::choose(global, &fleet, false).await?;
        Ok(Rotation::of(cluster, installation, args.credential).await?)
    };
    let rotation = match unless_interrupted(term::with_progress(&fleet, Box::pin(plan))).await {
        None => return Ok(interrupted()),
        Some(Err(unanswered)) => return questions::give_up(unanswered),
        Some(Ok(rotation)) => rotation,
    };
    // The user has named the act, so `--yes` is consent enough.
    let allow: &[_] = if args.yes || args.run.is_dry() { &[&ROTATION] } else { &[] };
    let consent = Consent { yes: args.yes, allow, selection: &Selection::default(), ui: &term::Terminal };
    let mut ledger = ledger_for(&args.run, Purpose::Rotate, None);
    let exit = if drive(&fleet, &rotation, &consent, &mut ledger).await? {
        let is_done =
            ledger.entries.iter().all(|entry| matches!(entry.status, Status::Repaired | Status::Rehearsed));
        exit_of_entries(&ledger).unwrap_or(if is_done { Exit::Clean } else { Exit::Findings })
    } else {
        Exit::Interrupted
    };
    let page = |style| render::repair_summary(&ledger, style);
    let exit = output::data(global.output, &render::repairs_json(&ledger), page, exit)?;
    explain_exit(exit, "pass --yes");
    Ok(exit)
}

impl Rotation {
    async fn of(
        cluster: &Cluster,
        installation: Installation,
        credential: Credential,
    ) -> Result<Self, Problem> {
        let (set, is_resumed) = (installation.stateful_set(), installation.rotations.contains(&credential));
        let (what, copies, action): (_, _, Box<dyn Repair>) = match credential {
            Credential::BootstrapToken => {
                let action = RotateBootstrapToken(installation);
                ("the bootstrap token", action.copies(cluster).await, Box::new(action))
            }
            Credential::ServerTokens => {
                let action = RotateServerTokens(installation);
                ("the token of each server", action.copies(cluster).await, Box::new(action))
            }
            Credential::GossipKey => {
                let action = ReplaceGossipKey::new(installation)
                    .map_err(|error| Problem::new(error.to_string(), "try another"))?;
                ("the gossip key", action.copies(cluster).await, Box::new(action))
            }
        };
        let Copies { places, gaps } = copies.unwrap_or_else(|error| Copies {
            gaps: vec![format!("Other holders were not looked for: {error:#}.")],
            ..Copies::default()
        });
        let none = (places.is_empty() && gaps.is_empty())
            .then(|| "No workload of this cluster has another copy of it.".to_owned());
        let holders = places.iter().map(|place| {
            format!("The old one is also in {place}. Whatever uses it stops working until it has a new one.")
        });
        let is_done = Rc::default();
        let remedy = Remedy::opt_in(
            "make a new one, put it in place, prove it, revoke the old one",
            Tracked { action, is_done: Rc::clone(&is_done) },
            "Holders elsewhere, such as people, pipelines and other clusters, are not seen.",
        );
        let message = if is_resumed {
            format!("An earlier run has begun to replace {what}. This finishes it.")
        } else {
            format!("This replaces {what}.")
        };
        let finding = ROTATION
            .at(Severity::Warning, set, message)
            .evidence(holders.chain(none).chain(gaps))
            .repair(remedy.costing("There is no undo."));
        Ok(Self { finding: Finding { context: cluster.context.clone(), ..finding }, is_done })
    }
}

#[async_trait::async_trait(?Send)]
impl Repair for Tracked {
    async fn apply(&self, run: &Run) -> anyhow::Result<()> {
        self.action.apply(run).await?;
        self.is_done.set(!run.cluster().is_rehearsal());
        Ok(())
    }
}

#[async_trait::async_trait(?Send)]
impl Backend for Rotation {
    /// The remedy reads the cluster for itself.
    async fn audit(&self, _: &Fleet) -> Result<Report, Problem> {
        Ok(Report {
            findings: Vec::from_iter((!self.is_done.get()).then(|| self.finding.clone())),
            ..Report::empty(areas::ALL)
        })
    }
}
