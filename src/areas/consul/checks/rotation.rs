use crate::areas::consul::facts::RaftCluster;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::{Command, Kind, Problem, Program};

pub const CHECK: Check<RaftCluster> = Check::new(&[&ROTATION], &[Kind::StatefulSet], run);

pub const ROTATION: Code = Code {
    name: "consul/rotation",
    meaning: "`rotate` has begun to replace a credential, and has not finished. The old one may still be valid. `history` lists \
              each rotation under this code.",
    symptom: "",
    repair: "Manual: run the same `rotate` again, which finishes it and makes no second credential.",
};

#[expect(clippy::unnecessary_wraps, reason = "the signature of every check")]
fn run(facts: &RaftCluster, out: &mut Findings) -> Result<(), Problem> {
    let (set, rotations) = (facts.set(), &facts.installation.rotations);
    if rotations.is_empty() {
        out.pass(&set);
        return Ok(());
    }
    let names: Vec<String> = rotations.iter().map(ToString::to_string).collect();
    let finish = |name: &String| {
        Command::new(
            Program::Aclctl,
            &["rotate", name, "-n", &facts.installation.namespace, "--subject", &set.to_string()],
        )
    };
    let remedy =
        Remedy::manual("finish it, unless someone is at it just now").commands(names.iter().map(finish));
    let message = format!(
        "A rotation of the {} has not finished, so the old one may still be valid.",
        names.join(" and the ")
    );
    out.find(ROTATION.at(Severity::Warning, set.clone(), message).repair(remedy));
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::areas::consul::fixture::*;
    use crate::consul::Credential;

    #[test]
    fn a_rotation_that_has_stopped_is_a_warning() {
        let mut facts = healthy(3);
        assert_eq!(findings(&facts), NONE);
        facts.installation.rotations = vec![Credential::GossipKey];
        assert_eq!(findings(&facts), ["warning consul/rotation statefulset/server manual"]);
    }
}
