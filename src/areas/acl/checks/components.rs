//! The tokens and logins of the chart's other workloads.

use super::{bootstrap_token, init_job};
use crate::areas::acl::facts::{ComponentSecret, Consul, Login, LoginGap};
use crate::areas::acl::repairs::ReissueComponentToken;
use crate::audit::{Check, Code, Finding, Remedy, Severity, Sheet};
use crate::client::kube::{Kind, ObjectRef};
use crate::client::{Problem, Reading};
use crate::term::text::quote;

pub const CHECK: Check<Consul> = Check { codes: &[&MISSING, &INVALID, &LOGIN_BROKEN], run };

const REPAIR: &str = "Safe where the component's policy exists and a pod uses the Secret: store a new token, and name the \
                      workloads to restart. Manual where the policy is gone, since rules are never invented: run the \
                      init Job again.";

const MISSING: Code = Code {
    name: "acl/component-token-missing",
    meaning: "A pod needs a Secret `PREFIX-COMPONENT-acl-token` that is absent or holds no token, so it cannot start.",
    symptom: "secret \"consul-client-acl-token\" not found",
    repair: REPAIR,
};

const INVALID: Code = Code {
    name: "acl/component-token-invalid",
    meaning: "Consul does not know the token in a component's Secret, or its policy was deleted. The init Job never notices, because the Secret \
              exists. It is `info`, and its repair opt-in, if no pod uses the Secret.",
    symptom: "Unexpected response code: 403 (ACL not found)",
    repair: REPAIR,
};

const LOGIN_BROKEN: Code = Code {
    name: "acl/component-login-broken",
    meaning: "From chart 0.42, components log in to get their tokens. The auth method, binding rule or role that a \
              workload needs for that is gone, so its next pod will not start.",
    symptom: "unable to log in: Unexpected response code: 403",
    repair: "Manual: run the init Job again.",
};

fn run(consul: &Consul, sheet: &mut Sheet<'_>) -> Result<(), Problem> {
    let Some(components) =
        consul.components.known()?.filter(|_| !bootstrap_token::explains_all(consul, sheet))
    else {
        return Ok(());
    };
    for secret in &components.secrets {
        let name = consul.installation.object(Kind::Secret, &secret.name);
        match secret.works.known() {
            Err(problem) => sheet.unchecked(Some(name), problem),
            Ok(Some(true)) => sheet.pass(&name),
            Ok(_) => sheet.find(broken_secret(consul, secret, name)),
        }
    }
    if sheet.selection.wants(&LOGIN_BROKEN) {
        logins(consul, &components.logins, sheet)?;
    }
    components.incomplete.clone().map_or(Ok(()), Err)
}

fn broken_secret(consul: &Consul, secret: &ComponentSecret, name: ObjectRef) -> Finding {
    let (code, severity, message) = match (&secret.works, secret.users.is_empty()) {
        (Reading::Absent, _) => (
            &MISSING,
            init_job::severity(consul),
            "A pod needs this Secret, which is absent or holds no token.",
        ),
        (_, false) => (
            &INVALID,
            Severity::Error,
            "The token in this Secret is unknown to Consul or has no rights left, so its pods are denied.",
        ),
        (_, true) => (
            &INVALID,
            Severity::Info,
            "The token in this Secret is unknown to Consul or has no rights left. No pod here uses it.",
        ),
    };
    let remedy = init_job::holding_back(consul, remedy(consul, secret, &name));
    let users = secret.users.iter().map(|user| format!("used by {user}"));
    code.at(severity, name, message).evidence(users).repair(remedy)
}

