use crate::areas::consul::facts::{Gossip, KeyUse, Keyring, RaftCluster};
use crate::areas::consul::needs::KEYRING;
use crate::areas::consul::repairs::AdoptGossipKey;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::consul::TokenRole;
use crate::consul::config::gossip::KeyState;
use crate::model::text::some_of;
use crate::model::{Kind, Problem, Reading};

pub const CHECK: Check<RaftCluster> = Check::new(&[&MISMATCH], &[Kind::StatefulSet], run).needs(&[KEYRING]);

pub const MISMATCH: Code = Code {
    name: "consul/gossip-key-mismatch",
    meaning: "The gossip key in the servers' Secret or config is not the one that the agents encrypt with. A server keeps its \
              keyring on its volume, so no restart changes that; but an agent that starts with no keyring, as clients do, cannot \
              join. It is an error once such an agent runs, and a warning before. It is `info` while the keyring only holds \
              other keys besides. Reading the keyring takes `keyring:read`.",
    symptom: "keyring doesn't include key provided with -encrypt, using keyring\nNo installed keys could decrypt the message",
    repair: "Opt-in: install the key, use it, and remove the others once every agent has it. Nothing restarts, and it takes \
             `keyring:write`. Manual if the datacenter is federated, if an agent that can come back is away, or if the \
             Secret has never changed: then it must get the key that is in use.",
};

fn run(facts: &RaftCluster, out: &mut Findings) -> Result<(), Problem> {
    let Some(gossip) = &facts.gossip else { return Ok(()) };
    let source = &gossip.key.source;
    let not_compared = |why: &str| {
        format!("The gossip key in {} was not compared with Consul's keyring: {why}.", source.in_full())
    };
    let keyring = match &gossip.keyring {
        // A server that is away fails the read, and other checks report that.
        Reading::Unreadable(problem)
            if !gossip.is_key_newer && facts.servers.iter().any(|one| one.leader.found().is_none()) =>
        {
            out.note(not_compared(&problem.reason));
            out.unchecked_if_named(problem.clone());
            return Ok(());
        }
        keyring => keyring.known()?,
    };
    let Some(keyring) = keyring.filter(|one| one.state != KeyState::NotEncrypted && !one.is_settled()) else {
        out.pass(&facts.set());
        return Ok(());
    };
    let stranded = Some(keyring.stranded()).filter(|pods| !pods.is_empty());
    let (severity, message) = match (keyring.state, stranded) {
        (KeyState::Denied, _) if facts.installation.token_role == TokenRole::Replication => {
            let why = "the token that the chart gives a secondary may not read it";
            out.note(not_compared(why));
            out.unchecked_if_named(facts.installation.lacking_right(why));
            return Ok(());
        }
        (KeyState::Denied, _) => {
            let reason = format!(
                "the gossip key in {source} cannot be compared with Consul's keyring without keyring:read"
            );
            return Err(facts.installation.lacking_right(reason));
        }
        (KeyState::Missing | KeyState::NotPrimary, Some(_)) => (
            Severity::Error,
            format!(
                "The agents do not use the gossip key in {source}, so those that start with it cannot join."
            ),
        ),
        (KeyState::Missing | KeyState::NotPrimary, None) => (
            Severity::Warning,
            format!(
                "The agents do not use the gossip key in {source}. No restart changes that, and the next agent that starts with no keyring cannot join."
            ),
        ),
        _ => (
            Severity::Info,
            format!(
                "The keyring holds other keys besides the one in {source}, so a rotation is not finished."
            ),
        ),
    };
    let stranded = stranded
        .filter(|_| severity == Severity::Error)
        .map(|pods| format!("cannot join: {}", some_of(pods)));
    let evidence = [format!("{source} has the key with fingerprint {}", gossip.key.fingerprint)].into_iter();
    let evidence =
        evidence.chain(keyring.keys.iter().map(|key| describe(key, keyring.agents))).chain(stranded);
    out.find(
        MISMATCH.at(severity, facts.set(), message).evidence(evidence).repair(remedy(facts, gossip, keyring)),
    );
    Ok(())
}

fn describe(key: &KeyUse, agents: usize) -> String {
    let primary = key.primary_on.map(|n| format!(", and {n} encrypt with it")).unwrap_or_default();
    format!("{} of {agents} agents have the key {}{primary}", key.installed_on, key.fingerprint)
}

