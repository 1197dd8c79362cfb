//! `who-can`.

use std::collections::BTreeMap;

use serde::Serialize;

use super::accounts::AccountRow;
use super::{Inquiry, TokenRow, Unanswered};
use crate::consul::acl::admission::{ANY, Method};
use crate::consul::acl::permission::{Names, Permission};
use crate::consul::acl::rights::Verdict;
use crate::consul::acl::selector::Account;
use crate::model::text::some_of;
use crate::model::{ObjectRef, Problem};

/// The tokens and accounts that have a permission, and those for which that is unknown.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WhoCan {
    pub permission: Permission,
    pub tokens: Vec<TokenRow>,
    pub service_accounts: Vec<AccountRow>,
    /// Why some accounts are missing from the list.
    pub unchecked: Vec<Problem>,
    pub notes: Vec<String>,
}

impl WhoCan {
    pub fn is_complete(&self) -> bool {
        let mut rulings = self
            .tokens
            .iter()
            .flat_map(|token| &token.ruling)
            .chain(self.service_accounts.iter().map(|account| &account.ruling));
        self.unchecked.is_empty() && rulings.all(|ruling| ruling.verdict == Verdict::Allowed)
    }
}

impl Inquiry<'_> {
    pub async fn who_can(mut self, permission: Permission) -> Result<WhoCan, Unanswered> {
        self.narrow(|_| true).await?;
        let methods = self.methods().await?;
        let directory = &self.directory;
        self.tokens.retain(|token| !directory.rights_of(token).deny(&permission));
        let accounts = async {
            if methods.iter().any(|method| method.is_local) {
                self.accounts(None).await
            } else {
                Ok(BTreeMap::new())
            }
        };
        let (holders, accounts) = tokio::join!(self.holders(), accounts);
        let (holders, unchecked) = (holders?, accounts.as_ref().err().cloned().map(Problem::from));
        let accounts = accounts.unwrap_or_default();
        let row = |token| TokenRow {
            ruling: Some(self.directory.rights_of(token).decide(&permission).into()),
            ..self.row(&holders, token)
        };
        let foreign: Vec<&String> =
            methods.iter().filter(|method| !method.is_local).map(|method| &method.name).collect();
        let foreign = (!foreign.is_empty())
            .then(|| format!("Logins from outside this cluster are not evaluated: {}.", some_of(foreign)));
        Ok(WhoCan {
            tokens: self.tokens.iter().map(row).collect(),
            service_accounts: methods
                .iter()
                .flat_map(|method| self.admitted(method, &accounts, &permission))
                .collect(),
            unchecked: unchecked.into_iter().collect(),
            notes: holders.notes.iter().cloned().chain(foreign).collect(),
            permission,
        })
    }

    /// The accounts that this method may admit: those that exist, and then the broadest that someone could make.
    fn admitted(
        &self,
        method: &Method,
        accounts: &BTreeMap<ObjectRef, String>,
        permission: &Permission,
    ) -> Vec<AccountRow> {
        let admit = |namespace, name| {
            self.account_row(method, Account { namespace, name }, permission)
                .filter(|row| row.ruling.verdict != Verdict::Denied)
        };
        let existing = accounts.iter().filter_map(|(account, name)| {
            Some(AccountRow {
                name: account.name.clone(),
                exists: true,
                ..admit(account.namespace.as_deref()?, name)?
            })
        });
        let mut rows: Vec<AccountRow> = existing.collect();
        let mut names = method.names();
        if let Names::One(name) = &permission.names {
            names.extend(Some(name.trim_end_matches("-sidecar-proxy")).filter(|name| !name.is_empty()));
        }
        // `*` sorts before every name.
        for (namespace, name) in
            method.names().into_iter().flat_map(|namespace| names.iter().map(move |name| (namespace, *name)))
        {
            let covers = |row: &AccountRow| {
                [ANY, namespace].contains(&row.namespace.as_str()) && [ANY, name].contains(&row.name.as_str())
            };
            if !rows.iter().any(covers) {
                rows.extend(admit(namespace, name));
            }
        }
        rows
    }
}
