use crate::areas::consul::facts::{Misfit, RaftCluster, Versions};
use crate::areas::consul::needs::DEPENDENTS;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::consul::image_version;
use crate::model::{Effect, Kind, Problem};

pub const CHECK: Check<RaftCluster> =
    Check::new(&[&MISMATCH], &[Kind::StatefulSet, Kind::Deployment, Kind::DaemonSet], run)
        .needs(&[DEPENDENTS]);

pub const MISMATCH: Code = Code {
    name: "consul/version-mismatch",
    meaning: "Agents reject the config that the chart writes, or a component misses an API. The finding says which of Consul, \
              the chart, Kubernetes and a CRD does not fit. A key that the chart's own Consul rejects is a mistake, and not this.",
    symptom: "invalid config key\nno matches for kind",
    repair: "Manual: run the images that the chart is made for, or install the CRD that it needs.",
};

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(facts: &RaftCluster, out: &mut Findings) -> Result<(), Problem> {
    let mut misfits =
        facts.misfits().filter_map(|misfit| Some((verdict(&facts.versions, &misfit)?, misfit))).peekable();
    if misfits.peek().is_none() && !facts.servers.is_empty() {
        out.pass(&facts.set());
    }
    for ((message, advice), Misfit { workload, quote, grace, .. }) in misfits {
        let finding = MISMATCH
            .at(Severity::Error, workload, message)
            .evidence([quote.attributed()])
            .repair(Remedy::manual(advice));
        out.find(finding.passing(grace, "its pods to start"));
    }
    Ok(())
}

/// What does not fit, and what to do. `None` for a mistake in the config, or where the versions are not known.
fn verdict(versions: &Versions, misfit: &Misfit<'_>) -> Option<(String, String)> {
    let chart = versions.release.as_ref().map(|(_, chart)| chart);
    if misfit.error.effect == Effect::Misfit {
        let of_chart = chart.map(|chart| format!(" The chart is {} {}.", chart.name, chart.version));
        let message =
            format!("This cannot work, since {}.{}", misfit.error.cause, of_chart.unwrap_or_default());
        return Some((message, misfit.error.next_step.to_owned()));
    }
    let (chart, image) = chart.zip(versions.image.as_ref())?;
    let ((major, minor, patch), wanted) =
        image_version(image).zip(image_version(&format!(":{}", chart.app_version)))?;
    let how = match (major, minor).cmp(&(wanted.0, wanted.1)) {
        std::cmp::Ordering::Less => "too old",
        std::cmp::Ordering::Greater => "too new",
        std::cmp::Ordering::Equal => return None,
    };
    let patch = if patch == u32::MAX { String::new() } else { format!(".{patch}") };
    let message = format!(
        "Consul {major}.{minor}{patch} is {how} for chart {}, which is made for {}: it rejects keys of its config.",
        chart.version, chart.app_version
    );
    Some((
        message,
        format!(
            "set global.image to a Consul {}.{}, or use a chart that is made for {image}",
            wanted.0, wanted.1
        ),
    ))
}

#[cfg(test)]
mod tests {
    use crate::areas::consul::fixture::*;
    use crate::inventory::helm::{Chart, Revision, Status};
    use crate::model::Kind;
    use crate::testing::logged;

    fn rejecting(image: &str) -> RaftCluster {
        let mut cluster = healthy(3);
        stop(&mut cluster, 2, crash(), 100);
        cluster.servers[2].failure.as_mut().unwrap().quotes =
            vec![logged("2 errors: * invalid config key tls * invalid config key peering")];
        let revision = Revision {
            secret: Kind::Secret.named("a", "b"),
            release: "r".into(),
            number: 1,
            status: Status::Failed,
            since: ago(0),
        };
        let chart = Chart { version: "1.2.9".into(), app_version: "1.16.6".into(), ..Chart::default() };
        (cluster.versions.image, cluster.versions.release) =
            (Some(image.to_owned()), Some((revision, chart)));
        cluster
    }

    #[test]
    fn a_rejected_key_is_a_mismatch_only_with_another_consul_than_the_charts() {
        let old = report(&rejecting("hashicorp/consul:1.7.3"));
        let cause = old.root_cause_of(&old.findings[1]).unwrap();
        assert!(
            cause.message.starts_with("Consul 1.7.3 is too old for chart 1.2.9, which is made for 1.16.6")
        );
        assert!(cause.evidence[0].contains("invalid config key peering"));
        assert_eq!(
            findings(&rejecting("hashicorp/consul:1.16.1")),
            ["error consul/server-down pod/server-2 manual"]
        );
    }
}
