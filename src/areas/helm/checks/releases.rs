use crate::areas::helm::RECORDS;
use crate::areas::helm::facts::{Facts, RecordFacts, Release};
use crate::areas::shared::{INIT_JOB, QUORUM, RELEASES, charts};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::client::clock::elapsed;
use crate::inventory::flux;
use crate::inventory::helm::{self, Status};
use crate::inventory::timers::SLOW_START;
use crate::model::text::span;
use crate::model::{Command, Grace, Kind, Problem, Quote, Reading};

pub const CHECK: Check<Facts> =
    Check::new(&[&FAILED, &PENDING], super::SUBJECTS, run).needs(&[RECORDS]).observes(RELEASES);

const FAILED: Code = Code {
    name: "helm/release-failed",
    meaning: "The latest revision of a release has failed, so only a part of it may be in force. The \
              subject is Helm's record of that revision.",
    symptom: "UPGRADE FAILED: post-upgrade hooks failed: timed out waiting for the condition",
    repair: "Manual: correct what stopped it, and then upgrade again with that revision's values. The finding gives the commands, and \
             offers a rollback only if that leaves the servers' image and number as they are.",
};

const PENDING: Code = Code {
    name: "helm/release-pending",
    meaning: "Helm began an install, upgrade, rollback or uninstall of a release, and has not ended it. \
              It refuses every upgrade until then. It is `info` for ten minutes.",
    symptom: "another operation (install/upgrade/rollback) is in progress",
    repair: "Manual: make sure that Helm runs no more, and roll back: to the pending revision itself, if the deployed one has \
             another image or number of servers. The finding gives the commands.",
};

fn run(facts: &Facts, out: &mut Findings) -> Result<(), Problem> {
    for release in facts.releases.known()?.into_iter().flatten() {
        let secret = &release.latest.secret;
        out.within(release.servers.as_ref().unwrap_or(secret), |out| match &release.record {
            Reading::Found(record) => out.find(finding(facts, release, record)),
            Reading::Unreadable(problem) => out.unchecked(Some(secret.clone()), problem.clone()),
            Reading::Absent | Reading::Skipped => {
                out.pass(secret);
                out.seen(format!(
                    "revision {} of {} is deployed",
                    release.latest.number, release.latest.release
                ));
            }
        });
    }
    Ok(())
}

fn finding(facts: &Facts, release: &Release, record: &RecordFacts) -> Finding {
    let latest = &release.latest;
    let age = elapsed(latest.since, facts.read_at);
    let what = format!(
        "Revision {} of the release {} ({} {})",
        latest.number, latest.release, record.chart.name, record.chart.version
    );
    let finding = if latest.status == Status::Failed {
        FAILED
            .at(
                Severity::Warning,
                latest.secret.clone(),
                format!("{what} has failed, so only a part of it may be in force."),
            )
            .evidence(record.description.iter().map(|description| format!("Helm says: {description}")))
            .evidence(record.hook.iter().map(|hook| format!("it stopped at the hook {hook}")))
    } else {
        let message = format!(
            "{what} has been {} for {}, and Helm refuses every upgrade meanwhile.",
            latest.status,
            span(age)
        );
        PENDING
            .at(Severity::Warning, latest.secret.clone(), message)
            .evidence(record.hook.iter().map(|hook| format!("it waits for the hook {hook}")))
            .passing(Grace::new(age, SLOW_START), "Helm to finish")
    };
    let finding = finding.repair(remedy(release, record));
    release
        .servers
        .iter()
        .fold(finding, |finding, set| finding.effect_of(QUORUM, set).effect_of(INIT_JOB, set))
}

fn remedy(release: &Release, record: &RecordFacts) -> Remedy {
    let latest = &release.latest;
    let namespace = latest.secret.namespace.as_deref().unwrap_or_default();
    let helm = |verb: &str, arguments: &[&str]| helm::command(&[verb], namespace, &latest.release, arguments);
    if let Some(flux) = &release.flux {
        let get = Command::kubectl(&["describe"]).object(flux);
        return Remedy::manual("Flux runs Helm for this release: see what stopped it, correct that in its source, and have it try again")
            .commands([get, flux::upgrade_command(flux)]);
    }
    let again = charts::upgrade_command(latest, &record.chart);
    if latest.status == Status::Failed && !record.frozen.is_empty() {
        return past_frozen_fields(record, namespace).command(again);
    }
    let first = match record.description.as_ref().and_then(Quote::known_error) {
        Some(error) => error.advice(),
        None => "see with `helm history` what stopped it, and correct that".to_owned(),
    };
    let roll_back = |revision: u64| helm("rollback", &[&revision.to_string()]);
    let harmless =
        release.deployed.zip(record.rollback.as_ref()).filter(|(_, rollback)| !rollback.changes_servers);
    let clear_jobs = || {
        let jobs = harmless.iter().flat_map(|(_, rollback)| &rollback.jobs);
        jobs.map(|job| Command::kubectl(&["delete"]).object(job).args(&["--ignore-not-found"]))
    };
    let no_way_back = (release.deployed.filter(|_| harmless.is_none())).map(|deployed| {
        format!("Do not roll back to revision {deployed}: that may downgrade the servers, or change their number at once.")
    });
    match (latest.status, harmless) {
        (Status::Failed, Some((deployed, _))) => {
            Remedy::manual(format!("{first}. Then upgrade again with that revision's values; or roll back"))
                .command(again)
                .commands(clear_jobs().map(|command| command.comment("only before a rollback")))
                .command(roll_back(deployed).comment("in place of the upgrade"))
        }
        (Status::Failed, None) => {
            Remedy::manual(format!("{first}. Then upgrade with that revision's values"))
                .steps(no_way_back)
                .command(again)
        }
        (Status::Uninstalling, _) => {
            Remedy::manual("if Helm runs no more, finish the uninstall").command(helm("uninstall", &[]))
        }
        // A rollback to the pending revision itself ends that status, and takes nothing back.
        _ => Remedy::manual("if Helm runs no more, end that status by a rollback, and upgrade again")
            .steps(no_way_back)
            .commands(clear_jobs())
            .command(roll_back(harmless.map_or(latest.number, |(deployed, _)| deployed)))
            .commands(clear_jobs())
            .command(again),
    }
}

