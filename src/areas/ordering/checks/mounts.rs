use super::{files, idle_for, names, report, rollout_grace};
use crate::areas::ordering::facts::{Set, SetPod};
use crate::areas::ordering::faults::{self, Faults};
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::inventory::timers::ROLLOUT_STEP;
use crate::inventory::volumes::Mount;
use crate::model::Problem;
use crate::model::text::some_of;

pub const CHECK: Check<Set> = Check::new(&[&files::MISSING, &PENDING], super::SUBJECTS, run);

const PENDING: Code = Code {
    name: "ordering/mount-pending",
    meaning: "A StatefulSet's template has a mount that its old pods lack, and the rollout has not moved for 2 minutes. \
              It is an error if a ConfigMap of those pods names a file in that mount, since they would not start again. \
              For Consul's servers, that is `ordering/file-missing`.",
    symptom: "",
    repair: "Manual: finish the rollout, or take the file out of the config until it is finished.",
};

fn run(set: &Set, out: &mut Findings) -> Result<(), Problem> {
    let pods = set.pods()?;
    let old: Vec<&SetPod> = pods.iter().filter(|pod| set.is_old(pod) && !pod.is_terminating).collect();
    let grace = rollout_grace(idle_for(set, pods)).only_if(old.iter().all(|pod| set.rolls(pod)));
    let remedy = || Remedy::manual("finish the rollout");
    let named: Faults = old.iter().map(|pod| faults::ahead_of_pod(set, pod)).collect();
    if !named.found.is_empty() {
        let code = if set.consul().is_some() { &files::MISSING } else { &PENDING };
        let message = format!(
            "The config names a file that the old pods lack ({}). If one restarts, it will fail.",
            names(&old)
        );
        return report(out, &set.name, &named, || {
            code.at(Severity::Error, set.name.clone(), message)
                .repair(remedy())
                .passing(grace, "the rollout to end")
        });
    }
    // Only mounts that the pod lacks count. Extra ones are normal, since webhooks add them.
    let lacks = |pod: &SetPod, mount: &Mount| {
        !set.template_of(pod)
            .layout
            .mounts
            .iter()
            .any(|own| own.path == mount.path && own.volume == mount.volume)
    };
    let pending = set.template.layout.mounts.iter().filter(|mount| old.iter().any(|pod| lacks(pod, mount)));
    let paths: Vec<&String> = pending.map(|mount| &mount.path).collect();
    if paths.is_empty() || idle_for(set, pods) < ROLLOUT_STEP {
        out.pass(&set.name);
    } else {
        let message =
            format!("The template mounts {}, and the old pods do not ({}).", some_of(paths), names(&old));
        out.find(PENDING.at(Severity::Info, set.name.clone(), message).repair(remedy()));
    }
    Ok(())
}
