//! The answers of `tokens`, `who-can` and `why`, for people.

use std::collections::BTreeMap;

use console::Color;
use jiff::Timestamp;

use super::page::{INDENT, Page, Style};
use crate::access::{AccountRow, Answer, TokenDetail, TokenList, TokenRow, WhoCan, Why};
use crate::client::clock::elapsed;
use crate::consul::acl::admission::ANY;
use crate::consul::acl::holders::Holder;
use crate::consul::acl::rights::Verdict;
use crate::model::text::{count, span};

/// Each token is a few plain lines, so that an accessor can be copied and a list can be searched.
pub fn tokens(list: &TokenList, now: Timestamp, style: Style) -> String {
    let mut page = Page::new(style);
    grouped(&mut page, &list.tokens, now);
    notes(&mut page, &list.notes);
    let managing = list.tokens.iter().filter(|token| token.manages_acls == Some(true)).count();
    page.line(&format!("{} · {managing} can manage ACLs", count(list.tokens.len(), "token")));
    page.finish()
}

pub fn token(detail: &TokenDetail, now: Timestamp, style: Style) -> String {
    let mut page = Page::new(style);
    entry(&mut page, &detail.token, now);
    page.line("# The rules in force. An exact name beats a prefix, and a longer prefix a shorter one.");
    for row in &detail.rules {
        page.line(&format!("{}  # {}", row.rule, row.source));
    }
    for source in &detail.unknown {
        page.line(&format!("# Unknown: this tool cannot evaluate {source}."));
    }
    page.line(&format!(
        "# For all else, the default policy is {}.",
        detail.default_policy.unwrap_or("unknown")
    ));
    notes(&mut page, &detail.notes);
    page.finish()
}

pub fn who_can(answer: &WhoCan, now: Timestamp, style: Style) -> String {
    let mut page = Page::new(style);
    let allowed = answer
        .tokens
        .iter()
        .flat_map(|token| &token.ruling)
        .filter(|ruling| ruling.verdict == Verdict::Allowed)
        .count();
    let unknown = Some(answer.tokens.len() - allowed)
        .filter(|unknown| *unknown > 0)
        .map(|unknown| format!("; for {unknown} more it is unknown"));
    page.paragraph(
        "",
        &format!("{} may {}{}.", count(allowed, "token"), answer.permission, unknown.unwrap_or_default()),
    );
    page.gap();
    grouped(&mut page, &answer.tokens, now);
    if !answer.service_accounts.is_empty() {
        page.line("These ServiceAccounts could get such a token by logging in:");
        page.gap();
    }
    for AccountRow { namespace, name, exists, auth_method, ruling, .. } in &answer.service_accounts {
        let place = if namespace == ANY { "any namespace" } else { namespace };
        page.line(&match name.as_str() {
            _ if *exists => format!("serviceaccount/{name} in {place}"),
            ANY => format!("a new one of any name, in {place}"),
            _ => format!("a new one named {name}, in {place}"),
        });
        field(&mut page, "login", auth_method);
        field(&mut page, &ruling.verdict.to_string(), &format!("by {}", ruling.decided_by));
        page.gap();
    }
    for problem in &answer.unchecked {
        page.paragraph("not checked  ", &problem.to_string());
    }
    notes(&mut page, &answer.notes);
    page.finish()
}

