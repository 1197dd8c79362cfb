use super::{report, rollout_grace};
use crate::areas::ordering::facts::{Set, SetPod};
use crate::areas::ordering::faults;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::{Kind, Problem};

pub const CHECK: Check<Set> = Check::new(&[&MISSING], super::SUBJECTS, run);

pub const MISSING: Code = Code {
    name: "ordering/reference-missing",
    meaning: "A StatefulSet needs a ConfigMap, a Secret or a key that does not exist. It is a warning while the pods \
              still run, since they fail only at their next start. A Secret that a new template waits for is `info` \
              for 2 minutes, as a hook or a certificate issuer may be making it; so is one in a volume that nothing \
              mounts.",
    symptom: "MountVolume.SetUp failed for volume \"…\" : configmap \"…\" not found\nCreateContainerConfigError",
    repair: "Manual: restore it from its source, or mark the reference optional. Its content is never invented.",
};

fn remedy() -> Remedy {
    Remedy::manual("restore it from your manifests or a backup, or take the reference out")
}

fn run(set: &Set, out: &mut Findings) -> Result<(), Problem> {
    if set.replicas == 0 {
        return Ok(());
    }
    let layout = &set.template.layout;
    let used = faults::references_of_set(set);
    if used.found.is_empty() {
        let empty = faults::sub_path_keys(layout, &set.sources);
        let (severity, message, faults) = if empty.found.is_empty() {
            (
                Severity::Info,
                "A volume that no container mounts refers to something that does not exist.",
                faults::references(layout, &set.sources, |_| true),
            )
        } else {
            (
                Severity::Warning,
                "A subPath names no key, so a new pod gets an empty folder in place of that file.",
                empty,
            )
        };
        return report(out, &set.name, &faults, || {
            MISSING.at(severity, set.name.clone(), message).repair(remedy())
        });
    }
    report(out, &set.name, &used, || {
        let down: Option<&SetPod> = set.pods.items().find(|pod| pod.trouble.is_some());
        let is_being_issued =
            |fault: &faults::Fault| fault.source.as_ref().is_some_and(|source| source.kind == Kind::Secret);
        let grace = rollout_grace(set.age(set.changed)).only_if(used.found.iter().all(is_being_issued));
        let (severity, message) = if down.is_none()
            && set.pods.found().is_none_or(|pods| pods.len() >= set.replicas)
        {
            (
                Severity::Warning,
                "Something that the template needs is gone. The pods run on, and will fail at their next start.",
            )
        } else if grace.is_running() {
            (Severity::Error, "The pods wait for a Secret that may still be on its way.")
        } else {
            (Severity::Error, "A pod cannot start, because something that the template needs does not exist.")
        };
        let evidence = down.map(|pod| format!("{} is in {}", pod.name, pod.state()));
        MISSING
            .at(severity, set.name.clone(), message)
            .evidence(evidence)
            .repair(remedy())
            .passing(grace.only_if(severity == Severity::Error), "the Secret")
    })
}
