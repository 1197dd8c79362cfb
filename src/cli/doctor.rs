//! `doctor` and `snapshot`, which write nothing.

use super::args::DoctorArgs;
use super::exit::{Exit, interrupted, unless_interrupted};
use super::global::{Format, Global};
use super::manifest_reader::ManifestReader;
use super::{input, next, output, term, wait};
use crate::audit::{self, Note, Preview, PreviewBase, Report, Request, Snapshot};
use crate::client::Access;
use crate::model::{Problem, Quote};
use crate::render;
use crate::repair::Ui;

const DEMO: &str = include_str!("demo.json");

pub async fn doctor(global: &Global, args: &DoctorArgs) -> Result<Exit, Problem> {
    let mut request = global.request()?;
    request.selection.shows_passed = args.show_passed;
    let report = if let Some(limit) = args.wait {
        let fleet = global.connect(Access::Read, None).await?;
        unless_interrupted(wait::until_clean(&fleet, &request, limit, global.fail_on)).await.transpose()?
    } else if args.filename.is_empty() {
        audit(global, args, &request).await?
    } else {
        preview(global, args, &request).await?
    };
    let Some(report) = report else { return Ok(interrupted()) };
    let next = next::repair_command(global, &report);
    let exit_of = match args.wait {
        Some(_) => Exit::of_wait,
        None if args.filename.is_empty() => Exit::of_doctor,
        // A change may well touch nothing that can break.
        None => Exit::of_audit,
    };
    let page = |style| render::audit_text(&report, &request.selection, next.as_deref(), style);
    Ok(output::result(global, &report, &render::audit_json(&report), page, exit_of(&report, global.fail_on)))
}

async fn audit(global: &Global, args: &DoctorArgs, request: &Request) -> Result<Option<Report>, Problem> {
    let (mut snapshot, origin) = if args.demo {
        (
            Snapshot::parse(request.registry, DEMO)?,
            "a demo: a snapshot recorded from test clusters".to_owned(),
        )
    } else if let Some(path) = &args.from {
        let name = input::name_of(path);
        let snapshot = Snapshot::parse(request.registry, &input::read_text(path)?)
            .map_err(|problem| Problem { reason: format!("{name} is {}", problem.reason), ..problem })?;
        let time = snapshot.taken_at.map(|time| time.strftime("on %F at %R UTC").to_string());
        (
            snapshot,
            format!("the snapshot from {name}, taken {}", time.as_deref().unwrap_or("at an unknown time")),
        )
    } else {
        let snapshot = take_snapshot(global, request).await?;
        return Ok(snapshot.map(|snapshot| audit::judge(request.registry, &snapshot, &request.selection)));
    };
    snapshot.keep_contexts(&global.connection.context)?;
    let mut report = audit::judge(request.registry, &snapshot, &request.selection);
    let scope = Some(snapshot.scope.join(" ")).filter(|flags| !flags.is_empty());
    let scope = scope.map(|flags| format!(" It covers only {flags}.")).unwrap_or_default();
    let message = format!("This is {origin}.{scope} No cluster was contacted.");
    report.notes.insert(0, Note { context: String::new(), message });
    Ok(Some(report))
}

async fn preview(global: &Global, args: &DoctorArgs, request: &Request) -> Result<Option<Report>, Problem> {
    if args.filename.iter().chain(&args.base).filter(|path| path.as_os_str() == "-").count() > 1 {
        return Err(Problem::new("stdin is named twice", "save one of the two to a file"));
    }
    let mut reader = ManifestReader::for_paths(request.registry, args.filename.iter().chain(&args.base))?;
    let manifests = reader.read("-f", &args.filename)?;
    if manifests.is_empty() {
        return Err(Problem::new(
            "-f names no Kubernetes object",
            "check the path, or the command that renders it",
        ));
    }
    let judge =
        async |base| audit::preview(request.registry, &Preview { manifests, base }, &request.selection).await;
    let fleet;
    let mut report = if args.base.is_empty() {
        fleet = global.connect(Access::Read, None).await?;
        let ([cluster], []) = (fleet.clusters.as_slice(), fleet.unusable.as_slice()) else {
            return Err(Problem::new("-f takes one cluster", "name it with --context"));
        };
        unless_interrupted(term::with_progress(&fleet, judge(PreviewBase::Cluster(cluster))))
            .await
            .transpose()?
    } else {
        Some(judge(PreviewBase::Manifests(reader.read("--base", &args.base)?)).await?)
    };
    if let Some(report) = &mut report {
        report
            .notes
            .splice(0..0, reader.notes.into_iter().map(|message| Note { context: String::new(), message }));
    }
    Ok(report)
}

/// Exits with 0 whatever the findings, but with 3 if something could not be read.
pub async fn snapshot(global: &Global, with_quotes: bool) -> Result<Exit, Problem> {
    if !matches!(global.output, Format::Text | Format::Json) {
        return Err(Problem::new("a snapshot is always JSON", "leave -o out"));
    }
    let request = global.request()?;
    let Some(snapshot) = take_snapshot(global, &request).await? else { return Ok(interrupted()) };
    let unchecked = audit::judge(request.registry, &snapshot, &request.selection).unchecked;
    if let Some(first) = unchecked.first() {
        term::say(&format!("warning: the snapshot is incomplete: {}", first.problem));
    }
    let exit = if unchecked.is_empty() { Exit::Clean } else { Exit::Incomplete };
    let json = || output::json(&snapshot);
    Ok(output::finish(if with_quotes { Quote::storing_free_text(json) } else { json() }, exit))
}

async fn take_snapshot(global: &Global, request: &Request) -> Result<Option<Snapshot>, Problem> {
    let fleet = global.connect(Access::Read, None).await?;
    let collect = audit::collect(&fleet, request, &|report| term::Terminal.show_found_so_far(report));
    unless_interrupted(term::with_progress(&fleet, collect)).await.transpose()
}
