//! The built plugin, run as a user of its own.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Namespace, Terminal, feed, terminal, wait_until};

#[path = "../../common/schema.rs"]
mod schema;

/// The build that `ACLCTL_PLUGIN` names, or else Cargo's debug build.
pub fn plugin_path() -> String {
    std::env::var("ACLCTL_PLUGIN").unwrap_or_else(|_| env!("CARGO_BIN_EXE_kubectl-aclctl").to_owned())
}

pub struct User<'a> {
    pub namespace: &'a Namespace,
    /// As the API server knows it.
    pub name: String,
    /// The users of its other contexts, whose requests count as its own, each with its namespace.
    aliases: Vec<(String, &'a Namespace)>,
    /// The user's home, and its folder for temporary files.
    pub home: TempDir,
    transcript: RefCell<String>,
}

pub struct Outcome {
    pub exit: i32,
    pub stdout: String,
    pub stderr: String,
}

impl<'a> User<'a> {
    pub fn admin(namespace: &'a Namespace) -> Self {
        Self::admin_named(namespace, "admin")
    }

    pub fn admin_named(namespace: &'a Namespace, name: &str) -> Self {
        let user = Self::new(namespace, name);
        namespace.apply(&[json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding",
            "metadata": { "name": format!("{name}-{}", namespace.name) },
            "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin" },
            "subjects": [{ "kind": "User", "name": user.name }],
        })]);
        user.await_right("*", "*");
        user
    }

    /// A user who may do only this, and only in its namespace. A rule is `verb,verb resource,resource`.
    pub fn with_rules(namespace: &'a Namespace, name: &str, rules: &[&str]) -> Self {
        let user = Self::new(namespace, name);
        let rule = |rule: &&str| {
            let (verbs, resources) = rule.split_once(' ').unwrap();
            let list = |text: &str| json!(text.split(',').collect::<Vec<_>>());
            json!({ "apiGroups": ["*"], "verbs": list(verbs), "resources": list(resources) })
        };
        namespace.apply(&[json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": { "name": name },
            "rules": rules.iter().map(rule).collect::<Vec<_>>(),
        })]);
        namespace.run(&format!("create rolebinding {name} --role {name} --user {}", user.name));
        if let Some((verbs, resources)) = rules.first().and_then(|rule| rule.split_once(' ')) {
            user.await_right(verbs.split(',').next().unwrap(), resources.split(',').next().unwrap());
        }
        user
    }

    /// The authorizer works from a cache, which a new binding reaches a moment later.
    fn await_right(&self, verb: &str, resource: &str) {
        let attributes = json!({ "namespace": self.namespace.name, "verb": verb, "resource": resource });
        let review = json!({ "spec": { "user": self.name, "resourceAttributes": attributes } });
        let line = "POST /apis/authorization.k8s.io/v1/subjectaccessreviews";
        wait_until("the binding", || {
            let (_, reply) = self.namespace.lab.request("kubectl", line, "json", &review).unwrap();
            reply.parse::<Value>().unwrap()["status"]["allowed"] == true
        });
    }

    pub fn new(namespace: &'a Namespace, name: &str) -> Self {
        namespace.call("POST", "serviceaccounts", &json!({ "metadata": { "name": name } }));
        let request = json!({ "spec": { "expirationSeconds": 7200 } });
        let token = namespace.call("POST", &format!("serviceaccounts/{name}/token"), &request).unwrap();
        let admin = std::fs::read_to_string(namespace.lab.folder.join("kubeconfig")).unwrap();
        let admin: Value = serde_saphyr::from_str(&admin).unwrap();
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "lab",
            "clusters": [{ "name": "lab", "cluster": admin["clusters"][0]["cluster"] }],
            "users": [{ "name": name, "user": { "token": token["status"]["token"] } }],
            "contexts": [{ "name": "lab", "context": { "cluster": "lab", "user": name, "namespace": namespace.name } }],
        });
        let name = format!("system:serviceaccount:{}:{name}", namespace.name);
        let user = Self {
            namespace,
            name,
            aliases: Vec::new(),
            home: tempfile::tempdir().unwrap(),
            transcript: RefCell::default(),
        };
        user.file("kubeconfig", &kubeconfig.to_string());
        user
    }

    /// Adds another user's context to this one's kubeconfig. Both are then named after their namespaces.
    pub fn add_context(&mut self, other: &Self) {
        let named = |user: &Self| -> Value {
            let text = std::fs::read_to_string(user.home.path().join("kubeconfig")).unwrap();
            let (account, place) =
                (user.name.rsplit(':').next().unwrap(), format!("\"{}\"", user.namespace.name));
            text.replace("\"lab\"", &place).replace(&format!("\"{account}\""), &place).parse().unwrap()
        };
        let (mut config, more) = (named(self), named(other));
        for list in ["clusters", "users", "contexts"] {
            config[list].as_array_mut().unwrap().push(more[list][0].clone());
        }
        self.file("kubeconfig", &config.to_string());
        self.aliases.push((other.name.clone(), other.namespace));
    }

    /// Who it is to the API server in each of its contexts, and where.
    pub(super) fn identities(&self) -> Vec<(String, &'a Namespace)> {
        self.aliases.iter().cloned().chain([(self.name.clone(), self.namespace)]).collect()
    }

    pub fn file(&self, name: &str, content: &str) -> PathBuf {
        let path = self.home.path().join(name);
        std::fs::write(&path, content).unwrap();
        path
    }

    /// What `kubectl aclctl LINE` starts, with nothing from the environment of whoever runs the tests.
    pub fn command(&self, line: &str) -> Command {
        let mut plugin = self.program(&plugin_path());
        plugin.args(shlex::split(line).unwrap());
        plugin
    }

    /// A line that the plugin has printed, pasted into a shell.
    #[track_caller]
    pub fn shell(&self, line: &str) -> String {
        super::stdout_of(self.program("sh").args(["-ec", line]), "")
    }

    fn program(&self, name: &str) -> Command {
        let plugin = plugin_path();
        let plugins = Path::new(&plugin).parent().unwrap();
        let mut program = Command::new(name);
        program.env_clear().current_dir(&self.home);
        program.env("PATH", format!("{}:{}", plugins.display(), std::env::var("PATH").unwrap()));
        program.envs(["HOME", "TMPDIR"].map(|name| (name, self.home.path())));
        program.env("KUBECONFIG", self.home.path().join("kubeconfig"));
        program
    }

    /// Audits until there is an error or a warning of this code, and returns that audit.
    #[track_caller]
    pub fn await_finding(&self, flags: &str, code: &str) -> Outcome {
        self.await_finding_with(flags, code, "")
    }

    /// The same, for evidence that may come later than the fault, as gossip's verdict or a container's last log does.
    #[track_caller]
    pub fn await_finding_with(&self, flags: &str, code: &str, evidence: &str) -> Outcome {
        let last = RefCell::new(String::new());
        let audit = || {
            let doctor = self.run(&format!("doctor --observe 0 -o json {flags}"));
            let findings = doctor.all_findings().join("\n");
            if last.replace(findings.clone()) != findings {
                eprintln!("{findings}\n{}", doctor.report()["unchecked"]);
            }
            let is_found = doctor.findings().iter().any(|line| line.starts_with(code));
            (is_found && doctor.stdout.contains(evidence)).then_some(doctor)
        };
        super::wait_every(std::time::Duration::from_secs(4), &format!("{code} {evidence}"), audit)
    }

    /// In the user's namespace, with `-v`.
    pub fn run(&self, line: &str) -> Outcome {
        self.finish(&mut self.command(&format!("{line} -n {} -v", self.namespace.name)))
    }

    pub fn finish(&self, command: &mut Command) -> Outcome {
        let output = feed(command, "");
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let outcome = Outcome {
            exit: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        };
        self.transcript.borrow_mut().extend([outcome.stdout.as_str(), outcome.stderr.as_str()]);
        outcome
    }

    /// In the user's namespace, at a pseudo-terminal.
    pub fn at_terminal(&self, line: &str) -> Terminal {
        let mut command = self.command(&format!("{line} -n {}", self.namespace.name));
        command.env("TERM", "xterm").env("NO_COLOR", "1");
        terminal::spawn(command)
    }

    /// A `repair` at a terminal, in whose list these keys have been pressed, and then Enter.
    pub fn choosing(&self, line: &str, keys: &str) -> Terminal {
        let mut session = self.at_terminal(line);
        choose(&mut session, keys);
        session
    }

    /// All that this user's runs have printed, and recorded.
    pub fn transcript(&self) -> String {
        let record = self.home.path().join(".local/state/kubectl-aclctl/record.jsonl");
        self.transcript.borrow().clone() + &std::fs::read_to_string(record).unwrap_or_default()
    }
}

