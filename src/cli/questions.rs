//! `tokens`, `why` and `who-can`.

use std::path::Path;

use jiff::Timestamp;
use serde::Serialize;

use super::exit::{Exit, interrupted, unless_interrupted};
use super::global::Global;
use super::{input, installation, output, term};
use crate::access::{Inquiry, Party, Unanswered};
use crate::client::Access;
use crate::consul::Session;
use crate::consul::acl::permission::{Permission, Refusal};
use crate::consul::acl::rights::Verdict;
use crate::model::Problem;
use crate::render::{self, Style};

const WHY_EXAMPLES: &str = r#"  kubectl aclctl why "Permission denied: token with AccessorID '6a1253d2-…' lacks permission 'key:write' on \"app/config\""
  kubectl aclctl why 6a1253d2 key:write app/config
  kubectl aclctl why pod/shop/web-0 service:write web"#;
const WHO_CAN_EXAMPLES: &str = "  kubectl aclctl who-can key:write app/config
  kubectl aclctl who-can operator:read";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a, T> {
    schema_version: u8,
    #[serde(flatten)]
    answer: &'a T,
}

pub async fn tokens(global: &Global, accessor: Option<&str>) -> Result<Exit, Problem> {
    match accessor {
        Some(start) => {
            answer(global, async |inquiry, _| inquiry.show(start).await, render::access::token, |_| true)
                .await
        }
        None => {
            answer(global, async |inquiry, _| inquiry.list().await, render::access::tokens, |_| true).await
        }
    }
}

pub async fn who_can(global: &Global, right: &str, name: Option<&str>) -> Result<Exit, Problem> {
    let Some(permission) = permission(right, name) else {
        return Ok(show_examples("that is no permission", WHO_CAN_EXAMPLES));
    };
    answer(
        global,
        async |inquiry, _| inquiry.who_can(permission).await,
        render::access::who_can,
        crate::access::WhoCan::is_complete,
    )
    .await
}

/// No error repeats the words, which may be a log line with a token in it.
pub async fn why(global: &Global, words: &[String]) -> Result<Exit, Problem> {
    let text = if words == ["-"] { input::read_text(Path::new("-"))? } else { words.join(" ") };
    let words: Vec<&str> = if words == ["-"] {
        text.split_whitespace().collect()
    } else {
        words.iter().map(String::as_str).collect()
    };
    let asked = match (Refusal::parse(&text), words.as_slice()) {
        (Some(Refusal { is_in_tenant: true, .. }), _) => {
            term::say(
                "unknown: Enterprise's namespaces and partitions cannot be evaluated; ask Consul, with `consul acl token read -expanded`",
            );
            return Ok(Exit::Incomplete);
        }
        (Some(refusal), _) => Some((Party::accessor(refusal.accessor), refusal.permission)),
        (None, [party, right, name @ ..]) if name.len() <= 1 => {
            Party::parse(party).zip(permission(right, name.first().copied()))
        }
        _ => None,
    };
    let Some((party, permission)) = asked else {
        return Ok(show_examples("that does not name a token and a permission", WHY_EXAMPLES));
    };
    let ask = async |inquiry: Inquiry<'_>, own: &str| {
        inquiry.why(&party, permission, global.namespace().unwrap_or(own)).await
    };
    answer(global, ask, render::access::why, |why| {
        why.answers.iter().all(|answer| answer.ruling.verdict != Verdict::Unknown)
    })
    .await
}

fn show_examples(reason: &str, examples: &str) -> Exit {
    term::show(&format!("error: {reason}; give one of these:\n{examples}\n"));
    Exit::Usage
}

fn permission(right: &str, name: Option<&str>) -> Option<Permission> {
    let permission = Permission::parse(right)?;
    match name {
        Some(name) => permission.resource.has_names().then(|| permission.on(name)),
        None => Some(permission),
    }
}

/// `ask` also gets the context's namespace.
pub async fn inquire<T>(
    global: &Global,
    ask: impl AsyncFnOnce(Inquiry<'_>, &str) -> Result<T, Unanswered>,
) -> Result<(T, Timestamp), Unanswered> {
    let fleet = global.connect(Access::Read, None).await.map_err(Unanswered::Usage)?;
    let (cluster, installation) = installation::choose(global, &fleet, true).await?;
    let round = cluster.new_round();
    let session = Session::open(&round, &installation).await;
    let answer = Box::pin(ask(Inquiry::open(cluster, &session).await?, &cluster.namespace)).await?;
    Ok((answer, cluster.kube.clock().now()))
}

async fn answer<T: Serialize>(
    global: &Global,
    ask: impl AsyncFnOnce(Inquiry<'_>, &str) -> Result<T, Unanswered>,
    page: fn(&T, Timestamp, Style) -> String,
    is_complete: fn(&T) -> bool,
) -> Result<Exit, Problem> {
    output::require_data_format(global.output)?;
    match unless_interrupted(Box::pin(inquire(global, ask))).await {
        None => Ok(interrupted()),
        Some(Err(unanswered)) => give_up(unanswered),
        Some(Ok((answer, now))) => {
            let exit = if is_complete(&answer) { Exit::Clean } else { Exit::Incomplete };
            let document = Document { schema_version: 1, answer: &answer };
            output::data(global.output, &document, |style| page(&answer, now, style), exit)
        }
    }
}

pub fn give_up(unanswered: Unanswered) -> Result<Exit, Problem> {
    match unanswered {
        Unanswered::Usage(problem) => Err(problem),
        Unanswered::Unreadable(problem) => {
            term::say(&format!("error: {problem}"));
            Ok(Exit::Incomplete)
        }
    }
}
