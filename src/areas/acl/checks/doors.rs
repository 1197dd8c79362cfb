//! Consul works, and lets in more than it should.

use crate::areas::acl::facts::Acls;
use crate::areas::acl::needs::DOORS;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::text::{count, some_of};
use crate::model::{Kind, Problem};

pub const CHECK: Check<Acls> =
    Check::new(&[&ANONYMOUS, &BINDING, &UNHELD], &[Kind::StatefulSet], run).needs(&[DOORS]);
pub const DEFAULT_CHECK: Check<Acls> = Check::new(&[&DEFAULT_ALLOW], &[Kind::StatefulSet], default_policy);

pub const ANONYMOUS: Code = Code {
    name: "acl/anonymous-writes",
    meaning: "A policy of the anonymous token lets a request with no token write something, or read the ACLs or the gossip keys. \
              Reading nodes and services, as DNS needs, is no finding.",
    symptom: "",
    repair: "Manual, since something may rely on it: give that caller a token, and then unlink the policy from the anonymous token.",
};

const DEFAULT_ALLOW: Code = Code {
    name: "acl/default-allow",
    meaning: "The default policy is `allow`, so a request with no token may do all that no rule forbids, except to see or change ACLs.",
    symptom: "",
    repair: "Manual: once every caller has a token, set `acl.default_policy` to `deny`.",
};

const BINDING: Code = Code {
    name: "acl/binding-rule-manages",
    meaning: "A binding rule gives a role with `acl:write` to every ServiceAccount of a namespace, or of the cluster. A rule that \
              names its account, as the chart's do, is no finding.",
    symptom: "",
    repair: "Manual: narrow the rule's selector to the account that needs it, and delete the tokens that others got by it.",
};

const UNHELD: Code = Code {
    name: "acl/management-token-unheld",
    meaning: "A token has `global-management`, and no Secret, ConfigMap or workload that the audit can see holds it. A person may; \
              or it was lost, or revoked and then revived by a restore. It is judged only where the bootstrap Secret's token works.",
    symptom: "",
    repair: "Manual: delete it, unless you know who holds it.",
};

fn run(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    consul.require_one_cluster()?;
    consul.require_an_agent()?;
    let Some(doors) = consul.doors.known()? else { return Ok(()) };
    let (set, mut findings) = (consul.set(), Vec::new());
    if !doors.anonymous.is_empty() {
        let remedy = Remedy::manual(
            "give a token to whatever relies on it, and then take those rules from the anonymous token",
        );
        let finding = ANONYMOUS.at(
            Severity::Error,
            set.clone(),
            "Anyone who reaches Consul has these rights, with no token.",
        );
        findings.push(finding.evidence(&doors.anonymous).repair(remedy));
    }
    if !doors.bindings.is_empty() {
        let lines = doors.bindings.iter().map(|open| {
            let who = open
                .namespace
                .as_ref()
                .map_or("every namespace".to_owned(), |name| format!("the namespace {name}"));
            format!("rule {} of {} admits {who} to {}", open.id, open.method, open.through)
        });
        let finding = BINDING.at(
            Severity::Error,
            set.clone(),
            "Any pod that a binding rule admits here can log in and manage Consul's ACLs.",
        );
        findings.push(
            finding
                .evidence(lines)
                .repair(Remedy::manual("narrow its selector to the account that needs it")),
        );
    }
    if let Some(unheld) =
        out.known(&set, doors.unheld.known()).flatten().filter(|unheld| !unheld.tokens.is_empty())
    {
        let lines = unheld.tokens.iter().map(|token| {
            format!(
                "accessor {}{}",
                token.accessor,
                if token.was_replaced { ": an earlier bootstrap token, which is valid" } else { "" }
            )
        });
        let delete = unheld.tokens.iter().map(|token| {
            consul.installation.consul_command(&["acl", "token", "delete", "-id", &token.accessor])
        });
        let message =
            format!("No known Secret or config holds {}.", count(unheld.tokens.len(), "management token"));
        let remedy = Remedy::manual("delete each one whose holder you do not know").commands(delete);
        findings.push(
            UNHELD
                .at(Severity::Info, set.clone(), message)
                .evidence(lines.chain(unheld.gaps.clone()))
                .repair(remedy),
        );
    }
    if !doors.doubts.is_empty() {
        // Enterprise's namespaces always leave a doubt, which must not fail each of its audits.
        let reason = format!("this tool cannot evaluate {}", some_of(&doors.doubts));
        out.note(format!("Strangers may have more rights in {} than were found: {reason}.", set.in_full()));
        out.concerning(&[&ANONYMOUS, &BINDING], |out| {
            out.unchecked_if_named(Problem::new(reason, "read those rules yourself"));
            Ok(())
        });
    } else if findings.is_empty() {
        out.pass(&set);
    }
    for finding in findings {
        out.find(finding);
    }
    Ok(())
}

