//! Users who hold what `manifest rbac` prints, and nothing else.

use serde_json::json;

use super::{Lab, Request, User, stdout_of, wait_until};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Cluster,
    Namespace,
}

impl User<'_> {
    /// Applies what `manifest LINE` prints, as it is.
    pub fn apply_manifest(&self, line: &str) {
        self.apply_manifest_in(&self.namespace.lab, line);
    }

    fn apply_manifest_in(&self, lab: &Lab, line: &str) {
        let printed = self.finish(&mut self.command(&format!("manifest {line}"))).exits(0).stdout;
        let apply = ["apply", "--server-side", "--warnings-as-errors", "-f", "-"];
        stdout_of(lab.kubectl().args(apply), &printed);
    }

    /// Runs `doctor FLAGS` with the rights that the user has, then with the read-only role of each scope.
    /// Each role must give the same findings, which are returned. The user keeps the last.
    #[track_caller]
    pub fn audits_with_roles(&self, flags: &str, scopes: &[Scope]) -> Vec<String> {
        let doctor = || self.finish(&mut self.command(&format!("doctor {flags} -o json")));
        let expected = doctor().all_findings();
        for &scope in scopes {
            self.take_role(scope, false);
            let (outcome, requests) = self.recorded(doctor);
            assert_eq!(outcome.report()["unchecked"], json!([]), "{scope:?}");
            assert_eq!(outcome.all_findings(), expected, "{scope:?}");
            // Two lists go beyond any Role: the search for EMQX's operator, which only adds evidence, and
            // without `-n`, the first try at every namespace.
            let is_excused = |request: &Request| {
                let is_first_try = request.resource == "statefulsets" && !flags.contains("-n ");
                scope == Scope::Namespace
                    && request.namespace.is_empty()
                    && (request.resource == "deployments" || is_first_try)
            };
            let is_wrong =
                |request: &&Request| request.is_write() || (request.is_refused() && !is_excused(request));
            let wrong: Vec<_> = requests.iter().filter(is_wrong).collect();
            assert!(wrong.is_empty(), "{scope:?}: {wrong:?}");
        }
        expected
    }

    pub fn take_repair_role(&self, scope: Scope) {
        self.take_role(scope, true);
    }

    fn take_role(&self, scope: Scope, repairs: bool) {
        let is_wide = scope == Scope::Cluster;
        for (user, home) in self.identities() {
            let [.., namespace, account] = user.split(':').collect::<Vec<_>>()[..] else { panic!("{user}") };
            let run = |line: &str| home.run(line);
            let flags = format!("-n {namespace} -A={is_wide} {}", if repairs { "--repair" } else { "" });
            self.apply_manifest_in(&home.lab, &format!("rbac {flags}"));
            // These are the names under which `admin` and `with_rules` bind.
            let (wide, narrow) = (format!("{account}-{namespace}"), account);
            run(&format!("delete clusterrolebinding/{wide} rolebinding/{narrow} --ignore-not-found"));
            let role = if repairs { "aclctl-repair" } else { "aclctl" };
            run(&if is_wide {
                format!("create clusterrolebinding {wide} --clusterrole {role} --user {user}")
            } else {
                format!("create rolebinding {narrow} --role {role} --user {user}")
            });
            // The authorizer works from a cache.
            let may = |what| home.try_run(&format!("auth can-i {what} --as {user}"));
            let rights = [
                ("delete pods", false),
                ("list pods -A", is_wide),
                ("patch secrets", repairs),
                ("list pods", true),
            ];
            wait_until("the role", || rights.into_iter().all(|(what, holds)| may(what).is_some() == holds));
        }
    }
}
