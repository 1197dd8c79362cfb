//! Asks the evaluator what the anonymous token and strangers may do, and looks for the holders of management tokens.

use super::UsableAgent;
use crate::areas::acl::door_facts::{Doors, OpenBinding, Unheld, UnheldToken};
use crate::client::consul::{ANONYMOUS_ACCESSOR, Agent, ConsulError, Token};
use crate::consul::acl::admission::{self, ANY, Admission};
use crate::consul::acl::directory::Directory;
use crate::consul::acl::holders::{Holder, HolderIndex};
use crate::consul::acl::permission::{Level, Permission, Resource};
use crate::consul::acl::rights::{Basis, Decision, Verdict};
use crate::consul::acl::selector::Account;
use crate::consul::{Session, TokenRole};
use crate::model::Problem;

/// The reads are spread over two agents.
pub async fn read(session: &Session<'_>, [agent, other]: [UsableAgent<'_>; 2]) -> Result<Doors, Problem> {
    let (agent, other, explain) = (agent?, other?, |error| session.explain(error));
    let (mut directory, methods, ()) = tokio::try_join!(
        Directory::open(agent, &session.installation.settings),
        admission::methods(other, session.installation),
        agent.prefetch_tokens()
    )
    .map_err(explain)?;
    let (mut anonymous, mut managing) = (Token::default(), Vec::new());
    let sort = |token: Token| {
        if token.accessor == ANONYMOUS_ACCESSOR {
            anonymous = token;
        } else if token.auth_method.is_empty() && directory.has_management_policy(&token) {
            managing.push(token);
        }
    };
    agent.each_token(sort).await.map_err(explain)?;
    let mut doors = Doors::default();
    add_bindings(&mut doors, agent, &mut directory, &methods, &anonymous).await.map_err(explain)?;
    add_anonymous(&mut doors, &directory, &anonymous);
    Ok(Doors { unheld: unheld(session, agent, &managing).await.into(), ..doors })
}

/// Adds the dangerous rights that rules give to the anonymous token. What the default policy allows is a finding of its own.
fn add_anonymous(doors: &mut Doors, directory: &Directory, anonymous: &Token) {
    let rights = directory.rights_of(anonymous);
    let is_dangerous = |one: &Permission| {
        one.level == Level::Write || matches!(one.resource, Resource::Acl | Resource::Keyring)
    };
    for permission in Permission::all().filter(is_dangerous) {
        let Decision { verdict, basis } = rights.decide(&permission);
        match basis {
            Basis::Rule(_) if verdict == Verdict::Allowed => {
                doors.anonymous.push(format!("{}, by {basis}", permission.right()));
            }
            Basis::Doubt(source) => drop(doors.doubts.insert(format!("{source} of the anonymous token"))),
            Basis::Rule(_) | Basis::DefaultPolicy => {}
        }
    }
}

/// Tries an account that no rule names, in each namespace that a rule may single out. It also reads the policies of `anonymous`.
async fn add_bindings(
    doors: &mut Doors,
    agent: &Agent,
    directory: &mut Directory,
    methods: &[admission::Method],
    anonymous: &Token,
) -> Result<(), ConsulError> {
    let (mut strangers, mut doubted) = (Vec::new(), Vec::new());
    for method in methods.iter().filter(|method| method.is_kubernetes) {
        for rule in &method.rules {
            let named_roles = directory
                .roles
                .values()
                .map(|role| role.name.as_str())
                .filter(|_| rule.bind_name.contains("namespace}"));
            for namespace in method.names().into_iter().chain(named_roles) {
                let Admission { grants, is_in_doubt, .. } =
                    Admission::by(std::slice::from_ref(rule), directory, Account { namespace, name: ANY });
                // An identity never manages the ACLs.
                doubted.extend(
                    (is_in_doubt && ["policy", "role"].contains(&rule.bind_type.as_str())).then_some(rule),
                );
                strangers.extend(
                    (grants.roles.is_some() || grants.policies.is_some())
                        .then(|| (rule, namespace.to_owned(), grants)),
                );
            }
        }
    }
    directory.load(agent, strangers.iter().map(|(.., grants)| grants).chain([&anonymous.grants])).await?;
    let open = &mut doors.bindings;
    for (rule, namespace, grants) in strangers {
        let rights = directory.rights(&grants);
        let decision = rights.decide(&Permission::new(Resource::Acl, Level::Write));
        doubted.extend((decision.verdict == Verdict::Unknown).then_some(rule));
        if decision.verdict == Verdict::Allowed
            && !open.iter().any(|known| known.id == rule.id && known.namespace.is_none())
        {
            let namespace = Some(namespace).filter(|name| name != ANY);
            open.push(OpenBinding {
                id: rule.id.clone(),
                method: rule.auth_method.clone(),
                namespace,
                through: decision.basis.to_string(),
            });
        }
    }
    doors
        .doubts
        .extend(doubted.iter().map(|rule| format!("the binding rule {} of {}", rule.id, rule.auth_method)));
    Ok(())
}

async fn unheld(session: &Session<'_>, agent: &Agent, managing: &[Token]) -> Result<Option<Unheld>, Problem> {
    let stored = session
        .stored
        .found()
        .and_then(Option::as_ref)
        .filter(|_| session.installation.token_role != TokenRole::Replication);
    let Some(stored) = stored else { return Ok(None) };
    let in_use = agent.own_token().await.map_err(|error| session.explain(error))?;
    let Ok(own) = agent.with_token(Some(stored.clone())).own_token().await else { return Ok(None) };
    let others: Vec<&Token> = managing
        .iter()
        .filter(|token| ![&own.accessor, &in_use.accessor].contains(&&token.accessor))
        .collect();
    if others.is_empty() {
        return Ok(Some(Unheld::default()));
    }
    let holders = Box::pin(HolderIndex::read(&session.cluster.kube, session, agent, &others)).await?;
    let tokens = others.iter().filter_map(|token| {
        let found = holders.of(session.installation, token);
        found
            .iter()
            .all(Holder::is_retired)
            .then(|| UnheldToken { accessor: token.accessor.clone(), was_replaced: !found.is_empty() })
    });
    Ok(Some(Unheld { tokens: tokens.collect(), gaps: holders.notes.clone() }))
}
