//! Each way in which an upgrade loses data or quorum, with the safe way to the same end.

use super::Upgrade;
use super::servers::{NamedKey, RenderedServers, TlsMode};
use crate::audit::{Check, Code, Finding, Findings, Remedy, Severity};
use crate::model::text::count;
use crate::model::{Kind, Location, Problem};

pub const CHECKS: &[Check<Upgrade>] = &[
    Check::new(&[&REMOVED], SUBJECTS, removed),
    Check::new(&[&RENAMED], SUBJECTS, |upgrade, out| compare(upgrade, out, renamed)),
    Check::new(&[&DATACENTER], SUBJECTS, |upgrade, out| compare(upgrade, out, datacenter)),
    Check::new(&[&GOSSIP_KEY], SUBJECTS, |upgrade, out| compare(upgrade, out, gossip_key)),
    Check::new(&[&QUORUM], SUBJECTS, |upgrade, out| compare(upgrade, out, quorum)),
    Check::new(&[&TLS], SUBJECTS, |upgrade, out| compare(upgrade, out, tls)),
    Check::new(&[&DOWNGRADE], SUBJECTS, |upgrade, out| compare(upgrade, out, downgrade)),
    Check::new(&[&PERSISTENCE], SUBJECTS, |upgrade, out| compare(upgrade, out, persistence)),
];

const SUBJECTS: &[Kind] = &[Kind::StatefulSet];

const REMOVED: Code = Code {
    name: "consul/upgrade-servers-removed",
    meaning: "With `doctor -f`: the base has Consul's servers, and the new manifests have none. Against a cluster it is a \
              warning, and only for a render of the whole release.",
    symptom: "",
    repair: "Manual: keep the servers until their successors have joined and taken over.",
};

const RENAMED: Code = Code {
    name: "consul/upgrade-renamed",
    meaning: "With `doctor -f`: the servers' StatefulSet gets another name or namespace, as by `fullnameOverride`. Its claims \
              are named after it, so the new servers start empty.",
    symptom: "",
    repair: "Manual: keep the name, or move the data with a snapshot.",
};

const DATACENTER: Code = Code {
    name: "consul/upgrade-datacenter",
    meaning: "With `doctor -f`: the servers' datacenter changes. A datacenter cannot be renamed.",
    symptom: "Member part of wrong datacenter",
    repair: "Manual: keep the name, or install a second datacenter and move to it.",
};

const GOSSIP_KEY: Code = Code {
    name: "consul/upgrade-gossip-key",
    meaning: "With `doctor -f`: the gossip key changes or comes from another Secret, or encryption is turned on or off in \
              one step.",
    symptom: "No installed keys could decrypt the message",
    repair: "Manual: rotate the keyring first, or go through the stages of `encrypt_verify_…`.",
};

const QUORUM: Code = Code {
    name: "consul/upgrade-quorum",
    meaning: "With `doctor -f`: the servers are scaled below a majority of their present number in one step. A \
              server that restarts meanwhile counts as gone: the chart has their number in the config, and so in the template.",
    symptom: "No cluster leader",
    repair: "Manual: keep the config as it is, and remove one server at a time.",
};

const TLS: Code = Code {
    name: "consul/upgrade-tls",
    meaning: "With `doctor -f`: TLS between the servers is turned off, or turned on and required, in one step. Old and new \
              servers cannot talk during the rollout.",
    symptom: "rpc error making call: EOF\ntls: first record does not look like a TLS handshake",
    repair: "Manual: roll out `global.tls.verify=false` in between.",
};

const DOWNGRADE: Code = Code {
    name: "consul/upgrade-downgrade",
    meaning: "With `doctor -f`: the servers' image is an older Consul, which may not read the newer one's data. It is a \
              warning within one minor version.",
    symptom: "failed to restore snapshot: Unrecognized msg type",
    repair: "Manual: restore a snapshot of the older version into new servers.",
};

const PERSISTENCE: Code = Code {
    name: "consul/upgrade-token-persistence",
    meaning: "With `doctor -f`: token persistence is turned off, so each server forgets its agent token as it restarts.",
    symptom: "Coordinate update blocked by ACLs",
    repair: "Manual: keep it on, or put an agent token in the config first.",
};