/// Presses these keys in the list of repairs, and then Enter. Gives what was shown before the list.
pub fn choose(session: &mut Terminal, keys: &str) -> String {
    let shown = String::from_utf8_lossy(expectrl::Expect::expect(session, "Esc leaves.").unwrap().before())
        .into_owned();
    expectrl::Expect::send(session, format!("{keys}\n")).unwrap();
    shown
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, expected: i32) -> Self {
        assert_eq!(self.exit, expected, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Whether stdout or stderr says this, however the lines were wrapped.
    #[track_caller]
    pub fn says(self, expected: &str) -> Self {
        let words: Vec<&str> = self.stdout.split_whitespace().chain(self.stderr.split_whitespace()).collect();
        assert!(words.join(" ").contains(expected), "no {expected:?} in:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// The report, which must follow the schema.
    #[track_caller]
    pub fn json(&self) -> Value {
        let report =
            self.stdout.parse().unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.stdout, self.stderr));
        schema::assert_valid(&report);
        report
    }

    /// The audit, also where it is part of a repair's result.
    pub fn report(&self) -> Value {
        let document = self.json();
        document.get("report").unwrap_or(&document).clone()
    }

    /// Each error and warning as `code name grade`.
    pub fn findings(&self) -> Vec<String> {
        self.findings_but("info")
    }

    pub fn all_findings(&self) -> Vec<String> {
        self.findings_but("")
    }

    fn findings_but(&self, severity: &str) -> Vec<String> {
        let line = |finding: &Value| {
            words(&[&finding["code"], &finding["subject"]["name"], &finding["repair"]["grade"]])
        };
        self.report()["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|finding| finding["severity"] != severity)
            .map(line)
            .collect()
    }

    /// Each outcome as `name state`.
    pub fn outcomes(&self) -> Vec<String> {
        let line =
            |one: &Value| format!("{} {}", one["name"].as_str().unwrap(), one["state"].as_str().unwrap());
        self.report()["outcomes"].as_array().unwrap().iter().map(line).collect()
    }

    /// The first finding of this code.
    #[track_caller]
    pub fn finding(&self, code: &str) -> Value {
        let found =
            self.report()["findings"].as_array().unwrap().iter().find(|one| one["code"] == code).cloned();
        found.unwrap_or_else(|| panic!("no {code} in:\n{}", self.stdout))
    }

    /// The commands of its repair.
    #[track_caller]
    pub fn commands(&self, code: &str) -> Vec<String> {
        serde_json::from_value(self.finding(code)["repair"]["commands"].take()).unwrap()
    }

    /// The codes of the errors and warnings that have no cause.
    pub fn root_causes(&self) -> Vec<String> {
        let is_root = |finding: &&Value| finding["severity"] != "info" && finding.get("causedBy").is_none();
        self.report()["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(is_root)
            .map(|one| words(&[&one["code"]]))
            .collect()
    }

    /// Each repair as `code name status`.
    pub fn repairs(&self) -> Vec<String> {
        let line = |repair: &Value| words(&[&repair["code"], &repair["subject"]["name"], &repair["status"]]);
        self.json()["repairs"].as_array().unwrap().iter().map(line).collect()
    }

    /// Each server's verdict.
    pub fn verdicts(&self) -> Vec<String> {
        self.report()["servers"].as_array().unwrap().iter().map(|server| words(&[&server["token"]])).collect()
    }
}

fn words(values: &[&Value]) -> String {
    values.iter().map(|value| value.as_str().unwrap_or("none")).collect::<Vec<_>>().join(" ")
}
