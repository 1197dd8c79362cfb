use super::{join_fails, report};
use crate::areas::kubeadm::config;
use crate::areas::kubeadm::facts::{Content, Kubeadm, Stored};
use crate::areas::kubeadm::phases::{self, Phase};
use crate::audit::{Check, Code, Findings, Severity, Suspect};
use crate::model::{Kind, ObjectRef, Problem, Reading};

pub const CHECK: Check<Kubeadm> = Check::new(&[&MISSING], &[Kind::ConfigMap], run)
    .may_follow(&[Suspect::Finding(&super::init::INCOMPLETE)]);

const MISSING: Code = Code {
    name: "kubeadm/config-missing",
    meaning: "The ConfigMap `kubeadm-config` or `kubelet-config` is absent, empty or unparsable. No node can join, \
              and `kubeadm upgrade` stops.",
    symptom: "unable to fetch the kubeadm-config ConfigMap: failed to get config map: configmaps \"kubeadm-config\" not found",
    repair: "Manual: `kubeadm init phase upload-config`, with the original config. Its content is never invented.",
};

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(kubeadm: &Kubeadm, out: &mut Findings) -> Result<(), Problem> {
    judge(kubeadm, out, config::cluster_object(), &kubeadm.config, Phase::UploadConfig);
    judge(kubeadm, out, kubeadm.kubelet_config_object(), &kubeadm.kubelet_config, Phase::UploadKubeletConfig);
    Ok(())
}

fn judge<T>(
    kubeadm: &Kubeadm,
    out: &mut Findings,
    object: ObjectRef,
    map: &Reading<Stored<T>>,
    phase: Phase,
) {
    let Some(map) = out.known(&object, map.known()) else { return };
    let fault = match map.map(|map| &map.content) {
        None => "does not exist",
        Some(Content::NoKey) => "holds no configuration",
        Some(Content::Unparsable) => "holds a configuration that cannot be parsed",
        Some(Content::Parsed(_)) => return out.pass(&object),
    };
    // kubeadm names this ConfigMap whichever of the two is at fault.
    let mut error = "unable to fetch the kubeadm-config ConfigMap".to_owned();
    if map.is_none() {
        error = format!("{error}: … configmaps \"{}\" not found", object.name);
    }
    let message = format!("This ConfigMap {fault}, so no node can join and kubeadm cannot upgrade.");
    let finding = MISSING.at(Severity::Error, object, message).evidence([join_fails(&error)]);
    report(kubeadm, out, finding.repair(phases::by_hand(&[phase])));
}

#[cfg(test)]
mod tests {
    use crate::areas::kubeadm::fixture::*;

    #[test]
    fn a_healthy_cluster_is_quiet() {
        assert_eq!((findings(&healthy()), unchecked(&healthy())), (vec![], vec![]));
    }

    #[test]
    fn a_config_that_is_gone_or_broken_is_repaired_by_hand() {
        let mut kubeadm = Kubeadm { config: Reading::Absent, ..healthy() };
        found(&mut kubeadm.kubelet_config).content = Content::Unparsable;
        let expected = ["kubeadm", "kubelet"]
            .map(|name| format!("error kubeadm/config-missing configmap/{name}-config manual"));
        assert_eq!(findings(&kubeadm), expected);
    }

    #[test]
    fn forbidden_is_not_missing() {
        let kubeadm = Kubeadm { config: Reading::Unreadable(problem("forbidden")), ..healthy() };
        assert_eq!(findings(&kubeadm), NONE);
        assert!(unchecked(&kubeadm).contains(&"configmap/kubeadm-config: forbidden".to_owned()));
    }
}