fn remedy(consul: &Consul, secret: &ComponentSecret, name: &ObjectRef) -> Remedy {
    if let Some(blocked) = bootstrap_token::blocks(consul) {
        return blocked;
    }
    let policy = match secret.policy.known() {
        Err(problem) => return Remedy::manual(format!("a token cannot be made from here: {problem}")),
        Ok(Some(policy)) if consul.primary().is_none() => policy.clone(),
        Ok(policy) => {
            let why =
                if policy.is_some() { "this is a secondary datacenter" } else { "its policy is gone too" };
            let mut remedy = init_job::run_again(
                consul,
                &format!("{why}, so let the init job make the token; it skips a Secret that exists"),
            );
            if !secret.works.is_absent() {
                let save = format!(
                    "kubectl get {} -o yaml > {}",
                    name.arguments(),
                    quote(&format!("{}.yaml", name.name))
                );
                remedy.commands.splice(0..0, [save, format!("kubectl delete {}", name.arguments())]);
            }
            return remedy;
        }
    };
    let action = ReissueComponentToken {
        installation: consul.installation.clone(),
        secret: name.clone(),
        policy,
        users: secret.users.clone(),
    };
    let restarts = action.restarts();
    if restarts.is_empty() {
        return Remedy::safe("store a new token, verify", action).opt_in(
            "It makes a credential that nothing here needs. A left-over Secret can simply be deleted.",
        );
    }
    Remedy {
        commands: restarts,
        ..Remedy::safe("store a new token, verify; then restart its pods yourself", action)
    }
}

/// They have one cause and one cure, so they are one finding.
fn logins(consul: &Consul, logins: &[Login], sheet: &mut Sheet<'_>) -> Result<(), Problem> {
    let set = consul.installation.stateful_set();
    let gaps = logins.iter().filter_map(|Login { workload, method, gap }| {
        Some(match gap.found()? {
            LoginGap::Method => format!("{workload}: the auth method {method} does not exist"),
            LoginGap::Rule => format!("{workload}: {method} has no binding rule for it"),
            LoginGap::Role(role) => format!("{workload}: the role {role} does not exist"),
        })
    });
    let gaps: Vec<String> = gaps.collect();
    if !gaps.is_empty() {
        let finding = LOGIN_BROKEN.at(
            init_job::severity(consul),
            set,
            "Components cannot log in to Consul, so their next pods will not start.",
        );
        sheet.find(finding.evidence(gaps).repair(init_job::run_again(consul, "run the ACL init job again")));
    } else if logins.iter().any(|login| login.gap.is_absent()) {
        sheet.pass(&set);
    }
    logins.iter().try_for_each(|login| login.gap.known().map(drop))
}

#[cfg(test)]
mod tests {
    use crate::areas::acl::fixture::*;
    use crate::client::kube::Kind;

    fn secret(works: Reading<bool>, has_policy: bool, is_used: bool) -> String {
        let mut consul = healthy();
        found(&mut consul.components).secrets.push(ComponentSecret {
            name: "consul-client-acl-token".into(),
            works,
            policy: if has_policy { Reading::Found("client-token".into()) } else { Reading::Absent },
            users: is_used.then(|| Kind::DaemonSet.named("consul", "consul-client")).into_iter().collect(),
        });
        findings(&consul).concat().replace(" secret/consul-client-acl-token", "")
    }

    #[test]
    fn a_token_is_reissued_only_under_a_policy_that_exists() {
        assert_eq!(secret(Reading::Found(true), false, true), "");
        assert_eq!(secret(Reading::Found(false), true, true), "error acl/component-token-invalid safe");
        assert_eq!(secret(Reading::Found(false), false, true), "error acl/component-token-invalid manual");
        assert_eq!(secret(Reading::Absent, true, true), "error acl/component-token-missing safe");
    }

    #[test]
    fn a_left_over_secret_is_info_and_an_unreadable_one_no_finding() {
        assert_eq!(secret(Reading::Found(false), true, false), "info acl/component-token-invalid opt-in");
        assert_eq!(secret(Reading::Unreadable(problem("forbidden")), true, true), "");
    }

    #[test]
    fn all_broken_logins_are_one_finding() {
        let mut consul = healthy();
        let login = |gap| Login { workload: Kind::Deployment.named("consul", "a"), method: "m".into(), gap };
        found(&mut consul.components).logins = vec![login(Reading::Absent)];
        assert_eq!(findings(&consul), NONE);
        found(&mut consul.components)
            .logins
            .extend([LoginGap::Rule, LoginGap::Method].map(Reading::Found).map(login));
        assert_eq!(findings(&consul), ["error acl/component-login-broken statefulset/consul-server manual"]);
    }
}
