//! `doctor --wait`.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

use super::exit::Exit;
use super::term::{self, Terminal};
use crate::audit::{Finding, Report, Request, Severity};
use crate::client::Fleet;
use crate::model::text::span;
use crate::model::{Problem, Progress, Silent};
use crate::render;
use crate::repair::Backend;

const PAUSE: Duration = Duration::from_secs(2);

/// The first audit that would exit 0 with every outcome working, or else the last that ended in time. The first one always ends.
pub async fn until_clean(
    fleet: &Fleet,
    request: &Request,
    limit: Duration,
    fail_on: Severity,
) -> Result<Report, Problem> {
    let end =
        Instant::now().checked_add(limit).ok_or_else(|| Problem::new("--wait is too long", "shorten it"))?;
    let _waiting = Terminal.waiting("Waiting for an audit that passes", limit);
    // Each audit would announce the same waits again.
    let fleet = fleet.reporting_to(&(Arc::new(Silent) as _));
    let show =
        |before: &Report, now: &Report| term::show(&render::changes(before, now, fail_on, term::style()));

    let shown = std::cell::RefCell::new(Report::empty(request.registry));
    let show_early = |early: &Report| {
        let early = Report { unchecked: Vec::new(), ..early.clone() };
        show(&shown.replace(early.clone()), &early);
    };
    let mut last = request.first_audit(&fleet, &show_early).await?;
    let mut shown = shown.into_inner();
    while Exit::of_wait(&last, fail_on) != Exit::Clean {
        show(&shown, &last);
        let is_absent = |old: &Finding| !last.findings.iter().any(|new| new.is_same_fault(old));
        let mut hidden: Vec<_> =
            shown.findings.drain(..).filter(|old| last.may_hide(old) && is_absent(old)).collect();
        shown = last.clone();
        shown.findings.append(&mut hidden);
        let again = async {
            sleep(PAUSE).await;
            request.audit(&fleet).await
        };
        let Ok(next) = timeout_at(end, again).await else {
            term::say(&format!("No audit passed in {}. This is the last one:", span(limit)));
            return Ok(last);
        };
        last = next?;
    }
    show(&shown, &last);
    Ok(last)
}
