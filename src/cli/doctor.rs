//! `doctor` and `snapshot`, which write nothing.

use super::args::{DoctorArgs, Format, Global};
use super::exit::{Exit, unless_interrupted};
use super::{input, next, output};
use crate::audit::{self, Snapshot};
use crate::client::{Access, Problem};
use crate::report::{self, Note, Report};
use crate::term;

const DEMO: &str = include_str!("demo.json");

pub async fn doctor(global: &Global, args: &DoctorArgs) -> Result<Exit, Problem> {
    let report =
        if args.filename.is_empty() { audit(global, args).await? } else { preview(global, args).await? };
    let Some(report) = report else {
        term::say("Interrupted. Nothing was written.");
        return Ok(Exit::Interrupted);
    };
    let exit = Exit::of_audit(&report, global.fail_on);
    Ok(match global.output {
        Format::Json => output::json(&report::audit_json(&report), exit),
        Format::Text => {
            let next = next::repair_command(global, &report);
            output::text(
                &report::audit_text(&report, &global.selection(), next.as_deref(), output::style()),
                exit,
            )
        }
    })
}

async fn audit(global: &Global, args: &DoctorArgs) -> Result<Option<Report>, Problem> {
    let (snapshot, origin) = if args.demo {
        let note = "This is a demo: a snapshot recorded from a test cluster. No cluster was contacted.";
        (Snapshot::parse(DEMO)?, Some(note.to_owned()))
    } else if let Some(path) = &args.from {
        let snapshot = Snapshot::parse(&input::read_text(path)?).map_err(|problem| Problem {
            reason: format!("{} is {}", path.display(), problem.reason),
            ..problem
        })?;
        (snapshot, Some(format!("This is the snapshot {}. No cluster was contacted.", path.display())))
    } else {
        let Some(snapshot) = take_snapshot(global).await? else { return Ok(None) };
        (snapshot, None)
    };
    let mut report = audit::judge(&snapshot, &global.selection());
    if let (Some(message), Some(cluster)) = (origin, snapshot.clusters.first()) {
        report.notes.insert(0, Note { context: cluster.context.clone(), message });
    }
    Ok(Some(report))
}

async fn preview(global: &Global, args: &DoctorArgs) -> Result<Option<Report>, Problem> {
    if args.filename.iter().chain(&args.base).filter(|path| path.as_os_str() == "-").count() > 1 {
        return Err(Problem::new("stdin is named twice", "save one of the two to a file"));
    }
    let (manifests, selection) = (input::read_manifests(&args.filename)?, global.selection());
    // A render that has failed leaves an empty pipe, which must not pass for a harmless change.
    if manifests.is_empty() {
        return Err(Problem::new(
            "-f names no Kubernetes object",
            "check the path, or the command that renders it",
        ));
    }
    if !args.base.is_empty() {
        return audit::preview::against_base(input::read_manifests(&args.base)?, manifests, &selection)
            .map(Some);
    }
    let fleet = global.connect(Access::Read, None).await?;
    let ([cluster], []) = (fleet.clusters.as_slice(), fleet.unusable.as_slice()) else {
        return Err(Problem::new("-f takes one cluster", "name it with --context"));
    };
    unless_interrupted(audit::preview::against_cluster(cluster, manifests, &selection)).await.transpose()
}

/// Findings do not fail it, but a snapshot with holes must not pass for a whole one.
pub async fn snapshot(global: &Global) -> Result<Exit, Problem> {
    let Some(snapshot) = take_snapshot(global).await? else { return Ok(Exit::Interrupted) };
    let unchecked = audit::judge(&snapshot, &global.selection()).unchecked;
    if let Some(first) = unchecked.first() {
        term::say(&format!("warning: the snapshot is incomplete: {}", first.problem));
    }
    Ok(output::json(&snapshot, if unchecked.is_empty() { Exit::Clean } else { Exit::Incomplete }))
}

async fn take_snapshot(global: &Global) -> Result<Option<Snapshot>, Problem> {
    let fleet = global.connect(Access::Read, None).await?;
    unless_interrupted(audit::collect(&fleet, &global.request())).await.transpose()
}
