//! kubectl's connection flags.

use std::time::Duration;

use secrecy::SecretString;

use crate::client::Connection;
use crate::model::text::duration;

/// An empty value counts as unset, as for kubectl.
#[derive(clap::Args)]
#[command(next_help_heading = "Connection, as for kubectl")]
pub struct ConnectionArgs {
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    kubeconfig: Option<String>,
    /// The kubeconfig's context; repeat it to audit several at once, and pair their peerings
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Vec<String>,
    /// Every context of the kubeconfig; not for repair
    #[arg(long, global = true, conflicts_with = "context")]
    pub all_contexts: bool,
    /// How long to wait for one request; 0 is for ever
    #[arg(long, global = true, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    request_timeout: Duration,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    as_user: Option<String>,
    /// A group to impersonate; repeatable
    #[arg(long, global = true, value_name = "GROUP", hide_short_help = true)]
    pub as_group: Vec<String>,
    /// An extra field of the user to impersonate; repeatable
    #[arg(long, global = true, value_name = "KEY=VALUE", hide_short_help = true)]
    pub as_user_extra: Vec<String>,

    /// The UID to impersonate
    #[arg(long, global = true, value_name = "UID", hide_short_help = true)]
    as_uid: Option<String>,
    /// The kubeconfig's cluster, in place of the context's
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    cluster: Option<String>,
    /// The kubeconfig's user, in place of the context's
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    user: Option<String>,
    /// The API server's address
    #[arg(short, long, global = true, value_name = "URL", hide_short_help = true)]
    server: Option<String>,
    /// A bearer token for Kubernetes, not for Consul
    #[arg(long, global = true, hide_short_help = true, allow_hyphen_values = true)]
    token: Option<SecretString>,
    /// The API server's CA
    #[arg(long, global = true, value_name = "FILE", value_hint = clap::ValueHint::FilePath, hide_short_help = true)]
    certificate_authority: Option<String>,
    /// A client certificate for the API server
    #[arg(long, global = true, value_name = "FILE", value_hint = clap::ValueHint::FilePath, hide_short_help = true)]
    client_certificate: Option<String>,
    /// Its key
    #[arg(long, global = true, value_name = "FILE", value_hint = clap::ValueHint::FilePath, hide_short_help = true)]
    client_key: Option<String>,
    /// The name to expect in the API server's certificate
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    tls_server_name: Option<String>,
    /// Do not verify the API server's certificate
    #[arg(long, global = true, value_name = "BOOL", hide_short_help = true, hide_possible_values = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    insecure_skip_tls_verify: Option<bool>,
    #[arg(long, global = true, hide = true)]
    username: Option<String>,
    #[arg(long, global = true, hide = true, allow_hyphen_values = true)]
    password: Option<SecretString>,
    // Accepted because wrappers pass them, and unused: nothing is cached or compressed, and no version is required.
    #[arg(long, global = true, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    match_server_version: Option<bool>,
    #[arg(long, global = true, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    warnings_as_errors: Option<bool>,
    #[arg(long, global = true, hide = true)]
    kuberc: Option<String>,
    #[arg(long, global = true, hide = true)]
    cache_dir: Option<String>,
    #[arg(long, global = true, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    disable_compression: Option<bool>,
}

impl ConnectionArgs {
    pub fn to_connection(&self) -> Connection {
        Connection {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            all_contexts: self.all_contexts,
            request_timeout: self.request_timeout,
            as_user: self.as_user.clone(),
            as_group: self.as_group.clone(),
            as_user_extra: self.as_user_extra.clone(),
            as_uid: self.as_uid.clone(),
            cluster: self.cluster.clone(),
            user: self.user.clone(),
            server: self.server.clone(),
            token: self.token.clone(),
            certificate_authority: self.certificate_authority.clone(),
            client_certificate: self.client_certificate.clone(),
            client_key: self.client_key.clone(),
            tls_server_name: self.tls_server_name.clone(),
            insecure_skip_tls_verify: self.insecure_skip_tls_verify,
            username: self.username.clone(),
            password: self.password.clone(),
        }
    }
}