fn remedy(facts: &RaftCluster, gossip: &Gossip, keyring: &Keyring) -> Remedy {
    let source = &gossip.key.source;
    if !gossip.is_key_newer {
        return Remedy::manual(format!("put the key that is in use into {source}, which has not changed since the servers were made"))
            .steps(["Someone has changed the keyring, and may have retired that key on purpose. Finish their rotation first, if it lists several keys."])
            .command(facts.installation.consul_command(&["keyring", "-list"]));
    }
    if let Some(objection) = keyring.objection() {
        // The commands that change the keyring would put a key in an exec's arguments, and so in audit logs.
        return Remedy::manual(format!("rotate the key yourself, since {objection}"))
            .steps([format!(
                "From a shell in a server's pod, run `consul keyring` with -install and then -use for the key in {source}, and with \
                 -remove for each other key. Or put the key that is in use into {source}."
            )])
            .command(facts.installation.consul_command(&["keyring", "-list"]));
    }
    Remedy::opt_in(
        "install that key on every agent, use it, remove the others, verify",
        AdoptGossipKey(facts.set()),
        "An agent elsewhere that starts with a removed key cannot join, and that key cannot be brought back.",
    )
    .costing(format!("If the keyring was rotated on purpose, put its key into {source} instead."))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::areas::consul::fixture::*;
    use crate::consul::config::gossip::GossipKey;
    use crate::consul::keyring::Reach;

    fn with_keyring(state: KeyState, keys: &[&str], reach: Reach) -> RaftCluster {
        let key = GossipKey {
            source: Kind::Secret.named("a", "gossip"),
            fingerprint: "new".into(),
            keeps_keyring: true,
            allows_plaintext: false,
        };
        let keys = keys
            .iter()
            .map(|name| KeyUse { fingerprint: (*name).into(), installed_on: 3, primary_on: None })
            .collect();
        let keyring = Reading::Found(Keyring { state, agents: 3, keys, reach: Reading::Found(reach) });
        RaftCluster { gossip: Some(Gossip { key, is_key_newer: true, keyring }), ..healthy(3) }
    }

    fn verdict(state: KeyState, keys: &[&str], reach: Reach) -> String {
        findings(&with_keyring(state, keys, reach))
            .concat()
            .replace(" consul/gossip-key-mismatch statefulset/server", "")
    }

    #[test]
    fn each_stage_of_a_rotation_is_reported_until_only_the_new_key_is_left() {
        for (state, keys, expected) in [
            (KeyState::Missing, &["old"][..], "warning opt-in"),
            (KeyState::NotPrimary, &["old", "new"], "warning opt-in"),
            (KeyState::OneOfSeveral, &["old", "new"], "info opt-in"),
            (KeyState::InUse, &["old", "new"], "info opt-in"),
            (KeyState::InUse, &["new"], ""),
            (KeyState::NotEncrypted, &[], ""),
        ] {
            assert_eq!(verdict(state, keys, Reach::default()), expected, "{state:?}");
        }
    }

    #[test]
    fn a_server_that_cannot_join_makes_it_an_error_and_is_its_effect() {
        let mut cluster = with_keyring(
            KeyState::Missing,
            &["old"],
            Reach { stranded: vec!["server-2".into()], ..Reach::default() },
        );
        found(&mut cluster.raft).peers.truncate(2);
        let [mismatch, outside] = &report(&cluster).findings[..] else { panic!() };
        assert_eq!(
            (mismatch.severity, mismatch.evidence.last().unwrap().as_str()),
            (Severity::Error, "cannot join: server-2")
        );
        assert!(outside.caused_by.as_ref().unwrap().is(mismatch));
    }

    #[test]
    fn federation_and_a_failed_member_make_the_repair_manual() {
        let names = || vec!["other".to_owned()];
        for reach in [
            Reach { failed: names(), ..Reach::default() },
            Reach { other_datacenters: names(), ..Reach::default() },
        ] {
            assert_eq!(verdict(KeyState::Missing, &["old"], reach), "warning manual");
        }
    }

    #[test]
    fn a_missing_right_is_unchecked_and_so_is_a_failed_read_unless_a_server_explains_it() {
        let mut cluster = with_keyring(KeyState::Denied, &[], Reach::default());
        assert!(unchecked(&cluster)[0].contains("keyring:read"));
        assert_eq!((findings(&cluster).len(), unchecked(&cluster).len()), (0, 1));
        cluster.gossip.as_mut().unwrap().keyring = Reading::Unreadable(problem("2 of 3 answered"));
        assert_eq!(unchecked(&cluster).len(), 1);
        cluster.gossip.as_mut().unwrap().is_key_newer = false;
        assert_eq!(unchecked(&cluster).len(), 1);
        cluster.servers[2].leader = Reading::Absent;
        assert!(!unchecked(&cluster).concat().contains("2 of 3 answered"), "{:?}", unchecked(&cluster));
        assert_eq!(report(&cluster).notes.len(), 1);
    }

    #[test]
    fn a_key_that_was_retired_by_hand_is_not_brought_back() {
        let mut cluster = with_keyring(KeyState::Missing, &["rotated"], Reach::default());
        cluster.gossip.as_mut().unwrap().is_key_newer = false;
        let remedy = report(&cluster).findings.remove(0).repair.unwrap();
        assert!(
            remedy.action().is_none()
                && remedy.summary.starts_with("put the key that is in use into secret/gossip")
        );
    }
}
