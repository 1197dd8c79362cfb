//! `manifest`.

use serde_json::{Value, json};

use super::args::ManifestCommand;
use super::exit::Exit;
use super::global::{Format, Global};
use super::output;
use crate::areas;
use crate::audit::Selection;
use crate::model::Problem;
use crate::render::deploy::{self, Schedule};

const WARNING: &str = "\
# Whoever can read Secrets has Consul's management token and every other credential in that scope.
# Whoever can port-forward reaches every port of those pods, past any network policy.
";

const SAME_NAME: &str = "\
# It has the name of the read-only role, and replaces it for all who are bound to that. Leave --name out to keep the two apart.
";

pub fn manifest(global: &Global, which: &ManifestCommand) -> Result<Exit, Problem> {
    match which {
        ManifestCommand::Rbac { repair, name } => {
            let selection = Selection { subject: None, ..global.request()?.selection };
            let name = name.as_deref().unwrap_or(if *repair { deploy::REPAIR_NAME } else { deploy::NAME });
            let role = deploy::role(areas::ALL, &selection, name, *repair);
            let power = repair.then(|| format!("# {}\n", deploy::power_of_repairs(global.namespace())));
            let clash = (*repair && name == deploy::NAME).then_some(SAME_NAME);
            let comments = format!("{}{}{WARNING}", power.unwrap_or_default(), clash.unwrap_or_default());
            let comments = if global.output == Format::Yaml { String::new() } else { comments };
            print(global.output, &role, || Ok(comments + &output::yaml(&role)?))
        }
        ManifestCommand::ConsulPolicy { .. } if global.output != Format::Text => {
            Err(Problem::new("a policy is always HCL", "leave -o out"))
        }
        ManifestCommand::ConsulPolicy { repair } => {
            Ok(output::text(&deploy::consul_policy(*repair), Exit::Clean))
        }
        ManifestCommand::Cronjob { image, role, schedule, consul_token_secret } => {
            let objects = deploy::cronjob(&Schedule {
                image,
                cron: schedule,
                role,
                namespace: global.namespace.as_deref(),
                is_confined: global.namespace().is_some(),
                token_secret: consul_token_secret.as_deref(),
                flags: flags(global)?,
            });
            let list = json!({ "apiVersion": "v1", "kind": "List", "items": objects });
            print(global.output, &list, || documents(&objects))
        }
    }
}

/// A manifest's text form is YAML too.
fn print(
    format: Format,
    json: &Value,
    yaml: impl FnOnce() -> anyhow::Result<String>,
) -> Result<Exit, Problem> {
    output::require_data_format(format)?;
    Ok(output::finish(if format == Format::Json { output::json(json) } else { yaml() }, Exit::Clean))
}

/// The flags that are passed on to the job's `doctor`.
fn flags(global: &Global) -> Result<Vec<String>, Problem> {
    if !(global.ignore_file.is_empty()
        && global.consul_token_file.is_empty()
        && global.consul_ca_file.is_empty())
    {
        let hint = "use --consul-token-secret, or add a volume and the flag to the output";
        return Err(Problem::new("the job cannot read your files", hint));
    }
    let mut flags = vec![format!("--fail-on={}", global.fail_on)];
    flags.extend(Selection { namespace: None, ..global.request()?.selection }.flags());
    flags.extend(global.prove.then(|| "--prove".to_owned()));
    flags.extend(global.observe.map(|limit| format!("--observe={}ms", limit.as_millis())));
    Ok(flags)
}

fn documents(objects: &[Value]) -> anyhow::Result<String> {
    Ok(objects.iter().map(|object| output::yaml(object)).collect::<anyhow::Result<Vec<_>>>()?.join("---\n"))
}
