use super::{grant_gaps, report};
use crate::areas::kubeadm::facts::Kubeadm;
use crate::areas::kubeadm::lack::lack;
use crate::areas::kubeadm::needs::GRANTS;
use crate::areas::kubeadm::repairs::RebindGrant;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::{Kind, Problem};

pub const CHECK: Check<Kubeadm> =
    Check::new(&[&MISDIRECTED], &[Kind::ClusterRoleBinding, Kind::RoleBinding], run).needs(&[GRANTS]);

pub const MISDIRECTED: Code = Code {
    name: "kubeadm/binding-misdirected",
    meaning: "One of kubeadm's bindings refers to another role. It is an error if its subjects lack the right, and \
              otherwise a warning: kubeadm's next upgrade fails on it.",
    symptom: "cannot change roleRef",
    repair: "Opt-in: replace the binding, keeping its subjects, labels and annotations. A stand-in holds them \
             meanwhile, so there is no gap in access, and a run that is cut short is finished by the next. Manual \
             if you hold rights through that binding yourself.",
};

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(kubeadm: &Kubeadm, out: &mut Findings) -> Result<(), Problem> {
    for (id, facts) in &kubeadm.grants {
        let grant = kubeadm.grant(*id);
        let binding = grant.binding.clone();
        let Some(existing) = out.known(&binding, facts.binding.known()) else { continue };
        let (message, cost) = match &facts.misdirected {
            Some((role, subjects)) => (
                format!(
                    "This binding refers to {role}, not to {}. kubeadm cannot change that, and stops at it.",
                    grant.role
                ),
                format!("Its subjects lose {role} and get {}: {}.", grant.role, subjects.join(", ")),
            ),
            None if facts.has_stand_in => (
                "A replacement of this binding was cut short.".to_owned(),
                "It deletes the stand-in, once the binding has its subjects.".to_owned(),
            ),
            None => {
                if existing.is_some() {
                    out.pass(&binding);
                }
                continue;
            }
        };
        let lacks = matches!(lack(kubeadm, *id), Ok(Some(_)));
        let remedy =
            Remedy::opt_in("replace the binding and keep its subjects, verify", RebindGrant(grant), cost);
        let remedy = grant_gaps::costs(kubeadm, *id).into_iter().fold(remedy, Remedy::costing);
        let finding =
            MISDIRECTED.at(if lacks { Severity::Error } else { Severity::Warning }, binding, message);
        report(
            kubeadm,
            out,
            finding.evidence(lacks.then(|| grant_gaps::symptom(kubeadm, *id))).repair(remedy),
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::areas::kubeadm::fixture::*;

    #[test]
    fn another_role_is_one_finding_whose_severity_follows_the_effect() {
        let mut kubeadm = healthy();
        grant(&mut kubeadm, GrantId::GetNodes).misdirected = Some(("ClusterRole view".into(), Vec::new()));
        let line = |severity| {
            [format!("{severity} kubeadm/binding-misdirected clusterrolebinding/kubeadm:get-nodes opt-in")]
        };
        assert_eq!(findings(&kubeadm), line("warning"));
        grant(&mut kubeadm, GrantId::GetNodes).denied = Reading::Found(vec!["the tokens".into()]);
        assert_eq!(findings(&kubeadm), line("error"));
    }

    #[test]
    fn a_stand_in_that_was_left_is_found_under_the_same_code() {
        let mut kubeadm = healthy();
        grant(&mut kubeadm, GrantId::GetNodes).binding = Reading::Absent;
        grant(&mut kubeadm, GrantId::GetNodes).has_stand_in = true;
        assert_eq!(
            findings(&kubeadm),
            ["warning kubeadm/binding-misdirected clusterrolebinding/kubeadm:get-nodes opt-in"]
        );
    }
}
