use serde_json::{Value, json};

use crate::areas::ordering::checks::{report, rollout_grace};
use crate::areas::ordering::emqx::config::IMAGE;
use crate::areas::ordering::emqx::facts::{Emqx, Role};
use crate::areas::ordering::emqx::faults;
use crate::areas::ordering::facts::SetPod;
use crate::areas::ordering::faults::Faults;
use crate::areas::ordering::needs::EMQX_RESOURCES;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::inventory::volumes::{Answer, Mount, Projection};
use crate::model::{Command, Kind, Problem};

pub const CHECK: Check<Emqx> = Check::new(&[&BEHIND], super::SUBJECTS, run).needs(&[EMQX_RESOURCES]);

pub const BEHIND: Code = Code {
    name: "ordering/config-behind",
    meaning: "An apply has moved or removed a mount that EMQX's accepted config still needs. New pods boot from that \
              config and crash, and the operator pushes no new config until they are Ready. It is `info` for 2 minutes, \
              unless a new pod has crashed.",
    symptom: "failed_to_read_acl_file",
    repair: "Manual, with the patch printed: put the old mount back beside the new one, repair `ordering/config-ahead` \
             if it then shows, and remove the old mount last.",
};

/// The files that a pod boots with, and that the newest sets have dropped.
fn dropped_by_new_sets(emqx: &Emqx) -> Result<Faults, Problem> {
    let mut faults = Faults { unread: emqx.unread_replicants.clone(), ..Faults::default() };
    for set in emqx.sets()?.iter().filter(|set| emqx.is_update(set)) {
        if let Some(role) = emqx.role_of(set)
            && !set.pods()?.iter().any(|pod| pod.containers_ready)
        {
            faults = faults.and(faults::dropped(emqx, emqx, role, &set.template.layout, &role.boot_files));
        }
    }
    Ok(faults)
}

/// The files of the accepted config that the pods of `before` have, and that the template of `after` drops.
pub fn dropped_by_template(before: &Emqx, after: &Emqx) -> Faults {
    let of_role = |role: &Role| {
        faults::dropped(
            before,
            after,
            role,
            &role.template.layout,
            role.accepted_files.as_deref().unwrap_or_default(),
        )
    };
    after.roles.iter().map(of_role).collect()
}

fn run(emqx: &Emqx, out: &mut Findings) -> Result<(), Problem> {
    let mut new = emqx.pods()?;
    new.retain(|(set, _)| emqx.is_update(set));
    report(out, &emqx.name, &dropped_by_new_sets(emqx)?, || {
        let broken: Option<&SetPod> = new.iter().map(|(_, pod)| *pod).find(|pod| pod.is_broken());
        let age = new.iter().map(|(set, _)| set.age(set.created)).min().unwrap_or_default();
        let grace = rollout_grace(age).only_if(broken.is_none());
        let message = "The new pods boot from the accepted config, which names a file that their template has dropped. \
                       They cannot start, so the operator never moves on.";
        BEHIND
            .at(Severity::Error, emqx.name.clone(), message)
            .passing(grace, "the new pods to start")
            .evidence(broken.map(|pod| format!("{} is in {}", pod.name, pod.state())))
            .repair(restore_mount_remedy(emqx))
            .takes_away(super::ACCEPTABLE_CONFIG, &emqx.name)
    })
}

pub fn restore_mount_remedy(emqx: &Emqx) -> Remedy {
    let mut patch = Vec::new();
    for role in &emqx.roles {
        let (layout, mut back) = (&role.template.layout, Vec::<&Mount>::new());
        for file in role.accepted_files.iter().flatten().chain(&role.boot_files) {
            let provider = faults::provider(emqx, role, layout, file)
                .filter(|_| faults::resolve(emqx, layout, file) != Answer::Provided);
            let Some(set) = provider else { continue };
            let old = set.template.layout.mount_of(IMAGE.container, &file.place.path);
            let Some(old) = old.filter(|old| {
                !layout.mounts.iter().any(|new| new.container == old.container && new.path == old.path)
            }) else {
                return Remedy::manual(format!(
                    "make the new mount provide {} too, since the old one cannot stand beside it; take that file out \
                     once the new config is accepted",
                    file.place.path
                ));
            };
            if old.volume.projections().is_empty() {
                let copy = format!("copy the mount at {} and its volume back from {}", old.path, set.name);
                return Remedy::manual(format!("{copy}; take them out once the new config is accepted"));
            }
            back.extend((!back.contains(&old)).then_some(old));
        }
        patch.extend(additions(role, &back));
    }
    if patch.is_empty() {
        return Remedy::manual("the template has the mount again; wait for the operator to act on it");
    }
    let place = emqx.sync_tool.as_ref().map_or("The command does that.".to_owned(), |tool| {
        format!("Commit what the command shows, since {tool} would revert it.")
    });
    let remedy = Remedy::manual("keep both mounts until the new config is accepted").steps([
        format!("Put the old mount back beside the new one. {place}"),
        "Run `kubectl aclctl repair` for what doctor finds then: the config is ahead of the old pods, and the set that \
         crashed is left over."
            .to_owned(),
        "Once the config is accepted, remove the old mount by applying your manifest again.".to_owned(),
    ]);
    let patch = Value::from(patch).to_string();
    remedy.command(Command::kubectl(&["patch"]).object(&emqx.name).args(&["--type", "json", "-p", &patch]))
}

/// JSON patch operations. A list that the resource lacks has to be added whole.
fn additions(role: &Role, mounts: &[&Mount]) -> Vec<Value> {
    let mut operations = Vec::new();
    for (index, mount) in mounts.iter().enumerate() {
        let earlier = mounts.iter().take(index).map(|other| &other.name);
        let is_taken = role.extra_volumes.iter().flatten().chain(earlier).any(|name| *name == mount.name);
        let name = if is_taken { format!("previous-{index}") } else { mount.name.clone() };
        let mut entry = serde_json::Map::from_iter([
            ("name".to_owned(), json!(name)),
            ("mountPath".to_owned(), json!(mount.path)),
        ]);
        entry.extend(mount.sub_path.iter().map(|path| ("subPath".to_owned(), json!(path))));
        let sources: Vec<Value> = mount.volume.projections().iter().map(source).collect();
        let volume = json!({ "name": name, "projected": { "sources": sources } });
        let lists = [
            ("extraVolumes", role.extra_volumes.is_some(), volume),
            ("extraVolumeMounts", role.has_extra_mounts, entry.into()),
        ];
        for (list, exists, value) in lists {
            let path = format!("/spec/{}Template/spec/{list}", role.kind);
            let (path, value) =
                if exists || index > 0 { (format!("{path}/-"), value) } else { (path, json!([value])) };
            operations.push(json!({ "op": "add", "path": path, "value": value }));
        }
    }
    operations
}

fn source(projection: &Projection) -> Value {
    let kind = if projection.source.kind == Kind::Secret { "secret" } else { "configMap" };
    match projection.items.as_slice() {
        [] => json!({ kind: { "name": projection.source.name } }),
        items => json!({ kind: { "name": projection.source.name, "items": items } }),
    }
}
