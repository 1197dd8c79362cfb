//! `why`.

use serde::Serialize;

use super::{Inquiry, Party, Ruling, TokenRow, Unanswered};
use crate::client::consul::{ANONYMOUS_ACCESSOR, Grants, Token};
use crate::consul::acl::holders::{Holder, HolderIndex};
use crate::consul::acl::permission::{Permission, Resource};
use crate::consul::acl::rights::{Basis, Origin, Rights, Verdict};
use crate::consul::acl::rules::Rule;
use crate::consul::acl::selector::Account;
use crate::inventory::Replica;
use crate::model::{Kind, ObjectRef, Problem};

#[derive(Serialize)]
pub struct Why {
    pub permission: Permission,
    /// A pod may hold several tokens, and an account may log in by several methods.
    pub answers: Vec<Answer>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    /// `None` for a login that is only worked out.
    pub token: Option<TokenRow>,
    pub service_account: Option<ObjectRef>,
    pub auth_method: Option<String>,
    #[serde(flatten)]
    pub ruling: Ruling,
    pub smallest_rule: Option<String>,
    pub advice: Vec<String>,
}

/// How the rights come to their holder, which decides where a rule must go.
#[derive(Clone, Copy)]
enum Route<'a> {
    Anonymous,
    Login(&'a str),
    Token,
}

