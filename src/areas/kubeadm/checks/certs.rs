use super::report;
use crate::areas::kubeadm::facts::Kubeadm;
use crate::areas::kubeadm::needs::SECRETS;
use crate::areas::kubeadm::repairs::DeleteSecret;
use crate::areas::kubeadm::tokens;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::client::clock::elapsed;
use crate::inventory::timers::BACKGROUND_WORK;
use crate::model::{Grace, Kind, Problem};

pub const CHECK: Check<Kubeadm> = Check::new(&[&PERMANENT], &[Kind::Secret], run).needs(&[SECRETS]);

pub const PERMANENT: Code = Code {
    name: "kubeadm/certs-permanent",
    meaning: "The Secret `kubeadm-certs` holds the encrypted CA keys and should go after two hours, with the token \
              that owns it. It has no such owner, so it will stay. It is `info` for its first five minutes.",
    symptom: "",
    repair: "Opt-in: delete it. `kubeadm init phase upload-certs --upload-certs` uploads them again, under a new key.",
};

fn run(kubeadm: &Kubeadm, out: &mut Findings) -> Result<(), Problem> {
    let Some(certs) = kubeadm.certs.known()? else { return Ok(()) };
    let name = tokens::certs_object();
    let owner =
        kubeadm.tokens.known()?.into_iter().flatten().find(|token| certs.owner_uids.contains(&token.uid));
    let why = match owner {
        Some(token) if token.expires.is_some() => {
            out.pass(&name);
            return Ok(());
        }
        Some(token) => format!("its owner {} never expires", token.object()),
        None if certs.owner_uids.is_empty() => "it has no owner".to_owned(),
        None => "its owner is gone, and the garbage collector has not followed".to_owned(),
    };
    let action = DeleteSecret { name: name.clone(), resource_version: certs.resource_version.clone() };
    let remedy = Remedy::opt_in("delete it", action, "A control-plane node that is joining now would fail.");
    let grace = Grace::new(elapsed(certs.created, kubeadm.read_at), BACKGROUND_WORK);
    let finding =
        PERMANENT.at(Severity::Warning, name, "The encrypted CA keys will stay in the cluster for good.");
    report(kubeadm, out, finding.evidence([why]).passing(grace, "kubeadm to finish").repair(remedy));
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::areas::kubeadm::fixture::*;

    #[test]
    fn uploaded_certificates_need_an_owner_that_expires() {
        let mut kubeadm = healthy();
        upload_certs(&mut kubeadm);
        assert_eq!(findings(&kubeadm), NONE);

        let expected = ["warning kubeadm/certs-permanent secret/kubeadm-certs opt-in"];
        found(&mut kubeadm.tokens)[1].expires = None;
        assert_eq!(findings(&kubeadm), expected);
        found(&mut kubeadm.tokens).pop();
        assert_eq!(findings(&kubeadm), expected);
    }
}
