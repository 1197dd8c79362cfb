use super::{join_fails, report, tokens};
use crate::areas::kubeadm::PUBLIC;
use crate::areas::kubeadm::cluster_info::signer_role;
use crate::areas::kubeadm::facts::Kubeadm;
use crate::areas::kubeadm::needs::GRANTS;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::{Command, Kind, Problem};

pub const CHECK: Check<Kubeadm> = Check::new(&[&DENIED], &[Kind::Role], run).needs(&[GRANTS]);

pub const DENIED: Code = Code {
    name: "kubeadm/signer-denied",
    meaning: "The controller `bootstrapsigner` may not write `cluster-info`: its Role or its binding in `kube-public` is gone. \
              No new join token gets a signature, so no node can join with one.",
    symptom: tokens::UNSIGNED.symptom,
    repair: "Manual: restart an API server, which puts its own Roles back, or run the printed commands.",
};

fn run(kubeadm: &Kubeadm, out: &mut Findings) -> Result<(), Problem> {
    match kubeadm.may_sign.known()? {
        Some(true) => out.pass(&signer_role()),
        Some(false) => {
            let create = |kind| Command::kubectl(&["create", kind, "bootstrap-signer", "-n", PUBLIC]);
            let touch =
                |edit| Command::kubectl(&["annotate", "configmap/cluster-info", "-n", PUBLIC]).args(edit);
            let advice = "restart an API server, which puts this Role and its binding back; or grant the right yourself";
            let commands = [
                create("role").args(&[
                    "--verb=update",
                    "--resource=configmaps",
                    "--resource-name=cluster-info",
                ]),
                create("rolebinding")
                    .args(&["--role=bootstrap-signer", "--serviceaccount=kube-system:bootstrap-signer"]),
                touch(&["--overwrite", "aclctl/sign=again"])
                    .comment("the controller tries again only after a change"),
                touch(&["aclctl/sign-"]),
            ];
            let message = "The controller that signs join tokens may not write cluster-info, so no node can join with a new token.";
            let finding =
                DENIED.at(Severity::Error, signer_role(), message).evidence([join_fails(DENIED.symptom)]);
            report(kubeadm, out, finding.repair(Remedy::manual(advice).commands(commands)));
        }
        None => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::areas::kubeadm::fixture::*;

    #[test]
    fn a_signer_with_no_right_is_an_error_before_any_token_shows_it() {
        let mut kubeadm = Kubeadm { may_sign: Reading::Found(false), ..healthy() };
        assert_eq!(
            findings(&kubeadm),
            ["error kubeadm/signer-denied role/system:controller:bootstrap-signer manual"]
        );
        found(&mut kubeadm.tokens)[0].has_signed = false;
        assert_eq!(
            report(&kubeadm, &Selection::default()).findings[1].caused_by.as_ref().unwrap().code,
            &super::DENIED
        );
    }
}