impl Inquiry<'_> {
    /// A pod or account is first looked for in `namespace`.
    pub async fn why(
        mut self,
        party: &Party,
        permission: Permission,
        namespace: &str,
    ) -> Result<Why, Unanswered> {
        let named = self.token_starting_with(&party.name).map(|token| token.accessor.clone());
        let is_accessor = party.may_be_accessor() && party.name.parse::<uuid::Uuid>().is_ok();
        self.tokens
            .retain(|token| !is_accessor || named.as_ref().is_ok_and(|accessor| *accessor == token.accessor));
        let holders = self.holders().await?;
        // A short name such as `db` is also the start of some accessors, so objects come first.
        let pod = party.among(holders.search.pods.keys(), namespace)?;
        let pod = pod.and_then(|pod| holders.search.pods.get(pod));
        let account = pod.map(|pod| {
            Kind::ServiceAccount.named(pod.replica.pod.namespace.as_deref().unwrap_or_default(), &pod.account)
        });
        let is_held = |token: &&Token| {
            pod.is_some_and(|pod| {
                holders.of(self.session.installation, token).iter().any(|holder| is_for(holder, &pod.replica))
            })
        };
        let held: Vec<String> =
            self.tokens.iter().filter(is_held).map(|token| token.accessor.clone()).collect();
        let needs_accounts = held.is_empty() && !is_accessor;
        let accounts = if needs_accounts { self.accounts(None).await } else { Ok([].into()) };
        let accounts = match accounts {
            Err(error) if error.is_forbidden() => {
                self.accounts(party.namespace.as_deref().or(Some(namespace))).await
            }
            accounts => accounts,
        };
        let listed = accounts.as_ref().ok().into_iter().flat_map(|all| all.keys());
        let account = account.or(party.among(listed, namespace)?.cloned());
        let answers = match (account, named) {
            _ if !held.is_empty() => self.of_tokens(&holders, &held, &permission).await?,
            (Some(account), _) => {
                let name = accounts
                    .ok()
                    .and_then(|mut all| all.remove(&account))
                    .unwrap_or_else(|| account.name.clone());
                self.of_account(&account, &name, &permission).await?
            }
            (None, Ok(accessor)) if party.may_be_accessor() => {
                self.of_tokens(&holders, &[accessor], &permission).await?
            }
            (None, Err(unknown))
                if party.may_be_accessor()
                    && party.name.chars().all(|c| c.is_ascii_hexdigit() || c == '-') =>
            {
                return Err(unknown);
            }
            (None, _) => {
                accounts.map_err(Problem::from)?;
                return Err(Unanswered::Usage(Problem::new(
                    "no token, pod or ServiceAccount has that name",
                    "give an accessor, pod/NAMESPACE/NAME or sa/NAMESPACE/NAME",
                )));
            }
        };
        Ok(Why { permission, answers, notes: holders.notes })
    }

    async fn of_tokens(
        &mut self,
        holders: &HolderIndex,
        accessors: &[String],
        permission: &Permission,
    ) -> Result<Vec<Answer>, Problem> {
        self.narrow(|token| accessors.contains(&token.accessor)).await?;
        // Each start of a container logs in again. The newest token of each kind stands for the others.
        self.tokens.reverse();
        self.tokens.dedup_by(|older, newer| !older.auth_method.is_empty() && older.grants == newer.grants);
        let answer = |token: &Token| {
            let row = self.row(holders, token);
            let route = match &row.auth_method {
                Some(method) => Route::Login(method),
                None if token.accessor == ANONYMOUS_ACCESSOR => Route::Anonymous,
                None => Route::Token,
            };
            let answer = self.answer(token, &self.directory.rights_of(token), route, permission);
            Answer { auth_method: row.auth_method.clone(), token: Some(row), ..answer }
        };
        Ok(self.tokens.iter().map(answer).collect())
    }

    async fn of_account(
        &mut self,
        object: &ObjectRef,
        name: &str,
        permission: &Permission,
    ) -> Result<Vec<Answer>, Problem> {
        let methods = self.methods().await?;
        let account = Account { namespace: object.namespace.as_deref().unwrap_or_default(), name };
        let logins = methods.iter().filter_map(|method| {
            let (admission, rights) = self.log_in(method, account)?;
            Some(Answer {
                auth_method: Some(method.name.clone()),
                ..self.answer(&admission.grants, &rights, Route::Login(&method.name), permission)
            })
        });
        let mut answers: Vec<Answer> = logins.collect();
        if answers.is_empty() {
            let decided_by =
                "the binding rules, of which none selects this account: it cannot log in".to_owned();
            let advice = "Run the pod as an account that connectInject.aclBindingRuleSelector selects, named as its Service; or give it a token in a Secret.";
            let ruling =
                Ruling { verdict: Verdict::Denied, decided_by, rule: None, source: None, role: None };
            answers.push(Answer {
                token: None,
                service_account: None,
                auth_method: None,
                ruling,
                smallest_rule: None,
                advice: vec![advice.to_owned()],
            });
        }
        Ok(answers
            .into_iter()
            .map(|answer| Answer { service_account: Some(object.clone()), ..answer })
            .collect())
    }

    fn answer(&self, grants: &Grants, rights: &Rights, route: Route<'_>, permission: &Permission) -> Answer {
        let decision = rights.decide(permission);
        let addition = rights.smallest_addition(permission).filter(|_| decision.verdict == Verdict::Denied);
        let obstacle = addition.as_ref().and_then(|addition| rights.obstacle(permission, addition));
        let mut advice =
            Vec::from_iter(obstacle.map(|rule| format!("First remove {rule}: no rule can outrank it.")));
        if decision.verdict == Verdict::Denied {
            let deciding = match decision.basis {
                Basis::Rule(cited) => Some(cited.source),
                _ => None,
            };
            let policies =
                deciding.into_iter().chain(&rights.sources).filter_map(|source| match &source.origin {
                    Origin::Policy(name) => Some(name),
                    _ => None,
                });
            advice.extend(self.where_to_add(grants, &policies.collect::<Vec<_>>(), route, permission));
        }
        Answer {
            token: None,
            service_account: None,
            auth_method: None,
            ruling: decision.into(),
            smallest_rule: addition.map(|rules| Rule::block(&rules)),
            advice,
        }
    }

    fn where_to_add(
        &self,
        grants: &Grants,
        policies: &[&String],
        route: Route<'_>,
        permission: &Permission,
    ) -> Vec<String> {
        let (charts, own): (Vec<&String>, Vec<&String>) =
            policies.iter().partition(|name| self.directory.chart_policies.contains(**name));
        let owner = charts.first().map(|name| {
            format!("The chart owns the policy {name}, and its init Job writes it again at each upgrade.")
        });
        let service = grants
            .service_identities
            .iter()
            .flatten()
            .next()
            .filter(|_| permission.resource == Resource::Service);
        let identity = service.filter(|_| matches!(route, Route::Login(_))).map(|service| {
            format!("A binding rule gives it the identity of the service {}, after its ServiceAccount. If it is meant to be another service, name the account after that.", service.name)
        });
        let place = match (route, own.first(), grants.roles.iter().flatten().next()) {
            (Route::Anonymous, ..) => {
                "The request had no token. Give its caller one: what the anonymous token may do, anyone may."
                    .to_owned()
            }
            (_, Some(policy), _) => {
                format!("Add the rule to the policy {policy}. Every token with that policy gains it.")
            }
            (_, None, Some(role)) => format!(
                "Put the rule in a policy of your own, and link that to the role {}. An upgrade keeps the link.",
                role.name
            ),
            (Route::Login(method), None, None) => format!(
                "Its rights come from a binding rule of {method}. Put the rule in a policy and a role of your own, add a binding rule to that method which gives the role to this ServiceAccount, and restart the pod."
            ),
            (Route::Token, None, None) => {
                "Put the rule in a policy of your own, and link that to the token.".to_owned()
            }
        };
        owner.into_iter().chain(identity).chain([place]).collect()
    }
}

fn is_for(holder: &Holder, replica: &Replica) -> bool {
    match holder {
        Holder::Server(pod) => *pod == replica.pod,
        Holder::Workload { workload, pod } => {
            *workload == replica.workload && pod.as_ref().is_none_or(|name| *name == replica.pod.name)
        }
        Holder::Stored(place) => {
            !holder.is_retired()
                && (place.object == replica.workload || place.used_by.contains(&replica.workload))
        }
        Holder::GonePod(_) => false,
    }
}
