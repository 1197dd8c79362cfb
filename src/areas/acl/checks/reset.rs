use super::bootstrap_token::{INVALID, MISSING};
use crate::areas::acl::facts::Acls;
use crate::areas::acl::repairs::{RemoveResetFile, reset_file};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::consul::RESET_ANNOTATION;
use crate::model::{Kind, Problem};

pub const CHECK: Check<Acls> = Check::new(&[&UNFINISHED], &[Kind::StatefulSet, Kind::Secret], run);

const UNFINISHED: Code = Code {
    name: "acl/reset-unfinished",
    meaning: "A repair began an ACL reset and was killed, as the annotation `aclctl/acl-reset` on the servers' StatefulSet \
              shows. While the reset file is on the leader, anyone who reaches Consul can bootstrap it with no token, \
              and get a management token.",
    symptom: "",
    repair: "Opt-in, since it execs: remove the file from every server, then the annotation. The `--allow` that began the \
             reset covers this too.",
};

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    let installation = &consul.installation;
    let Some(begun_by) = &installation.unfinished_reset else { return Ok(()) };
    let remedy = Remedy::opt_in(
        "remove the reset file from every server, then the annotation",
        RemoveResetFile(installation.clone()),
        "It execs `rm` in each server's pod.",
    );
    let resumes: &[&Code] = match begun_by.as_str() {
        name if name == MISSING.name => &[&MISSING],
        name if name == INVALID.name => &[&INVALID],
        _ => &[],
    };
    let message =
        "An ACL reset was cut short. Anyone who reaches Consul may be able to get a management token.";
    let evidence = format!(
        "it has the annotation {RESET_ANNOTATION}, so {} may still be on a server",
        reset_file(installation)
    );
    let finding = UNFINISHED
        .at(Severity::Error, installation.stateful_set(), message)
        .evidence([evidence])
        .repair(remedy)
        .resuming(resumes);
    // The command that began the reset may have chosen the Secret as its subject.
    out.find(Finding { also_about: installation.token_secret().into_iter().collect(), ..finding });
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::areas::acl::fixture::*;

    #[test]
    fn the_annotation_is_an_error_whatever_state_consul_is_in() {
        let mut working = healthy();
        working.installation.unfinished_reset = Some("acl/bootstrap-token-missing".into());
        let (mut split, mut off, mut none) = (working.clone(), working.clone(), working.clone());
        split.servers[1].leader = Reading::Found("10.0.0.1:8300".into());
        off.servers.iter_mut().for_each(|server| server.probe = Reading::Found(Probe::AclsDisabled));
        (none.servers, none.installation.servers) = (Vec::new(), Vec::new());
        for consul in [working, split, off, none] {
            assert_eq!(findings(&consul), ["error acl/reset-unfinished statefulset/consul-server opt-in"]);
        }
    }

    #[test]
    fn the_scope_that_began_the_reset_finds_it() {
        let mut consul = healthy();
        consul.installation.unfinished_reset = Some("acl/bootstrap-token-missing".into());
        let selection = Selection {
            only: vec!["acl/bootstrap-token-missing".parse().unwrap()],
            subject: "secret/consul-bootstrap-acl-token".parse().ok(),
            ..Selection::default()
        };
        assert_eq!(
            lines(&report(&consul, &selection)),
            ["error acl/reset-unfinished statefulset/consul-server opt-in"]
        );
    }
}