fn default_policy(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    consul.require_one_cluster()?;
    consul.require_an_agent()?;
    let set = consul.set();
    let open: Vec<&String> = consul
        .agents()
        .filter(|agent| agent.default_policy.as_deref() == Some("allow"))
        .map(|agent| &agent.node)
        .collect();
    if open.is_empty() {
        out.pass(&set);
        return Ok(());
    }
    let finding =
        DEFAULT_ALLOW.at(Severity::Warning, set, "A request with no token may do all that no rule forbids.");
    let evidence = format!("the default policy is allow on {}", some_of(open));
    out.find(
        finding
            .evidence([evidence])
            .repair(Remedy::manual("give every caller a token, and then set acl.default_policy to deny")),
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::areas::acl::door_facts::*;
    use crate::areas::acl::fixture::*;
    use crate::model::Reading;

    #[test]
    fn each_open_door_is_a_finding_and_closed_ones_are_none() {
        let with = |doors| findings(&Acls { doors: Reading::Found(doors), ..healthy() });
        let closed = Doors { unheld: Reading::Found(Unheld::default()), ..Doors::default() };
        assert_eq!(with(closed.clone()), NONE);
        assert_eq!(
            with(Doors { anonymous: vec!["key:write".into()], ..closed.clone() }),
            ["error acl/anonymous-writes statefulset/consul-server manual"]
        );
        let binding =
            OpenBinding { id: "a".into(), method: "b".into(), namespace: None, through: "c".into() };
        assert_eq!(
            with(Doors { bindings: vec![binding], ..closed.clone() }),
            ["error acl/binding-rule-manages statefulset/consul-server manual"]
        );
        let unheld = Reading::Found(Unheld {
            tokens: vec![UnheldToken { accessor: "a".into(), was_replaced: true }],
            gaps: vec![],
        });
        assert_eq!(
            with(Doors { unheld, ..closed }),
            ["info acl/management-token-unheld statefulset/consul-server manual"]
        );
    }

    #[test]
    fn a_rule_that_cannot_be_evaluated_does_not_pass() {
        let with = |doubts: &[&str]| {
            let doubts = doubts.iter().map(ToString::to_string).collect();
            report(
                &Acls {
                    doors: Reading::Found(Doors { doubts, unheld: Reading::Absent, ..Doors::default() }),
                    ..healthy()
                },
                &crate::audit::Selection::default(),
            )
        };
        let (clear, doubted) = (with(&[]), with(&["the binding rule a of b"]));
        assert_eq!(doubted.passed() + 1, clear.passed());
        assert!(
            doubted.notes.iter().any(|note| note.message.contains("cannot evaluate the binding rule a of b"))
        );
    }

    #[test]
    fn one_server_that_allows_by_default_is_enough() {
        let mut consul = healthy();
        found(&mut consul.servers[1].agent).default_policy = Some("allow".into());
        assert_eq!(findings(&consul), ["warning acl/default-allow statefulset/consul-server manual"]);
    }
}
