use super::{WEBHOOK, any_webhook, each};
use crate::areas::mesh::WEBHOOKS;
use crate::areas::mesh::facts::{Admission, Facts, WebhookFault};
use crate::areas::shared::{ADMISSION, READY_POD};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::model::text::some_of;
use crate::model::{Command, Kind, ObjectRef, Problem};

const SUBJECTS: &[Kind] =
    &[Kind::StatefulSet, Kind::MutatingWebhookConfiguration, Kind::ValidatingWebhookConfiguration];
pub const CHECK: Check<Facts> = Check::new(&[&FAILING], SUBJECTS, run).needs(&[WEBHOOKS]).observes(ADMISSION);

const FAILING: Code = Code {
    name: "mesh/webhook-failing",
    meaning: "The API server cannot call one of Consul's webhooks: its Service has no ready endpoint, or its `caBundle` does not accept \
              the certificate that an endpoint serves; or the injector has no webhook at all. The finding says whose writes are refused. \
              It is `info` while its pods start, or while the kubelet delivers a renewed certificate.",
    symptom: "failed calling webhook \"consul-connect-injector.consul.hashicorp.com\"",
    repair: "Manual: get its pods Ready, or restart the webhook-cert-manager, which writes the certificate and the `caBundle`.",
};

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(facts: &Facts, out: &mut Findings) -> Result<(), Problem> {
    each(
        &facts.admission,
        out,
        |one| &one.configuration,
        |one, out| {
            if let Some(fault) = &one.fault {
                out.find(finding(one, fault));
            } else {
                out.pass(&one.configuration);
                out.seen(format!("{} is up and trusted", one.service));
            }
        },
    );
    Ok(())
}

fn finding(admission: &Admission, fault: &WebhookFault) -> Finding {
    let Admission { configuration, service, refused, grace, .. } = admission;
    let namespace = service.namespace.as_deref().unwrap_or_default();
    let (why, remedy) = match fault {
        WebhookFault::Unconfigured => (
            "The injector runs, and no webhook sends it any pod".to_owned(),
            Remedy::manual(
                "apply the release again, as it is; then restart the pods that have started meanwhile",
            ),
        ),
        WebhookFault::NoService => (
            format!("Its {} does not exist, or lacks its port", service.in_full()),
            Remedy::manual("apply the release again; or, if Consul was removed, delete this configuration")
                .command(
                    Command::kubectl(&["delete"]).object(configuration).comment("only if Consul was removed"),
                ),
        ),
        WebhookFault::NoEndpoint => (
            format!("Its {} has no ready endpoint", service.in_full()),
            Remedy::manual("get the pods that it selects running and Ready")
                .command(Command::kubectl(&["describe"]).object(service)),
        ),
        WebhookFault::Certificate { pod, why, secret, .. } => {
            let from = secret.as_ref().map(|secret| format!(" from {secret}")).unwrap_or_default();
            let restart =
                ["rollout", "restart", "deployment", "-l", "component=webhook-cert-manager", "-n", namespace];
            (
                format!("Its caBundle does not accept the certificate{from} that {pod} serves: {why}"),
                Remedy::manual("restart the webhook-cert-manager, which writes both anew")
                    .command(Command::kubectl(&restart)),
            )
        }
    };
    let is_partial = matches!(fault, WebhookFault::Certificate { has_others: true, .. });
    let how = if is_partial { "some" } else { "all" };
    let effects = [
        (!refused.is_empty()).then(|| {
            format!(" The API server refuses {how} writes of {} that it selects.", some_of(refused))
        }),
        admission.lets_pods_pass().then(|| " New pods start outside the mesh.".to_owned()),
    ];
    let message = format!("{why}.{}", effects.into_iter().flatten().collect::<String>());
    let finding = FAILING
        .at(Severity::Error, configuration.clone(), message)
        .repair(remedy)
        .passing(*grace, "the webhook to answer");
    let finding = finding.effect_of(READY_POD, &ObjectRef { kind: Kind::Deployment, ..service.clone() });
    finding.takes_away(WEBHOOK, &any_webhook())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::areas::mesh::fixture::*;

    #[test]
    fn it_says_who_is_refused_and_waits_for_pods_that_start() {
        let with = |fault, grace| {
            let (configuration, service) =
                (Kind::MutatingWebhookConfiguration.cluster_wide("c"), Kind::Service.named("a", "injector"));
            let admission = Admission {
                configuration,
                service,
                refused: vec!["pods".into(), "meshes".into()],
                bypassed: Vec::new(),
                fault,
                grace,
            };
            report(&Facts { admission: part(admission), ..Facts::default() })
        };
        assert_eq!(verdict(&with(None, over())), "admission working");
        assert_eq!(
            verdict(&with(Some(WebhookFault::NoEndpoint), running())),
            "info mesh/webhook-failing manual, admission pending"
        );
        let down = with(Some(WebhookFault::NoEndpoint), over());
        assert_eq!(verdict(&down), "error mesh/webhook-failing manual, admission failing");
        assert!(down.findings[0].message.contains("refuses all writes of pods, meshes"));
    }
}
