//! Answers to questions about one installation's ACLs: who holds a token, who may do a thing, and why not. Nothing here writes.

mod accounts;
mod party;
mod tokens;
mod who_can;
mod why;

use serde::Serialize;

use crate::client::Cluster;
use crate::client::consul::{ANONYMOUS_ACCESSOR, Agent, Token};
use crate::consul::Session;
use crate::consul::acl::directory::Directory;
use crate::consul::acl::holders::HolderIndex;
use crate::consul::acl::rights::{Basis, Decision, Origin, Verdict};
use crate::model::Problem;

pub use accounts::AccountRow;
pub use party::Party;
pub use tokens::{TokenDetail, TokenList, TokenRow};
pub use who_can::WhoCan;
pub use why::{Answer, Why};

pub enum Unanswered {
    /// The question names something that is not there, or is ambiguous.
    Usage(Problem),
    Unreadable(Problem),
}

impl From<Problem> for Unanswered {
    fn from(problem: Problem) -> Self {
        Self::Unreadable(problem)
    }
}

pub struct Inquiry<'a> {
    /// This cluster has no round's cache, so the objects that are searched for holders do not stay in memory.
    cluster: &'a Cluster,
    session: &'a Session<'a>,
    agent: Agent,
    directory: Directory,
    tokens: Vec<Token>,
}

/// A decision, for a report.
#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ruling {
    pub verdict: Verdict,
    /// What has decided, in words.
    pub decided_by: String,
    rule: Option<String>,
    source: Option<Origin>,
    role: Option<String>,
}

impl From<Decision<'_>> for Ruling {
    fn from(Decision { verdict, basis }: Decision<'_>) -> Self {
        let (rule, source) = match basis {
            Basis::Rule(cited) => (Some(cited.rule.to_string()), Some(cited.source)),
            Basis::Doubt(source) => (None, Some(source)),
            Basis::DefaultPolicy => (None, None),
        };
        let decided_by = match (basis, verdict) {
            (Basis::DefaultPolicy, Verdict::Unknown) => {
                "the default policy, which the servers' config does not show".to_owned()
            }
            (Basis::DefaultPolicy, _) => format!("{basis}, since no rule covers it"),
            _ => basis.to_string(),
        };
        Self {
            verdict,
            decided_by,
            rule,
            source: source.map(|source| source.origin.clone()),
            role: source.and_then(|source| source.role.clone()),
        }
    }
}

impl<'a> Inquiry<'a> {
    pub async fn open(cluster: &'a Cluster, session: &'a Session<'a>) -> Result<Self, Problem> {
        let (_, agent) = session.reach_any().await?;
        let read = tokio::try_join!(Directory::open(&agent, &session.installation.settings), agent.tokens());
        let (directory, mut tokens) = read.map_err(|error| session.explain(error))?;
        tokens.sort_by_key(|token| token.create_index);
        Ok(Self { cluster, session, agent, directory, tokens })
    }

    pub fn accessors(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().map(|token| token.accessor.as_str())
    }

    /// Reads the policies of the tokens that are kept, and forgets the other tokens.
    async fn narrow(&mut self, keep: impl Fn(&Token) -> bool) -> Result<(), Problem> {
        self.tokens.retain(keep);
        let grants = self.tokens.iter().map(|token| &token.grants);
        self.directory.load(&self.agent, grants).await.map_err(|error| self.session.explain(error))
    }

    async fn holders(&self) -> Result<HolderIndex, Problem> {
        HolderIndex::read(
            &self.cluster.kube,
            self.session,
            &self.agent,
            &self.tokens.iter().collect::<Vec<_>>(),
        )
        .await
    }

    /// No error repeats the text, which may be a token's secret.
    fn token_starting_with(&self, start: &str) -> Result<&Token, Unanswered> {
        let start = if start == "anonymous" { ANONYMOUS_ACCESSOR.to_owned() } else { start.to_lowercase() };
        let fitting: Vec<&Token> =
            self.tokens.iter().filter(|token| token.accessor.starts_with(&start)).collect();
        let problem = match fitting.as_slice() {
            [only] => return Ok(only),
            [] => Problem::new(
                "no token has that accessor: it was deleted, has expired, or is local to another datacenter",
                "`kubectl aclctl tokens` lists them; give an AccessorID, never a SecretID",
            ),
            several => {
                Problem::new(format!("{} accessors begin like that", several.len()), "give more of it")
            }
        };
        Err(Unanswered::Usage(problem))
    }
}