pub fn why(why: &Why, now: Timestamp, style: Style) -> String {
    let mut page = Page::new(style);
    for Answer { token, service_account, auth_method, ruling, smallest_rule, advice } in &why.answers {
        let colour = match ruling.verdict {
            Verdict::Allowed => Color::Green,
            Verdict::Denied => Color::Red,
            Verdict::Unknown => Color::Yellow,
        };
        page.heading(&ruling.verdict.to_string(), colour, &why.permission.to_string());
        page.paragraph(INDENT, &format!("by {}", ruling.decided_by));
        page.gap();
        if let Some(token) = token {
            entry(&mut page, token, now);
        }
        if let Some(account) = service_account {
            let login = auth_method.as_ref().map(|method| format!(", if it logs in by {method}"));
            page.paragraph("", &format!("That is for {}{}.", account.in_full(), login.unwrap_or_default()));
            page.gap();
        }
        if let Some(rule) = smallest_rule {
            page.line("The smallest rule that would allow it:");
            page.line(&format!("  {rule}"));
        }
        for sentence in advice {
            page.paragraph("", sentence);
        }
        page.gap();
    }
    notes(&mut page, &why.notes);
    page.finish()
}

/// A workload's login tokens are one entry, and so are those of a namespace's pods that are gone.
fn grouped(page: &mut Page, tokens: &[TokenRow], now: Timestamp) {
    let mut groups = BTreeMap::<_, Vec<&TokenRow>>::new();
    for token in tokens {
        if token.auth_method.is_none() {
            entry(page, token, now);
            continue;
        }
        let owner = match token.holders.first() {
            Some(Holder::GonePod(pod)) => {
                format!("pods in {} that are gone", pod.namespace.as_deref().unwrap_or_default())
            }
            _ => holders(token).concat(),
        };
        groups.entry((owner, &token.auth_method, grants(token))).or_default().push(token);
    }
    for ((owner, ..), group) in &groups {
        match group.as_slice() {
            [only] => entry(page, only, now),
            [.., newest] => {
                page.line(&format!("{}, the newest {}", count(group.len(), "login token"), newest.accessor));
                field(page, "holder", owner);
                facts(page, newest, now);
            }
            [] => {}
        }
    }
}

fn entry(page: &mut Page, token: &TokenRow, now: Timestamp) {
    page.line(format!("{}  {}", token.accessor, token.description).trim_end());
    for holder in holders(token) {
        field(page, "holder", &holder);
    }
    facts(page, token, now);
}

fn facts(page: &mut Page, token: &TokenRow, now: Timestamp) {
    let manages = match token.manages_acls {
        Some(true) => "; can manage ACLs",
        Some(false) => "",
        None => "; unknown whether it can manage ACLs",
    };
    field(page, "has", &(grants(token) + manages));
    let login = token.auth_method.as_ref().map(|method| format!(" by a login to {method}"));
    let age = token
        .created
        .map_or("at an unknown time".to_owned(), |created| format!("{} ago", span(elapsed(created, now))));
    let expiry = token
        .expires
        .map_or("never expires".to_owned(), |expires| format!("expires in {}", span(elapsed(now, expires))));
    field(page, "made", &format!("{age}{}; {expiry}", login.unwrap_or_default()));
    if let Some(ruling) = &token.ruling {
        field(page, &ruling.verdict.to_string(), &format!("by {}", ruling.decided_by));
    }
    page.gap();
}

fn holders(token: &TokenRow) -> Vec<String> {
    match token.holders.as_slice() {
        _ if token.is_anonymous() => vec!["anyone who sends no token".to_owned()],
        [] => vec!["none known".to_owned()],
        holders => holders.iter().map(ToString::to_string).collect(),
    }
}

fn grants(token: &TokenRow) -> String {
    let named = [("role", &token.roles), ("policy", &token.policies)]
        .into_iter()
        .flat_map(|(kind, names)| names.iter().map(move |name| format!("{kind} {name}")));
    let all: Vec<String> =
        named.chain(token.identities.iter().map(|identity| format!("identity of {identity}"))).collect();
    if all.is_empty() { "no policy".to_owned() } else { all.join(", ") }
}

fn field(page: &mut Page, label: &str, text: &str) {
    page.line(&format!("  {label:<8} {text}"));
}

fn notes(page: &mut Page, notes: &[String]) {
    page.gap();
    for note in notes {
        page.paragraph("note   ", note);
    }
    page.gap();
}
