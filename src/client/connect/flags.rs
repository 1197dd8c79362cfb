//! kubectl's connection flags.

use std::time::Duration;

use secrecy::SecretString;

use super::route::{Flag, Route};
use crate::model::text::{duration, file_word, quote};

/// An empty value counts as unset, as for kubectl.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Connection, as for kubectl")]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, then ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    pub(super) kubeconfig: Option<String>,
    /// The kubeconfig's context; repeat it to audit several at once, and pair their peerings
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Vec<String>,
    /// Every context of the kubeconfig; not for repair
    #[arg(long, global = true, conflicts_with = "context")]
    pub all_contexts: bool,
    /// How long to wait for one request; 0 is for ever
    #[arg(long, global = true, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    pub request_timeout: Duration,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    pub(super) as_user: Option<String>,
    /// A group to impersonate; repeatable
    #[arg(long, global = true, value_name = "GROUP", hide_short_help = true)]
    pub as_group: Vec<String>,
    /// An extra field of the user to impersonate; repeatable
    #[arg(long, global = true, value_name = "KEY=VALUE", hide_short_help = true)]
    pub as_user_extra: Vec<String>,

    /// The UID to impersonate
    #[arg(long, global = true, value_name = "UID", hide_short_help = true)]
    pub(super) as_uid: Option<String>,
    /// The kubeconfig's cluster, in place of the context's
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    pub(super) cluster: Option<String>,
    /// The kubeconfig's user, in place of the context's
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    pub(super) user: Option<String>,
    /// The API server's address
    #[arg(short, long, global = true, value_name = "URL", hide_short_help = true)]
    pub(super) server: Option<String>,
    /// A bearer token for Kubernetes, not for Consul
    #[arg(long, global = true, hide_short_help = true, allow_hyphen_values = true)]
    pub(super) token: Option<SecretString>,
    /// The API server's CA
    #[arg(long, global = true, value_name = "FILE", value_hint = clap::ValueHint::FilePath, hide_short_help = true)]
    pub(super) certificate_authority: Option<String>,
    /// A client certificate for the API server
    #[arg(long, global = true, value_name = "FILE", value_hint = clap::ValueHint::FilePath, hide_short_help = true)]
    pub(super) client_certificate: Option<String>,
    /// Its key
    #[arg(long, global = true, value_name = "FILE", value_hint = clap::ValueHint::FilePath, hide_short_help = true)]
    pub(super) client_key: Option<String>,
    /// The name to expect in the API server's certificate
    #[arg(long, global = true, value_name = "NAME", hide_short_help = true)]
    pub(super) tls_server_name: Option<String>,
    /// Do not verify the API server's certificate
    #[arg(long, global = true, value_name = "BOOL", hide_short_help = true, hide_possible_values = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub(super) insecure_skip_tls_verify: Option<bool>,
    #[arg(long, global = true, hide = true)]
    pub(super) username: Option<String>,
    #[arg(long, global = true, hide = true, allow_hyphen_values = true)]
    pub(super) password: Option<SecretString>,
    // Wrappers pass these. Nothing is cached or compressed, and no version is required.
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

pub(super) fn given(value: Option<&String>) -> Option<String> {
    value.filter(|value| !value.is_empty()).cloned()
}

impl Connection {
    pub fn route(&self) -> Route {
        let insecure = self.insecure_skip_tls_verify.filter(|skips| *skips).map(|skips| skips.to_string());
        // A URL may hold a password.
        let server = self.server.as_ref().map(|url| {
            url.rsplit_once('@').map_or_else(|| url.clone(), |(_, host)| format!("https://{host}"))
        });
        let single = [
            ("kubeconfig", Some("kubeconfig"), &self.kubeconfig),
            ("cluster", None, &self.cluster),
            ("user", None, &self.user),
            ("server", Some("kube-apiserver"), &server),
            ("certificate-authority", Some("kube-ca-file"), &self.certificate_authority),
            ("client-certificate", None, &self.client_certificate),
            ("client-key", None, &self.client_key),
            ("tls-server-name", Some("kube-tls-server-name"), &self.tls_server_name),
            ("insecure-skip-tls-verify", Some("kube-insecure-skip-tls-verify"), &insecure),
            ("as", Some("kube-as-user"), &self.as_user),
            ("as-uid", None, &self.as_uid),
        ];
        let single = single.into_iter().filter_map(|(kubectl, helm, value)| {
            let value = given(value.as_ref())?;
            let is_file = matches!(
                kubectl,
                "kubeconfig" | "certificate-authority" | "client-certificate" | "client-key"
            );
            let variable = format!("{}_FILE", kubectl.to_uppercase().replace('-', "_"));
            Some(Flag {
                kubectl,
                helm,
                value: if is_file { file_word(&value, &variable) } else { quote(&value) },
            })
        });
        let groups = self.as_group.iter().map(|group| Flag {
            kubectl: "as-group",
            helm: Some("kube-as-group"),
            value: quote(group),
        });
        let token = self.token.iter().map(|_| Flag {
            kubectl: "token",
            helm: Some("kube-token"),
            value: "\"${TOKEN:?}\"".to_owned(),
        });
        let extras = self.as_user_extra.iter().map(|pair| Flag {
            kubectl: "as-user-extra",
            helm: None,
            value: quote(pair),
        });
        Route(single.chain(groups).chain(extras).chain(token).collect())
    }

    /// One cluster's token must not go to another, nor one cluster be reported under several names.
    pub(super) fn flag_for_one_cluster(&self) -> Option<&'static str> {
        let flags = [
            ("--server", self.server.is_some()),
            ("--cluster", self.cluster.is_some()),
            ("--token", self.token.is_some()),
            ("--password", self.password.is_some()),
        ];
        flags.into_iter().find_map(|(flag, is_set)| is_set.then_some(flag))
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};

    use super::super::NO_CONTEXT;
    use super::*;
    use crate::model::{Command, Program};

    fn route(line: &str) -> Route {
        let matches =
            Connection::augment_args(clap::Command::new("")).get_matches_from(shlex::split(line).unwrap());
        Connection::from_arg_matches(&matches).unwrap().route()
    }

    #[test]
    fn a_command_is_aimed_at_its_cluster_and_repeats_no_token() {
        let route = route("aclctl --kubeconfig k --as 'a b' --user u --token s3cret");
        let expected =
            r#"kubectl --kubeconfig=k --user=u --as='a b' --token="${TOKEN:?}" --context='p 1' delete a"#;
        assert_eq!(
            route.with_context(Command::new(Program::Kubectl, &["delete", "a"]), "p 1").to_string(),
            expected
        );
        assert_eq!(
            Route::default().with_context(Command::new(Program::Helm, &["upgrade", "a"]), "p").to_string(),
            "helm --kube-context=p upgrade a"
        );
        assert_eq!(
            Route::default().with_context(Command::new(Program::Aclctl, &["repair"]), "p").to_string(),
            "kubectl aclctl --context=p repair"
        );
        assert_eq!(
            Route::default()
                .with_context(Command::new(Program::Kubectl, &["delete", "a"]), NO_CONTEXT)
                .to_string(),
            "kubectl delete a"
        );
        assert_eq!(
            route.with_context(Command::new(Program::Kubeadm, &["init"]), "p").to_string(),
            "kubeadm init"
        );
    }

    #[test]
    fn a_kubeconfig_from_a_pipe_is_not_named_again() {
        assert_eq!(
            route("aclctl --kubeconfig /dev/fd/63").words([]),
            [r#"--kubeconfig="${KUBECONFIG_FILE:?}""#]
        );
    }
}
