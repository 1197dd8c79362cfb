//! The values of kubectl's connection flags.

use std::time::Duration;

use secrecy::SecretString;

use super::route::{Flag, Route};
use crate::documents::file_word;
use crate::model::text::quote;

/// Each field is the kubectl flag of that name. An empty value counts as unset, as for kubectl.
#[derive(Default)]
pub struct Connection {
    pub kubeconfig: Option<String>,
    pub context: Vec<String>,
    pub all_contexts: bool,
    pub request_timeout: Duration,
    pub as_user: Option<String>,
    pub as_group: Vec<String>,
    pub as_user_extra: Vec<String>,
    pub as_uid: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub server: Option<String>,
    pub token: Option<SecretString>,
    pub certificate_authority: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub tls_server_name: Option<String>,
    pub insecure_skip_tls_verify: Option<bool>,
    pub username: Option<String>,
    pub password: Option<SecretString>,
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

    /// A flag that was given and cannot apply to several contexts: it would send one cluster's token to another, or
    /// report one cluster under several names.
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
    use super::super::NO_CONTEXT;
    use super::*;
    use crate::model::{Command, Program};

    #[test]
    fn a_command_is_aimed_at_its_cluster_and_repeats_no_token() {
        let route = Connection {
            kubeconfig: Some("k".into()),
            as_user: Some("a b".into()),
            user: Some("u".into()),
            token: Some("s3cret".into()),
            ..Connection::default()
        }
        .route();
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
            Connection { kubeconfig: Some("/dev/fd/63".into()), ..Connection::default() }.route().words([]),
            [r#"--kubeconfig="${KUBECONFIG_FILE:?}""#]
        );
    }
}
