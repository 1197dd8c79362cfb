use super::objects::kubelet_object;
use super::{join_fails, report};
use crate::areas::kubeadm::config;
use crate::areas::kubeadm::facts::{Content, Kubeadm, Stored};
use crate::areas::kubeadm::phases::{self, Phase};
use crate::audit::{Check, Code, Findings, Severity, Suspect};
use crate::model::{Kind, Problem, Reading};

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
    let cluster = (config::cluster_object(), fault(&kubeadm.config), Phase::UploadConfig);
    let kubelet = (kubelet_object(kubeadm), fault(&kubeadm.kubelet_config), Phase::UploadKubeletConfig);
    for (object, fault, phase) in [cluster, kubelet] {
        match fault {
            Err(problem) => out.unchecked(Some(object), problem),
            Ok(None) => out.pass(&object),
            Ok(Some(fault)) => {
                // kubeadm names this ConfigMap whichever of the two is at fault.
                let mut error = "unable to fetch the kubeadm-config ConfigMap".to_owned();
                if fault == ConfigFault::Absent {
                    error = format!("{error}: … configmaps \"{}\" not found", object.name);
                }
                let message = format!(
                    "This ConfigMap {}, so no node can join and kubeadm cannot upgrade.",
                    fault.describe()
                );
                let finding = MISSING.at(Severity::Error, object, message).evidence([join_fails(&error)]);
                report(kubeadm, out, finding.repair(phases::by_hand(&[phase])));
            }
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum ConfigFault {
    Absent,
    Empty,
    Unparsable,
}

impl ConfigFault {
    fn describe(self) -> &'static str {
        match self {
            Self::Absent => "does not exist",
            Self::Empty => "holds no configuration",
            Self::Unparsable => "holds a configuration that cannot be parsed",
        }
    }
}

fn fault<T>(map: &Reading<Stored<T>>) -> Result<Option<ConfigFault>, Problem> {
    Ok(match map.known()?.map(|map| &map.content) {
        None => Some(ConfigFault::Absent),
        Some(Content::NoKey) => Some(ConfigFault::Empty),
        Some(Content::Unparsable) => Some(ConfigFault::Unparsable),
        Some(Content::Parsed(_)) => None,
    })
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
