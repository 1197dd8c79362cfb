//! What ServiceAccounts would get by logging in.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Inquiry, Ruling};
use crate::client::kube::{Filter, KubeError, Metadata};
use crate::consul::acl::admission::{self, Admission, Method};
use crate::consul::acl::permission::Permission;
use crate::consul::acl::rights::{Origin, Rights, Source};
use crate::consul::acl::rules::Rules;
use crate::consul::acl::selector::Account;
use crate::model::{Kind, ObjectRef, Problem};

/// Consul takes the value of this annotation for the account's name.
const NAME_ANNOTATION: &str = "consul.hashicorp.com/service-name";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AccountRow {
    /// Here and in `name`, `*` stands for any that no rule mentions.
    pub namespace: String,
    pub name: String,
    /// False for an account that someone could make.
    pub exists: bool,
    pub auth_method: String,
    pub binding_rules: Vec<String>,
    #[serde(flatten)]
    pub ruling: Ruling,
}

impl Inquiry<'_> {
    /// The ServiceAccounts, each with the name under which it logs in.
    pub(super) async fn accounts(
        &self,
        namespace: Option<&str>,
    ) -> Result<BTreeMap<ObjectRef, String>, KubeError> {
        let named = |Metadata { metadata, .. }: Metadata| {
            let account = Kind::ServiceAccount.of(&metadata);
            let name = metadata
                .annotations
                .and_then(|mut all| all.remove(NAME_ANNOTATION))
                .unwrap_or_else(|| account.name.clone());
            [(account, name)]
        };
        Ok(self
            .cluster
            .kube
            .scan(Kind::ServiceAccount, namespace, &Filter::default().metadata_only(), named)
            .await?
            .into_iter()
            .collect())
    }

    /// Reads the auth methods, and the policies of each role to which one of their rules may bind.
    pub(super) async fn methods(&mut self) -> Result<Vec<Method>, Problem> {
        let explain = |error| self.session.explain(error);
        let methods = admission::methods(&self.agent, self.session.installation).await.map_err(explain)?;
        let is_bound = |role: &str| {
            methods.iter().flat_map(|method| &method.rules).any(|rule| {
                rule.bind_type == "role"
                    && (rule.bind_name.eq_ignore_ascii_case(role) || rule.bind_name.contains("${"))
            })
        };
        let bound: Vec<_> = self
            .directory
            .roles
            .values()
            .filter(|role| is_bound(&role.name))
            .map(|role| role.grants.clone())
            .collect();
        self.directory.load(&self.agent, &bound).await.map_err(explain)?;
        Ok(methods)
    }

    /// `None` if the method would refuse the login.
    pub(super) fn log_in<'m>(
        &self,
        method: &'m Method,
        account: Account<'_>,
    ) -> Option<(Admission<'m>, Rights)> {
        let admission = Admission::by(&method.rules, &self.directory, account);
        if !method.is_local || (admission.rules.is_empty() && !admission.is_in_doubt) {
            return None;
        }
        let mut rights = self.directory.rights(&admission.grants);
        rights.sources.extend(
            admission
                .is_in_doubt
                .then(|| Source::new(Origin::BindingRules(method.name.clone()), Rules::unknown())),
        );
        Some((admission, rights))
    }

    pub(super) fn account_row(
        &self,
        method: &Method,
        account: Account<'_>,
        permission: &Permission,
    ) -> Option<AccountRow> {
        let (admission, rights) = self.log_in(method, account)?;
        Some(AccountRow {
            namespace: account.namespace.to_owned(),
            name: account.name.to_owned(),
            exists: false,
            auth_method: method.name.clone(),
            binding_rules: admission.rules.iter().map(|rule| rule.id.clone()).collect(),
            ruling: rights.decide(permission).into(),
        })
    }
}
