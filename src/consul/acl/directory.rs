//! The roles and policies of one datacenter, from which a token's rights are put together.

use std::collections::{BTreeMap, BTreeSet};

use futures::stream::{self, StreamExt, TryStreamExt};

use super::permission::{Level, Resource};
use super::rights::{Origin, Rights, Source, applies};
use super::rules::{Rule, Rules};
use crate::client::consul::{Agent, ConsulError, Grants, MANAGEMENT_POLICY_ID, Role, Token};
use crate::consul::Settings;
use strum::IntoEnumIterator;

pub const MANAGEMENT_POLICY: &str = "global-management";
/// How many policies are read at once: as many as one connection carries.
const AT_ONCE: usize = 8;

#[derive(Default)]
pub struct Directory {
    pub datacenter: String,
    pub allows_by_default: Option<bool>,
    /// By ID, as are the policies.
    pub roles: BTreeMap<String, Role>,
    policies: BTreeMap<String, Source>,
    /// The names of the policies that the init Job writes again at each upgrade.
    pub chart_policies: BTreeSet<String>,
}

impl Directory {
    /// Reads the roles, which takes only `acl:read`. No policy is known yet but the built-in one.
    pub async fn open(agent: &Agent, settings: &Settings) -> Result<Self, ConsulError> {
        let (roles, announced) = tokio::try_join!(agent.roles(), agent.announced_default_policy())?;
        let configured =
            settings.default_policy.clone().or(settings.unread.is_none().then(|| "allow".to_owned()));
        // The rules of the management policy are fixed, and Enterprise's form of them could not be evaluated.
        let everything = Rules::of(Resource::iter().map(|resource| Rule::for_all(resource, Level::Write)));
        let management = Source::new(Origin::Policy(MANAGEMENT_POLICY.to_owned()), everything);
        Ok(Self {
            datacenter: settings.own_datacenter().to_owned(),
            allows_by_default: announced.or(configured).map(|policy| policy == "allow"),
            roles: roles.into_iter().map(|role| (role.id.clone(), role)).collect(),
            policies: [(MANAGEMENT_POLICY_ID.to_owned(), management)].into(),
            ..Self::default()
        })
    }

    /// Reads the policies that these link to. Consul's list of policies leaves their rules out.
    pub async fn load<'a>(
        &mut self,
        agent: &Agent,
        all: impl IntoIterator<Item = &'a Grants>,
    ) -> Result<(), ConsulError> {
        let linked = all.into_iter().flat_map(|grants| self.policy_ids(grants));
        let unread: BTreeSet<String> =
            linked.filter(|id| !self.policies.contains_key(*id)).cloned().collect();
        let agent = agent.uncached();
        let mut read = stream::iter(&unread).map(|id| agent.policy_by_id(id)).buffer_unordered(AT_ONCE);
        while let Some(policy) = read.try_next().await? {
            let Some(policy) = policy else { continue };
            if policy.description.to_lowercase().ends_with(" token policy") {
                self.chart_policies.insert(policy.name.clone());
            }
            self.policies.insert(policy.id.clone(), Source::of_policy(&policy, &self.datacenter));
        }
        Ok(())
    }

    pub fn role_named(&self, name: &str) -> Option<&Role> {
        self.roles.values().find(|role| role.name == name)
    }

    /// Whether the token or role has `global-management`, itself or by a role.
    pub fn has_management_policy(&self, grants: &Grants) -> bool {
        self.policy_ids(grants).any(|id| id == MANAGEMENT_POLICY_ID)
    }

    pub fn rights_of(&self, token: &Token) -> Rights {
        let mut rights = self.rights(token);
        rights.sources.extend(
            (token.legacy || token.rules.is_some())
                .then(|| Source::new(Origin::LegacyRules, Rules::unknown())),
        );
        rights.sources.extend(
            (!token.namespace.is_empty()).then(|| Source::new(Origin::NamespaceDefaults, Rules::unknown())),
        );
        rights
    }

    pub fn rights(&self, grants: &Grants) -> Rights {
        let (mut sources, here) = (Vec::new(), self.datacenter.as_str());
        // Where one identity of a service is for all datacenters and another only for others, versions of Consul disagree.
        let is_disputed = |service: &str| {
            let all =
                self.with_roles(grants).flat_map(|(_, grants)| grants.service_identities.iter().flatten());
            let joined: Vec<String> = all
                .filter(|one| one.name == service)
                .filter_map(|one| one.datacenters.clone())
                .flatten()
                .collect();
            !applies(Some(&joined), here)
        };
        let of_service = |name: &str| match Source::of_service(name) {
            source if is_disputed(name) => Source::new(
                source.origin,
                Rules { list: Vec::new(), doubts: [Resource::Node, Resource::Service].into() },
            ),
            source => source,
        };
        for (role, own) in self.with_roles(grants) {
            let policies =
                own.policies.iter().flatten().filter_map(|link| self.policies.get(&link.id).cloned());
            let services = own
                .service_identities
                .iter()
                .flatten()
                .filter(|one| applies(one.datacenters.as_deref(), here));
            let nodes = own.node_identities.iter().flatten().filter(|one| one.datacenter == here);
            let templates = own
                .templated_policies
                .iter()
                .flatten()
                .filter(|one| applies(one.datacenters.as_deref(), here));
            let all = policies
                .chain(services.map(|one| of_service(&one.name)))
                .chain(nodes.map(|one| Source::of_node(&one.name)))
                .chain(templates.map(|one| {
                    Source::of_template(&one.template, one.variables.as_ref().map_or("", |given| &given.name))
                }));
            sources.extend(all.map(|source| Source { role: role.map(str::to_owned), ..source }));
        }
        Rights { sources, allows_by_default: self.allows_by_default }
    }

    fn policy_ids<'a>(&'a self, grants: &'a Grants) -> impl Iterator<Item = &'a String> {
        self.with_roles(grants).flat_map(|(_, grants)| grants.policies.iter().flatten()).map(|link| &link.id)
    }

    fn with_roles<'a>(&'a self, grants: &'a Grants) -> impl Iterator<Item = (Option<&'a str>, &'a Grants)> {
        let roles = grants.roles.iter().flatten().filter_map(|link| self.roles.get(&link.id));
        [(None, grants)].into_iter().chain(roles.map(|role| (Some(role.name.as_str()), &role.grants)))
    }
}
