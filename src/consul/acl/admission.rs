//! What each ServiceAccount would get by logging in, by the binding rules of the methods that ask this cluster.

use std::collections::BTreeSet;

use futures::future::try_join_all;

use super::consumer::is_own_method;
use super::directory::{Directory, MANAGEMENT_POLICY};
use super::selector::{self, Account};
use crate::client::consul::{
    Agent, AuthMethod, BindingRule, ConsulError, Grants, Link, MANAGEMENT_POLICY_ID, NodeIdentity,
    ServiceIdentity, TemplatedPolicy,
};
use crate::consul::Installation;

/// Stands for any name that no rule mentions. No real account or namespace can have it.
pub const ANY: &str = "*";

pub struct Method {
    pub name: String,
    pub rules: Vec<BindingRule>,
    /// The method takes this cluster's accounts.
    pub is_local: bool,
    pub is_kubernetes: bool,
}

/// What one login would be bound to.
pub struct Admission<'a> {
    pub rules: Vec<&'a BindingRule>,
    pub grants: Grants,
    /// A further rule may apply, whose selector or target cannot be evaluated.
    pub is_in_doubt: bool,
}

pub async fn methods(agent: &Agent, installation: &Installation) -> Result<Vec<Method>, ConsulError> {
    let (methods, rules) = tokio::try_join!(agent.auth_methods(), agent.all_binding_rules())?;
    let read = methods.into_iter().map(async |listed| {
        let is_kubernetes = listed.kind == "kubernetes";
        let is_local = is_own_method(installation, &listed.name) || {
            let config =
                agent.method_config(&AuthMethod { name: listed.name.clone(), namespace: None }).await?;
            config.is_some_and(|config| config.host.contains("//kubernetes.default"))
        };
        let rules = rules.iter().filter(|rule| rule.auth_method == listed.name).cloned().collect();
        Ok(Method { name: listed.name, rules, is_local, is_kubernetes })
    });
    try_join_all(read).await
}

impl Method {
    /// The names that its selectors mention, and [`ANY`].
    pub fn names(&self) -> BTreeSet<&str> {
        self.rules.iter().flat_map(|rule| selector::literals(&rule.selector)).chain([ANY]).collect()
    }
}

impl<'a> Admission<'a> {
    pub fn by(rules: &'a [BindingRule], directory: &Directory, account: Account<'_>) -> Self {
        let mut admission = Self { rules: Vec::new(), grants: Grants::default(), is_in_doubt: false };
        for rule in rules {
            match selector::selects(&rule.selector, account) {
                Some(true) => admission.bind(rule, directory, account),
                Some(false) => {}
                None => admission.is_in_doubt = true,
            }
        }
        admission
    }

    fn bind(&mut self, rule: &'a BindingRule, directory: &Directory, account: Account<'_>) {
        let fill = |text: &str| {
            text.replace("${serviceaccount.name}", account.name)
                .replace("${serviceaccount.namespace}", account.namespace)
                .to_lowercase()
        };
        let (name, grants) = (fill(&rule.bind_name), &mut self.grants);
        match rule.bind_type.as_str() {
            _ if name.contains("${") => return self.is_in_doubt = true,
            "service" => grants
                .service_identities
                .get_or_insert_default()
                .push(ServiceIdentity { name, datacenters: None }),
            "node" => grants
                .node_identities
                .get_or_insert_default()
                .push(NodeIdentity { name, datacenter: directory.datacenter.clone() }),
            "role" => {
                let Some(bound) = directory.role_named(&name) else { return };
                grants.roles.get_or_insert_default().push(Link { id: bound.id.clone(), name });
            }
            "policy" if name == MANAGEMENT_POLICY => grants
                .policies
                .get_or_insert_default()
                .push(Link { id: MANAGEMENT_POLICY_ID.to_owned(), name }),
            "templated-policy" => {
                let variables =
                    rule.bind_vars.as_ref().map(|given| Link { id: String::new(), name: fill(&given.name) });
                grants.templated_policies.get_or_insert_default().push(TemplatedPolicy {
                    template: name,
                    variables,
                    datacenters: None,
                });
            }
            _ => return self.is_in_doubt = true,
        }
        self.rules.push(rule);
    }
}
