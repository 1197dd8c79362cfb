use crate::areas::helm::REMAINS;
use crate::areas::helm::facts::{Facts, Leftovers};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::model::{Command, ObjectRef, Problem};

pub const CHECK: Check<Facts> = Check::new(&[&LEFTOVERS], super::SUBJECTS, run).needs(&[REMAINS]);

const LEFTOVERS: Code = Code {
    name: "helm/leftovers",
    meaning: "A Consul installation was removed, and its claims or the Secrets that its Jobs made are still there. The next install \
              of that name takes them over: with only the claims, its init Job finds no token; with only the Secrets, Consul \
              refuses theirs.",
    symptom: "ACLs already bootstrapped but unable to find the bootstrap token in the secrets backend\n\
              Unexpected response code: 403 (ACL not found)",
    repair: "Manual: keep them all to get the old data back, or delete them all. A backup needs the bootstrap token.",
};

fn run(facts: &Facts, out: &mut Findings) -> Result<(), Problem> {
    for leftovers in facts.leftovers.known()?.into_iter().flatten() {
        if let Some(finding) = finding(leftovers) {
            out.within(&leftovers.set, |out| out.find(finding));
        }
    }
    for problem in [&facts.unlisted_claims, &facts.unlisted_secrets].into_iter().flatten() {
        out.unchecked(None, problem.clone());
    }
    Ok(())
}

fn finding(leftovers: &Leftovers) -> Option<Finding> {
    let Leftovers { set, claims, bootstrap_token, other_secrets } = leftovers;
    let secrets: Vec<&ObjectRef> = bootstrap_token.iter().chain(other_secrets).collect();
    let all: Vec<&ObjectRef> = claims.iter().chain(secrets.iter().copied()).collect();
    let consequence = match (claims.is_empty(), bootstrap_token) {
        (true, _) => {
            "A new install of that name would take over a bootstrap token that its Consul does not know."
        }
        (false, None) => {
            "A new install of that name would start with the old data, and with no bootstrap token for any ACLs in it."
        }
        (false, Some(_)) => {
            "A new install of that name would start with the old data, and fail if only a part of it is deleted."
        }
    };
    let names: Vec<String> = all.iter().map(ToString::to_string).collect();
    let delete = Command::kubectl(&["delete"]).args(&names.iter().map(String::as_str).collect::<Vec<_>>());
    let remedy = Remedy::manual(
        "keep them all if you want that data back; otherwise delete them all, which cannot be undone",
    )
    .steps(bootstrap_token.iter().map(|token| {
        format!("A backup of that Consul brings its ACLs back, and you then need the token in {token}. If you keep any backup, first store that token with it.")
    }))
    .command(delete.args(&["-n", set.namespace.as_deref()?]));
    let finding = LEFTOVERS.at(
        Severity::Warning,
        (*all.first()?).clone(),
        format!("The Consul of {set} was removed, and left these. {consequence}"),
    );
    Some(Finding { also_about: all.into_iter().cloned().collect(), ..finding.evidence(names).repair(remedy) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::areas::helm::fixture::report;
    use crate::model::Kind;
    use crate::model::Reading;
    use crate::testing::{lines, unchecked_lines};

    fn facts(leftovers: Vec<Leftovers>) -> Facts {
        Facts {
            releases: Reading::Found(Vec::new()),
            leftovers: Reading::Found(leftovers),
            ..Facts::default()
        }
    }

    #[test]
    fn one_installation_gives_one_warning_and_one_command() {
        let mut report = report(facts(vec![Leftovers {
            set: Kind::StatefulSet.named("a", "mesh-server"),
            claims: vec![Kind::PersistentVolumeClaim.named("a", "data-0")],
            bootstrap_token: Some(Kind::Secret.named("a", "token")),
            other_secrets: vec![Kind::Secret.named("a", "ca")],
        }]));
        assert_eq!(lines(&report), ["warning helm/leftovers persistentvolumeclaim/data-0 manual"]);
        let remedy = report.findings.remove(0).repair.unwrap();
        assert!(remedy.steps[0].contains("need the token in secret/token"));
        let command = remedy.commands[0].to_string();
        assert!(
            command.ends_with("delete persistentvolumeclaim/data-0 secret/token secret/ca -n a"),
            "{command}"
        );
    }

    #[test]
    fn claims_that_may_not_be_listed_are_not_checked() {
        let report = report(Facts { unlisted_claims: Some(Problem::forbidden("list")), ..facts(Vec::new()) });
        assert_eq!(unchecked_lines(&report), ["cluster: forbidden: list"]);
    }
}
