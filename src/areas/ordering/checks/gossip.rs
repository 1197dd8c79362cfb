use super::stale;
use crate::areas::ordering::facts::Set;
use crate::areas::ordering::faults::{Fault, Faults};
use crate::areas::ordering::gossip::{GossipKey, KeyState};
use crate::areas::ordering::outdated::rewritten_key;
use crate::areas::ordering::persisted::Persisted;
use crate::audit::{CONSUL, Check, Code, Findings, Severity};
use crate::model::Problem;

pub const CHECK: Check<Set> = Check::new(&[&UNUSED], super::SUBJECTS, run).needs(&[CONSUL]);

pub const UNUSED: Code = Code {
    name: "ordering/gossip-key-unused",
    meaning: "The gossip key in the servers' Secret or config is not the one that Consul's agents encrypt with. A server \
              keeps its keyring on its volume, so no restart changes that; but an agent that starts with no keyring, as \
              clients do, cannot join. The keyring is read only if the key was written after the StatefulSet was made, and \
              that takes `keyring:read`. It is `info` where the key is one of several, and Consul is too old to say which \
              is in use.",
    symptom: "keyring doesn't include key provided with -encrypt, using keyring\n\
              No installed keys could decrypt the message",
    repair: "Manual: install the new key with `consul keyring`, use it, and remove the old one; or put the old key back. \
             No restart is needed.",
};

/// Why a new server, with no keyring but this key, could not gossip with the others.
pub fn join_faults(set: &Set) -> Faults {
    let mut faults = Faults::default();
    let Some((consul, key)) = set.consul().zip(rewritten_key(set)).filter(|_| set.replicas > 1) else {
        return faults;
    };
    let source = &key.source;
    let text = match consul.key_state.found() {
        Some(KeyState::NotEncrypted) if !key.allows_plaintext => format!(
            "{source} turns gossip encryption on, and the running agents do not encrypt: first restart with \
             encrypt_verify_incoming and encrypt_verify_outgoing false"
        ),
        Some(KeyState::Missing | KeyState::NotPrimary) if !key.keeps_keyring => {
            format!("the agents do not use the gossip key in {source}, and a new server keeps no other")
        }
        _ => return faults,
    };
    faults.add(Fault::new(&source.name, Some(source.clone()), text));
    faults
}

/// The key, if it is newer than a server and it is not known whether the agents use it.
pub fn unproved_key(set: &Set) -> Option<&GossipKey> {
    let key = rewritten_key(set)?;
    let is_known =
        !matches!(set.consul()?.key_state.found(), None | Some(KeyState::Denied | KeyState::OneOfSeveral));
    let written = set.sources.get(&key.source).ok()??.written?;
    (!is_known && set.pods().ok()?.iter().any(|pod| pod.created < written)).then_some(key)
}

fn run(set: &Set, out: &mut Findings) -> Result<(), Problem> {
    let Some(consul) = set.consul().filter(|_| set.replicas > 0) else { return Ok(()) };
    let Some(key) = &consul.config.gossip_key else {
        // A source that could not be read may hold a key.
        let mut holders =
            consul.config.persisted.iter().filter(|one| one.settings.contains(&Persisted::GossipKey));
        holders.try_for_each(|one| set.sources.get(&one.source).map(drop))?;
        return set.template.unread.clone().map_or(Ok(()), Err);
    };
    let state = if rewritten_key(set).is_some() { consul.key_state.known()? } else { None };
    let source = &key.source;
    let (severity, evidence) = match state {
        None | Some(KeyState::InUse | KeyState::NotEncrypted) => {
            out.pass(&set.name);
            return Ok(());
        }
        Some(KeyState::Denied) => {
            out.note(format!(
                "The gossip key in {} was not compared with Consul's keyring: that takes a token with keyring:read.",
                source.in_full()
            ));
            return Ok(());
        }
        Some(KeyState::Missing) => (Severity::Warning, "is not in the keyring of every agent"),
        Some(KeyState::NotPrimary) => {
            (Severity::Warning, "is installed, and is not the primary key of every agent")
        }
        Some(KeyState::OneOfSeveral) => {
            (Severity::Info, "is one of several, and Consul does not say which is primary")
        }
    };
    let message = "The rotation of the gossip key is not finished, and no restart would finish it. An agent that starts \
                   with the new key alone may be unable to join.";
    let finding =
        UNUSED.at(severity, set.name.clone(), message).evidence([format!("the key in {source} {evidence}")]);
    out.find(finding.repair(stale::instead_of_restart(set, &[Persisted::GossipKey].into())));
    Ok(())
}