/// An error about these servers, with the steps of the safe way.
fn hazard(
    code: &'static Code,
    servers: &RenderedServers,
    message: String,
    location: Option<Location>,
    steps: &[&str],
) -> Finding {
    let remedy = Remedy::manual("keep it as it is, or get there this way").steps(steps.iter().copied());
    Finding { location, ..code.at(Severity::Error, servers.name.clone(), message).repair(remedy) }
}

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn compare(
    upgrade: &Upgrade,
    out: &mut Findings,
    judge: fn(&RenderedServers, &RenderedServers) -> Option<Finding>,
) -> Result<(), Problem> {
    if let Some(new) = upgrade.new.as_ref().filter(|_| upgrade.old.replicas > 0) {
        match judge(&upgrade.old, new) {
            Some(finding) => out.find(finding),
            None => out.pass(&new.name),
        }
    }
    Ok(())
}

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn removed(Upgrade { old, new, prunes }: &Upgrade, out: &mut Findings) -> Result<(), Problem> {
    if new.is_some() || old.replicas == 0 {
        out.pass(&old.name);
        return Ok(());
    }
    let steps = [
        "Save a snapshot: consul snapshot save.",
        "Join the new servers to this cluster, and wait until they vote.",
        "Remove these one at a time, and only then turn server.enabled off.",
    ];
    let (severity, how) = if *prunes {
        (Severity::Error, "The apply")
    } else {
        (Severity::Warning, "Helm, or any apply that prunes,")
    };
    let message =
        format!("The manifests no longer have Consul's servers. {how} would delete them all at once.");
    out.find(Finding { severity, ..hazard(&REMOVED, old, message, old.locate(&[]), &steps) });
    Ok(())
}

fn renamed(old: &RenderedServers, new: &RenderedServers) -> Option<Finding> {
    let steps = [
        "Save a snapshot: consul snapshot save.",
        "Install the new name as a second release, with the old bootstrap token and gossip key.",
        "Restore the snapshot there, move the clients over, and then remove the old release.",
    ];
    let message = format!(
        "These servers replace {}. They would get new, empty claims: no tokens, services or keys.",
        old.name.in_full()
    );
    (old.name != new.name).then(|| hazard(&RENAMED, new, message, new.locate_in_set(&new.name.name), &steps))
}

fn datacenter(old: &RenderedServers, new: &RenderedServers) -> Option<Finding> {
    let (before, after) =
        old.datacenter.as_ref().zip(new.datacenter.as_ref()).filter(|(before, after)| before != after)?;
    let steps = [
        "Install the new datacenter as a second release.",
        "Peer or federate the two, move the services and the data, and then remove this one.",
    ];
    let message = format!(
        "The datacenter changes from {before} to {after}. New servers would not join the old ones, and local tokens and certificates would no longer hold."
    );
    Some(hazard(&DATACENTER, new, message, new.locate(&["datacenter", "-datacenter"]), &steps))
}

fn gossip_key(old: &RenderedServers, new: &RenderedServers) -> Option<Finding> {
    const ROTATE: &[&str] = &[
        "Install the new key, and use it: consul keyring -install, then -use.",
        "Apply this. It is safe then, so cover this finding in the ignore file.",
        "Remove the old key: consul keyring -remove.",
    ];
    const STAGES: &[&str] = &[
        "To turn it on: roll out the key with encrypt_verify_incoming and encrypt_verify_outgoing false, on every agent.",
        "Roll out encrypt_verify_outgoing true, and then encrypt_verify_incoming true.",
        "To turn it off: the same in reverse, and delete each server's keyring files.",
    ];
    let (before, after) = (old.gossip.as_ref()?, new.gossip.as_ref()?);
    let (change, steps) = if before.understands(after) && after.understands(before) {
        let keys = before.key.as_ref().zip(after.key.as_ref());
        let (old_key, new_key) = keys.filter(|_| !(before.sends_plain_text && after.sends_plain_text))?;
        (key_change(old_key, new_key)?, ROTATE)
    } else {
        let direction = if after.stage() > before.stage() { "on" } else { "off" };
        (format!("Gossip encryption is turned {direction} in one step"), STAGES)
    };
    let message = format!(
        "{change}. Agents that restart could not gossip with those that have not, nor with a server that keeps its keyring."
    );
    Some(hazard(&GOSSIP_KEY, new, message, new.locate(&["GOSSIP_KEY", "encrypt"]), steps))
}

