//! `tokens`.

use jiff::Timestamp;
use serde::Serialize;
use strum::IntoEnumIterator;

use super::{Inquiry, Ruling, Unanswered};
use crate::client::consul::{ANONYMOUS_ACCESSOR, Link, Token};
use crate::consul::acl::holders::{Holder, HolderIndex};
use crate::consul::acl::permission::{Level, Permission, Resource};
use crate::consul::acl::rights::Verdict;
use crate::model::{Hidden, Quote, Speaker};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenRow {
    pub accessor: String,
    /// Empty for a login token.
    pub description: String,
    pub holders: Vec<Holder>,
    pub auth_method: Option<String>,
    pub roles: Vec<String>,
    pub policies: Vec<String>,
    pub identities: Vec<String>,
    pub created: Option<Timestamp>,
    pub expires: Option<Timestamp>,
    /// `None` if that cannot be evaluated.
    pub manages_acls: Option<bool>,
    /// The ruling on the permission that was asked about, if one was.
    #[serde(flatten)]
    pub ruling: Option<Ruling>,
}

#[derive(Serialize)]
pub struct TokenList {
    pub tokens: Vec<TokenRow>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenDetail {
    pub token: TokenRow,
    pub rules: Vec<RuleRow>,
    /// The sources of further rules, which cannot be evaluated.
    pub unknown: Vec<String>,
    pub default_policy: Option<&'static str>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct RuleRow {
    pub rule: String,
    pub source: String,
}

impl TokenRow {
    pub fn is_anonymous(&self) -> bool {
        self.accessor == ANONYMOUS_ACCESSOR
    }
}

impl Inquiry<'_> {
    pub async fn list(mut self) -> Result<TokenList, Unanswered> {
        self.narrow(|_| true).await?;
        let holders = self.holders().await?;
        Ok(TokenList {
            tokens: self.tokens.iter().map(|token| self.row(&holders, token)).collect(),
            notes: holders.notes,
        })
    }

    pub async fn show(mut self, start: &str) -> Result<TokenDetail, Unanswered> {
        let token = &self.token_starting_with(start)?.clone();
        self.narrow(|other| other.accessor == token.accessor).await?;
        let holders = self.holders().await?;
        let rights = self.directory.rights_of(token);
        let in_force = Resource::iter().flat_map(|resource| rights.in_force(resource).into_values());
        Ok(TokenDetail {
            token: self.row(&holders, token),
            rules: in_force
                .map(|cited| RuleRow { rule: cited.rule.to_string(), source: cited.source.to_string() })
                .collect(),
            unknown: rights
                .sources
                .iter()
                .filter(|source| !source.rules.doubts.is_empty())
                .map(ToString::to_string)
                .collect(),
            default_policy: rights.allows_by_default.map(|allows| if allows { "allow" } else { "deny" }),
            notes: holders.notes,
        })
    }

    pub(super) fn row(&self, holders: &HolderIndex, token: &Token) -> TokenRow {
        let names =
            |links: &Option<Vec<Link>>| links.iter().flatten().map(|link| link.name.clone()).collect();
        let manages =
            self.directory.rights_of(token).decide(&Permission::new(Resource::Acl, Level::Write)).verdict;
        let auth_method = Some(token.auth_method.clone()).filter(|name| !name.is_empty());
        // People write anything into a description, secrets too.
        let description = auth_method
            .is_none()
            .then(|| Quote::new(Speaker::Reply, &token.description, &Hidden::nothing()).to_string());
        TokenRow {
            accessor: token.accessor.clone(),
            description: description.unwrap_or_default(),
            holders: holders.of(self.session.installation, token),
            auth_method,
            roles: names(&token.roles),
            policies: names(&token.policies),
            identities: token.identities(),
            created: token.create_time,
            expires: token.expiration_time,
            manages_acls: (manages != Verdict::Unknown).then_some(manages == Verdict::Allowed),
            ruling: None,
        }
    }
}