/// Each object is deleted without what it owns, so that the upgrade makes it anew around the same pods and claims.
fn past_frozen_fields(record: &RecordFacts, namespace: &str) -> Remedy {
    let mut remedy = Remedy::manual(
        "the upgrade changes a field that cannot change. Take that change back; or remove only these objects, which keeps pods and claims, and upgrade again",
    );
    for (kind, name) in &record.frozen {
        let object = kind.named(namespace, name);
        remedy = remedy.steps(match kind {
            Kind::StatefulSet => Some(format!("If the selector of {object} changes, first give its pods the new labels. Its claims keep their size and class; if their template is renamed, it gets empty ones.")),
            Kind::DaemonSet | Kind::Deployment => Some(format!("The old pods of {object} keep running beside the new ones. Delete them, and their ReplicaSet, once those are Ready.")),
            Kind::Service => Some(format!("{object} is gone until the upgrade, and comes back with another address.")),
            Kind::PersistentVolumeClaim => Some(format!("Do not delete {object}, which holds data: take its change back.")),
            _ => None,
        });
        let orphan: &[&str] = if kind.runs_pods() { &["--cascade=orphan"] } else { &[] };
        remedy = remedy.commands(
            (*kind != Kind::PersistentVolumeClaim)
                .then(|| Command::kubectl(&["delete"]).object(&object).args(orphan)),
        );
    }
    remedy
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::areas::helm::facts::Rollback;
    use crate::areas::helm::fixture::report;
    use crate::inventory::helm::{Chart, Revision};
    use crate::testing::{ago, found, lines, unchecked_lines};

    fn facts(status: Status, seconds: u64, deployed: Option<u64>) -> Facts {
        let secret = Kind::Secret.named("a", "record");
        let latest = Revision { secret, release: "mesh".into(), number: 7, status, since: ago(seconds) };
        let chart = Chart { name: "consul".into(), version: "1.2.9".into(), ..Chart::default() };
        let record = RecordFacts {
            frozen: Vec::new(),
            chart,
            description: None,
            hook: Some("job/cleanup".into()),
            rollback: None,
        };
        let record = if status == Status::Deployed { Reading::Skipped } else { Reading::Found(record) };
        let releases = Reading::Found(vec![Release { flux: None, latest, deployed, servers: None, record }]);
        Facts { read_at: ago(0), releases, leftovers: Reading::Found(Vec::new()), ..Facts::default() }
    }

    fn commands(facts: Facts) -> Vec<String> {
        report(facts).findings.remove(0).repair.unwrap().commands.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn a_pending_release_gets_ten_minutes_and_a_failed_one_none() {
        for (status, seconds, expected) in [
            (Status::Deployed, 9_000, ""),
            (Status::Failed, 1, "warning helm/release-failed secret/record manual"),
            (Status::PendingUpgrade, 599, "info helm/release-pending secret/record manual"),
            (Status::PendingInstall, 600, "warning helm/release-pending secret/record manual"),
            (Status::Uninstalling, 600, "warning helm/release-pending secret/record manual"),
        ] {
            assert_eq!(lines(&report(facts(status, seconds, None))).concat(), expected);
        }
    }

    #[test]
    fn a_rollback_keeps_the_servers_as_they_are_and_first_clears_the_job_that_it_changes() {
        let of = |status, rollback: Option<Rollback>| {
            let mut facts = facts(status, 900, Some(5));
            found(&mut found(&mut facts.releases)[0].record).rollback = rollback;
            let bare = |line: &String| {
                line.split("  #")
                    .next()
                    .unwrap()
                    .replace(" --kube-context=''", "")
                    .replace(" --context=''", "")
            };
            commands(facts).iter().map(bare).collect::<Vec<_>>()
        };
        let again = "helm get values mesh --revision 7 -o yaml -n a | helm upgrade mesh hashicorp/consul --version 1.2.9 -f - -n a";
        let clear = "kubectl delete job/init -n a --ignore-not-found";
        let harmless = Rollback { changes_servers: false, jobs: vec![Kind::Job.named("a", "init")] };
        assert_eq!(of(Status::Failed, Some(harmless.clone())), [again, clear, "helm rollback mesh 5 -n a"]);
        assert_eq!(
            of(Status::PendingUpgrade, Some(harmless.clone())),
            [clear, "helm rollback mesh 5 -n a", clear, again]
        );
        for harmful in [None, Some(Rollback { changes_servers: true, ..harmless })] {
            assert_eq!(of(Status::Failed, harmful.clone()), [again]);
            assert_eq!(of(Status::PendingUpgrade, harmful), ["helm rollback mesh 7 -n a", again]);
        }
    }

    #[test]
    fn records_that_may_not_be_listed_are_not_checked() {
        let forbidden = Facts {
            releases: Reading::Unreadable(Problem::forbidden("list secrets")),
            ..facts(Status::Deployed, 1, None)
        };
        assert_eq!(unchecked_lines(&report(forbidden)).len(), 1);
    }
}