fn key_change(old: &NamedKey, new: &NamedKey) -> Option<String> {
    match old.fingerprint.as_ref().zip(new.fingerprint.as_ref()) {
        Some((before, after)) => (before != after).then(|| "The gossip key changes".to_owned()),
        None => (old.origin != new.origin)
            .then(|| format!("The gossip key comes from {}, and no longer from {}", new.origin, old.origin)),
    }
}

fn quorum(old: &RenderedServers, new: &RenderedServers) -> Option<Finding> {
    let (needed, restarts) = (old.replicas / 2 + 1, new.replicas < old.replicas && new.restart_after(old));
    let pin = format!(
        "Set server.bootstrapExpect to {}, so that the config stays as it is and no server restarts.",
        old.replicas
    );
    let steps = [
        pin.as_str(),
        "Lower server.replicas by one, with no other change. To go below two, first run consul leave on the last server.",
        "Wait until consul operator raft list-peers no longer lists that server, and repeat.",
    ];
    let message = format!(
        "{} would become {}{}, and Raft needs {needed} of them: Consul would have no leader.",
        count(old.replicas, "server"),
        new.replicas,
        if restarts { " while a new template restarts one more" } else { "" }
    );
    (new.replicas < needed + usize::from(restarts))
        .then(|| hazard(&QUORUM, new, message, new.locate_in_set("replicas"), &steps))
}

fn tls(old: &RenderedServers, new: &RenderedServers) -> Option<Finding> {
    let (direction, steps) = match (old.tls?, new.tls?) {
        (TlsMode::Off, TlsMode::Required) => (
            "on",
            [
                "Roll out global.tls.enabled=true with verify=false and httpsOnly=false.",
                "Once every agent has it, roll out verify=true.",
            ],
        ),
        (TlsMode::Required, TlsMode::Off) => (
            "off",
            [
                "Roll out global.tls.verify=false and httpsOnly=false.",
                "Once every agent has it, turn global.tls.enabled off.",
            ],
        ),
        _ => return None,
    };
    let message = format!(
        "TLS is turned {direction} in one step. Old and new agents could not talk, so the rollout would stop or lose the quorum."
    );
    Some(hazard(&TLS, new, message, new.locate(&["verify_outgoing", "verify_incoming"]), &steps))
}

fn downgrade(old: &RenderedServers, new: &RenderedServers) -> Option<Finding> {
    let (before, after) =
        old.version.zip(new.version).filter(|(before, after)| after < before && old.keeps_data)?;
    let is_patch = (before.0, before.1) == (after.0, after.1);
    if is_patch && before.2 == u32::MAX {
        return None;
    }
    let name = |(major, minor, patch)| {
        if is_patch { format!("{major}.{minor}.{patch}") } else { format!("{major}.{minor}") }
    };
    let steps = [
        "Start servers of the older version on empty claims.",
        "Restore a snapshot that was saved before the upgrade: consul snapshot restore.",
    ];
    let message = format!(
        "Consul goes back from {} to {}, which may not read the data that the newer one has written.",
        name(before),
        name(after)
    );
    let severity = if is_patch { Severity::Warning } else { Severity::Error };
    Some(Finding { severity, ..hazard(&DOWNGRADE, new, message, new.locate_in_set("image"), &steps) })
}

fn persistence(old: &RenderedServers, new: &RenderedServers) -> Option<Finding> {
    let steps = [
        "Give the servers their agent token in the config, as acl.tokens.agent.",
        "Then turn acl.enable_token_persistence off.",
    ];
    let message =
        "Token persistence is turned off. Each server would lose its agent token as it restarts.".to_owned();
    (old.persists_tokens? && !new.persists_tokens? && new.needs_persisted_token)
        .then(|| hazard(&PERSISTENCE, new, message, new.locate(&["enable_token_persistence"]), &steps))
}
