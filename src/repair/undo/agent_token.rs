//! Takes a token away from a server. No API says which token an agent holds, so its log must show that nobody has given
//! it another since the repair.

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::action::{Reversal, changed};
use crate::client::clock::{before, elapsed};
use crate::client::consul::Agent;
use crate::client::kube::LogPart;
use crate::consul::log::Entry;
use crate::consul::{CONTAINER, Session};
use crate::model::Change;
use crate::record::ChangeOutcome;
use crate::writes::{Run, require_agent_write};

/// How well two machines' clocks can be compared.
const SLACK: Duration = Duration::from_secs(3);
/// How long after it was recorded an assignment may have arrived.
const DELIVERY: Duration = Duration::from_secs(30);
const MAX_LINES: usize = 200_000;

pub async fn clear(run: &Run, session: &Session<'_>, reversal: &Reversal, inverse: Change) -> Result<()> {
    let (recorded, pod) = (&reversal.recorded, inverse.object().in_full());
    let (agent, updates) = updates(session, reversal).await?;
    let has_own = updates.first().is_some_and(|first| elapsed(recorded.at, *first) <= DELIVERY);
    match updates.len() {
        0 if recorded.outcome == ChangeOutcome::Unknown => return Ok(()),
        0 => return Err(changed(format!("the log of {pod} does not show whether its token has changed"))),
        count if !has_own || count > 1 + reversal.attempts => {
            return Err(changed(format!("{pod} has been given another token")));
        }
        _ => {}
    }
    require_agent_write(session, &agent).await?;
    run.write(inverse, agent.assign_token(&"".into())).await
}

pub async fn was_cleared(session: &Session<'_>, reversal: &Reversal) -> Result<bool> {
    Ok(updates(session, reversal).await?.1.len() != 1)
}

/// The server, and when it has been given a token, from the repair's own assignment on.
async fn updates(session: &Session<'_>, reversal: &Reversal) -> Result<(Agent, Vec<Timestamp>)> {
    let (kube, object, since) =
        (&session.cluster.kube, reversal.recorded.change.object(), before(reversal.recorded.at, SLACK));
    let server = session.installation.servers.iter().find(|server| server.name == object.name);
    let server = server.with_context(|| format!("{object} is no server any more"))?;
    let agent = session.reach(server).await?.agent;
    let translate = |time| kube.clock().translate(time, agent.clock());
    if server.running()?.started.is_none_or(|started| translate(started) > reversal.recorded.at) {
        return Err(changed(format!("{} has restarted", object.in_full())));
    }
    let part = LogPart::Recent { window: elapsed(since, kube.clock().now()) + SLACK, lines: MAX_LINES };
    let log = kube.log(object, CONTAINER, part).await?;
    let times = crate::consul::log::lines(&log).filter(Entry::sets_agent_token).map(|line| line.at);
    let times = times.map(translate).filter(|time| *time >= since).collect();
    Ok((agent, times))
}
