//! From kubectl's flags and files to a [`Cluster`].
//!
//! No error here quotes a file: kube's own errors would, tokens included.

use std::path::{Path, PathBuf};
use std::time::Duration;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::kube::Kube;
use super::{Access, Cluster, Credentials, Problem, Shared, root_cause};

pub struct Connection<'a> {
    pub kubeconfig: Option<&'a Path>,
    pub context: Option<&'a str>,
    /// For one request; `None` waits for ever.
    pub timeout: Option<Duration>,
    pub credentials: Credentials,
}

/// Reads the configuration and builds the clients. It sends nothing.
pub async fn connect(connection: Connection<'_>, access: Access) -> Result<Cluster, Problem> {
    // kube and reqwest would each pick a crypto provider, or panic for want of one.
    #[allow(deprecated, reason = "ring is kube's provider; it lacks only post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let (context, config) = match load(connection.kubeconfig)? {
        Some(kubeconfig) => select(kubeconfig, connection.context).await?,
        None => match Config::incluster() {
            Ok(config) if connection.context.is_none() => ("in-cluster".to_owned(), config),
            _ => {
                return Err(Problem::new(
                    "no kubeconfig found",
                    "pass --kubeconfig or set KUBECONFIG, or try `kubectl aclctl doctor --demo`",
                ));
            }
        },
    };
    Ok(Cluster {
        context,
        kubeconfig: connection.kubeconfig.map(|path| path.display().to_string()),
        namespace: config.default_namespace.clone(),
        kube: Kube::new(config, connection.timeout, access)?,
        credentials: connection.credentials.into(),
        consul_overlays: Shared::default(),
    })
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

async fn select(kubeconfig: Kubeconfig, flag: Option<&str>) -> Result<(String, Config), Problem> {
    const CHOOSE: &str = "pass --context with a name from `kubectl config get-contexts`";
    let name = flag
        .map(str::to_owned)
        .or_else(|| kubeconfig.current_context.clone())
        .ok_or_else(|| Problem::new("the kubeconfig has no current context", CHOOSE))?;
    let context = kubeconfig
        .contexts
        .iter()
        .find(|context| context.name == name)
        .and_then(|context| context.context.as_ref())
        .ok_or_else(|| Problem::new(format!("the kubeconfig has no context \"{name}\""), CHOOSE))?;
    let unusable = |why: String| Problem::new(format!("context \"{name}\" {why}"), "correct the kubeconfig");

    // kube would go on as the anonymous user.
    if let Some(user) = context.user.as_ref().filter(|user| !user.is_empty())
        && !kubeconfig.auth_infos.iter().any(|known| known.name == *user)
    {
        return Err(unusable(format!("names the user \"{user}\", which is not defined")));
    }
    let options = KubeConfigOptions { context: Some(name.clone()), ..KubeConfigOptions::default() };
    let config = Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| match error {
        KubeconfigError::LoadClusterOfContext(cluster) => {
            unusable(format!("names the cluster \"{cluster}\", which is not defined"))
        }
        KubeconfigError::LoadCertificateAuthority(_) | KubeconfigError::ParseCertificates(_) => {
            unusable(format!("has a certificate authority that cannot be read: {}", root_cause(&error)))
        }
        _ => unusable(format!("is unusable: {error}")),
    })?;
    Ok((name, config))
}
