use super::report;
use crate::areas::kubeadm::facts::Kubeadm;
use crate::areas::kubeadm::phases::ROLE_LABEL;
use crate::areas::kubeadm::repairs::LabelNode;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::{Kind, Problem};

pub const CHECK: Check<Kubeadm> = Check::new(&[&UNLABELLED], &[Kind::Node], run);

const UNLABELLED: Code = Code {
    name: "kubeadm/node-unlabelled",
    meaning: "A node runs kubeadm's API server but lacks the label `node-role.kubernetes.io/control-plane`. \
              Upgrades and selectors take it for a worker.",
    symptom: "",
    repair: "Safe: add the label. The taint and the load-balancer label are left alone, since they are often removed \
             on purpose.",
};

fn run(kubeadm: &Kubeadm, out: &mut Findings) -> Result<(), Problem> {
    for server in kubeadm.api_servers.known()?.into_iter().flatten().filter(|server| !server.node.is_empty())
    {
        let node = Kind::Node.cluster_wide(&server.node);
        match server.node_is_labelled.known() {
            Err(problem) => out.unchecked(Some(node), problem),
            Ok(None | Some(true)) => out.pass(&node),
            Ok(Some(false)) => {
                let remedy = Remedy::safe("add the label", LabelNode(node.clone()));
                let message = format!("This node runs an API server, but lacks the label {ROLE_LABEL}.");
                report(kubeadm, out, UNLABELLED.at(Severity::Warning, node, message).repair(remedy));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::areas::kubeadm::fixture::*;

    #[test]
    fn only_kubeadm_own_cluster_is_labelled_unasked() {
        let mut kubeadm = healthy();
        found(&mut kubeadm.api_servers)[0].node_is_labelled = Reading::Found(false);
        assert_eq!(findings(&kubeadm), ["warning kubeadm/node-unlabelled node/cp1 safe"]);
        kubeadm.confirmed = false;
        assert_eq!(findings(&kubeadm), ["warning kubeadm/node-unlabelled node/cp1 opt-in"]);
    }
}
