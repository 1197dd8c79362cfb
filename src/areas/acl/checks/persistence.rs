use crate::areas::acl::facts::Acls;
use crate::audit::{Check, Code, Findings, Remedy, Severity};
use crate::model::{Kind, Problem};

pub const CHECK: Check<Acls> = Check::new(&[&NOT_PERSISTED], &[Kind::StatefulSet], run);

const NOT_PERSISTED: Code = Code {
    name: "acl/token-not-persisted",
    meaning: "A token that is assigned to these servers does not survive a restart: persistence is off, or the data \
              folder is not on a lasting volume. Tokens that come from config need neither.",
    symptom: "",
    repair: "Manual: set `acl.enable_token_persistence`, and keep the data folder on a claim.",
};

fn run(consul: &Acls, out: &mut Findings) -> Result<(), Problem> {
    let (installation, settings) = (&consul.installation, &consul.installation.settings);
    if settings.agent_token_from.is_some()
        || settings.default_token_from.is_some()
        || consul.primary().is_some()
    {
        return Ok(());
    }
    let is_off = consul.agents().any(|agent| agent.persists_tokens == Some(false));
    let evidence: Vec<String> = [
        is_off.then(|| "acl.enable_token_persistence is off".to_owned()),
        (!installation.keeps_data)
            .then(|| format!("{} is not on a volume that outlives the pod", settings.data_dir())),
    ]
    .into_iter()
    .flatten()
    .collect();
    if evidence.is_empty() {
        consul.require_an_agent()?;
        out.pass(&installation.stateful_set());
        return Ok(());
    }
    // Config that cannot be read may hold the token.
    settings.unread.clone().map_or(Ok(()), Err)?;
    let finding = NOT_PERSISTED.at(
        Severity::Warning,
        installation.stateful_set(),
        "Each server loses its agent token when it restarts.",
    );
    let remedy = Remedy::manual("turn token persistence on, and keep the data folder on a claim");
    out.find(finding.evidence(evidence).repair(remedy));
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::areas::acl::fixture::*;

    #[test]
    fn a_token_must_outlive_its_pod_unless_it_comes_from_config() {
        let (mut off, mut ephemeral) = (healthy(), healthy());
        agent(&mut off.servers[0]).persists_tokens = Some(false);
        ephemeral.installation.keeps_data = false;
        for mut consul in [off, ephemeral] {
            assert_eq!(
                findings(&consul),
                ["warning acl/token-not-persisted statefulset/consul-server manual"]
            );
            consul.installation.settings.agent_token_from = Some("extra.json".into());
            assert_eq!(findings(&consul), NONE);
        }
    }
}
