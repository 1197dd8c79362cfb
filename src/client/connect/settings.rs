//! One context's cluster and user, with the flags laid over them.

use kube::Config;
use kube::config::{AuthInfo, Cluster, Context, ExecAuthCluster, Kubeconfig};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::flags::{Connection, given};
use super::user::{apply_flags, check_credentials, has_certificate, take_impersonation};
use super::{Plugin, proxy};
use crate::client::root_cause;
use crate::model::Problem;

/// kube panics if the server's URL and a request's path are over 64 KiB together.
const MAX_URL_LENGTH: usize = 2_048;

pub struct Settings {
    pub config: Config,
    pub plugin: Option<Plugin>,
}

impl Settings {
    pub async fn of(
        kubeconfig: &Kubeconfig,
        name: Option<&str>,
        flags: &Connection,
    ) -> Result<Self, Problem> {
        let unusable = |why: String| {
            let subject = name.map_or("the connection".to_owned(), |name| format!("context \"{name}\""));
            Problem::new(format!("{subject} {why}"), "correct the kubeconfig or the flags")
        };
        let context = kubeconfig.contexts.iter().find(|context| Some(context.name.as_str()) == name);
        let context = context.and_then(|named| named.context.clone()).unwrap_or_default();
        let (mut cluster, mut user) = entries(kubeconfig, &context, flags).map_err(unusable)?;
        let in_pod = Config::incluster().ok();
        match &in_pod {
            _ if cluster.server.is_some() || given(flags.server.as_ref()).is_some() => {}
            Some(pod) if name.is_none() => {
                cluster.server = Some(pod.cluster_url.to_string());
                cluster.certificate_authority =
                    pod.root_cert_file.as_ref().map(|path| path.display().to_string());
                user = pod.auth_info.clone();
            }
            _ if name.is_some() => return Err(unusable("names no server".to_owned())),
            _ => return Err(nothing_chosen(kubeconfig)),
        }
        override_cluster(&mut cluster, flags);
        apply_flags(&mut user, flags).and_then(|()| check_credentials(&mut user)).map_err(unusable)?;

        let details = ExecAuthCluster::try_from(&cluster).map_err(|error| {
            unusable(format!("has a certificate authority that cannot be read: {}", root_cause(&error)))
        })?;
        let mut config = transport(&cluster, &details, &user).map_err(unusable)?;
        config.headers = take_impersonation(&mut user).map_err(unusable)?;
        let pod_namespace = in_pod
            .map(|pod| given(std::env::var("POD_NAMESPACE").ok().as_ref()).unwrap_or(pod.default_namespace));
        config.default_namespace =
            given(context.namespace.as_ref()).or(pod_namespace).unwrap_or(config.default_namespace);

        let has_own = user.token.is_some()
            || user.token_file.is_some()
            || user.username.is_some()
            || has_certificate(&user);
        let exec = user.exec.take().filter(|_| !has_own);
        let mut plugin = None;
        if config.cluster_url.scheme_str() == Some("https") {
            plugin = exec.map(|exec| Plugin::new(exec, details, flags.request_timeout));
            if let Some(plugin) = &plugin {
                plugin.log_in(&mut user).await?;
            }
            config.auth_info = user;
        } else {
            // Plain HTTP carries no credentials.
            config.auth_info.impersonate_user_extra = user.impersonate_user_extra;
        }
        Ok(Self { config, plugin })
    }
}

fn nothing_chosen(kubeconfig: &Kubeconfig) -> Problem {
    if kubeconfig.contexts.is_empty() {
        Problem::new(
            "no kubeconfig found",
            "pass --kubeconfig or set KUBECONFIG, or try `kubectl aclctl doctor --demo`",
        )
    } else {
        Problem::new(
            "the kubeconfig has no current context",
            "pass --context with a name from `kubectl config get-contexts`",
        )
    }
}

/// The context's cluster and user. An undefined user is an error here; kube would go on anonymously.
fn entries(
    kubeconfig: &Kubeconfig,
    context: &Context,
    flags: &Connection,
) -> Result<(Cluster, AuthInfo), String> {
    let undefined = |what, name| format!("names the {what} \"{name}\", which is not defined");
    let (mut cluster, mut user) = (None, None);
    if let Some(name) = given(flags.cluster.as_ref()).or(given(Some(&context.cluster))) {
        let named = kubeconfig.clusters.iter().find(|named| named.name == name);
        cluster.clone_from(&named.ok_or_else(|| undefined("cluster", name))?.cluster);
    }
    if let Some(name) = given(flags.user.as_ref()).or(given(context.user.as_ref())) {
        match kubeconfig.auth_infos.iter().find(|named| named.name == name) {
            Some(named) => user.clone_from(&named.auth_info),
            None if flags.user.is_none() && (flags.token.is_some() || flags.client_certificate.is_some()) => {
            }
            None => return Err(undefined("user", name)),
        }
    }
    Ok((cluster.unwrap_or_default(), user.unwrap_or_default()))
}

fn override_cluster(cluster: &mut Cluster, flags: &Connection) {
    let (server, name, ca) = (
        given(flags.server.as_ref()),
        given(flags.tls_server_name.as_ref()),
        given(flags.certificate_authority.as_ref()),
    );
    // The kubeconfig's `tls-server-name` applies only to the kubeconfig's server.
    if server.is_some() || name.is_some() {
        cluster.tls_server_name = name;
    }
    cluster.server = server.or(cluster.server.take());
    if ca.is_some() || flags.insecure_skip_tls_verify == Some(true) {
        (cluster.certificate_authority, cluster.certificate_authority_data) = (ca, None);
        cluster.insecure_skip_tls_verify = flags.insecure_skip_tls_verify;
    }
}

fn transport(cluster: &Cluster, details: &ExecAuthCluster, user: &AuthInfo) -> Result<Config, String> {
    let (ca, is_insecure) =
        (details.certificate_authority_data.as_ref(), cluster.insecure_skip_tls_verify == Some(true));
    let server = cluster.server.as_deref().unwrap_or_default().trim();
    let scheme = if ca.is_some() || is_insecure || has_certificate(user) { "https" } else { "http" };
    let url = if server.contains("://") { server.parse() } else { format!("{scheme}://{server}").parse() };
    let mut config = Config::new(
        url.ok().filter(|_| server.len() <= MAX_URL_LENGTH).ok_or("has a server that is no URL")?,
    );
    if let Some(pem) = ca {
        let roots: Vec<Vec<u8>> =
            CertificateDer::pem_slice_iter(pem).flatten().map(|root| root.to_vec()).collect();
        config.root_cert = Some(
            Some(roots)
                .filter(|roots| !roots.is_empty())
                .ok_or("has a certificate authority with no certificate in it")?,
        );
        if is_insecure {
            return Err("has both a certificate authority and insecure-skip-tls-verify".to_owned());
        }
    }
    config.accept_invalid_certs = is_insecure;
    config.tls_server_name = given(cluster.tls_server_name.as_ref());
    config.proxy_url =
        proxy::choose(&config.cluster_url, cluster.proxy_url.as_deref(), |name| std::env::var(name).ok())?;
    Ok(config)
}
