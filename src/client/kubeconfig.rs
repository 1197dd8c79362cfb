//! From kubectl's flags and files to a [`Cluster`].
//!
//! No error here quotes a file: kube's own errors would, tokens included.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::kube::Kube;
use super::{Access, Cluster, Credentials, Fleet, Problem, Shared, root_cause};

pub struct Connection<'a> {
    pub kubeconfig: Option<&'a Path>,
    /// None means the current one.
    pub contexts: &'a [String],
    pub all_contexts: bool,
    /// For one request; `None` waits for ever.
    pub timeout: Option<Duration>,
    pub credentials: Credentials,
}

/// Reads the configuration and builds the clients. It sends nothing.
pub async fn connect(connection: Connection<'_>, access: Access) -> Result<Fleet, Problem> {
    // kube and reqwest would each pick a crypto provider, or panic for want of one.
    #[allow(deprecated, reason = "ring is kube's provider; it lacks only post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut configs = Vec::new();
    match (load(connection.kubeconfig)?, Config::incluster()) {
        (Some(kubeconfig), _) => {
            for name in chosen_contexts(&kubeconfig, &connection)? {
                configs.push((select(kubeconfig.clone(), &name).await, name));
            }
        }
        (None, Ok(config)) if connection.contexts.is_empty() => {
            configs.push((Ok(config), "in-cluster".to_owned()));
        }
        (None, _) => {
            return Err(Problem::new(
                "no kubeconfig found",
                "pass --kubeconfig or set KUBECONFIG, or try `kubectl aclctl doctor --demo`",
            ));
        }
    }
    let (credentials, is_alone) = (Arc::new(connection.credentials), configs.len() == 1);
    let mut fleet = Fleet { clusters: Vec::new(), unusable: Vec::new() };
    for (config, context) in configs {
        match config.and_then(|config| {
            Ok((config.default_namespace.clone(), Kube::new(config, connection.timeout, access)?))
        }) {
            Ok((namespace, kube)) => fleet.clusters.push(Cluster {
                context,
                kubeconfig: connection.kubeconfig.map(|path| path.display().to_string()),
                namespace,
                kube,
                credentials: Arc::clone(&credentials),
                consul_overlays: Shared::default(),
            }),
            Err(problem) if is_alone => return Err(problem),
            Err(problem) => fleet.unusable.push((context, problem)),
        }
    }
    Ok(fleet)
}

fn chosen_contexts(kubeconfig: &Kubeconfig, connection: &Connection<'_>) -> Result<Vec<String>, Problem> {
    const CHOOSE: &str = "pass --context with a name from `kubectl config get-contexts`";
    let known: Vec<String> = kubeconfig.contexts.iter().map(|context| context.name.clone()).collect();
    let named = if connection.all_contexts { known.as_slice() } else { connection.contexts };
    let mut chosen: Vec<String> = Vec::new();
    for name in named.iter().filter(|name| !name.is_empty()) {
        chosen.extend((!chosen.contains(name)).then(|| name.clone()));
    }
    if chosen.is_empty() {
        chosen.push(
            kubeconfig
                .current_context
                .clone()
                .ok_or_else(|| Problem::new("the kubeconfig has no current context", CHOOSE))?,
        );
    }
    match chosen.iter().find(|name| !known.contains(name)) {
        Some(name) => Err(Problem::new(format!("the kubeconfig has no context \"{name}\""), CHOOSE)),
        None => Ok(chosen),
    }
}

/// The file named by the flag, which must exist; else the files of `KUBECONFIG` or the default, which need not.
fn load(flag: Option<&Path>) -> Result<Option<Kubeconfig>, Problem> {
    if let Some(path) = flag {
        return read(path).map(Some);
    }
    let paths: Vec<PathBuf> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => std::env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
    };
    let mut merged = Kubeconfig::default();
    for path in paths.iter().filter(|path| path.exists()) {
        merged = merged.merge(read(path)?).map_err(|_| malformed(path, ""))?;
    }
    Ok(Some(merged).filter(|config| !config.contexts.is_empty() || !config.clusters.is_empty()))
}

fn read(path: &Path) -> Result<Kubeconfig, Problem> {
    let mut config = Kubeconfig::read_from(path).map_err(|error| match error {
        KubeconfigError::ReadConfig(cause, _) => Problem::new(
            format!("cannot read the kubeconfig {}: {cause}", path.display()),
            "check --kubeconfig and KUBECONFIG",
        ),
        KubeconfigError::Parse(cause) => {
            malformed(path, &cause.location().map(|at| format!(" at line {}", at.line())).unwrap_or_default())
        }
        _ => malformed(path, ""),
    })?;
    // kubectl writes `current-context: ""`, which must not hide the choice of a later file.
    config.current_context = config.current_context.filter(|name| !name.is_empty());
    Ok(config)
}

fn malformed(path: &Path, place: &str) -> Problem {
    Problem::new(
        format!("the kubeconfig {} is malformed{place}", path.display()),
        "correct it, or name another with --kubeconfig",
    )
}

async fn select(kubeconfig: Kubeconfig, name: &str) -> Result<Config, Problem> {
    let context = kubeconfig
        .contexts
        .iter()
        .find(|context| context.name == name)
        .and_then(|named| named.context.as_ref());
    let unusable = |why: String| Problem::new(format!("context \"{name}\" {why}"), "correct the kubeconfig");

    // kube would go on as the anonymous user.
    if let Some(user) = context.and_then(|context| context.user.as_ref()).filter(|user| !user.is_empty())
        && !kubeconfig.auth_infos.iter().any(|known| known.name == *user)
    {
        return Err(unusable(format!("names the user \"{user}\", which is not defined")));
    }
    let options = KubeConfigOptions { context: Some(name.to_owned()), ..KubeConfigOptions::default() };
    Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| match error {
        KubeconfigError::LoadClusterOfContext(cluster) => {
            unusable(format!("names the cluster \"{cluster}\", which is not defined"))
        }
        KubeconfigError::LoadCertificateAuthority(_) | KubeconfigError::ParseCertificates(_) => {
            unusable(format!("has a certificate authority that cannot be read: {}", root_cause(&error)))
        }
        _ => unusable(format!("is unusable: {error}")),
    })
}
