//! What every repair in the product must do. Each new repair gets a test that goes through here.

use std::cell::RefCell;
use std::time::Duration;

use serde_json::{Value, json};

use super::audit_log::Request;
use super::plugin::Outcome;
use super::{User, wait_every};

impl User<'_> {
    /// Runs `repair FLAGS` dry, for real and again; then undoes it, and repairs once more. Gives back the first real run.
    ///
    /// `elsewhere` reads the state that Kubernetes' audit log cannot see, which is Consul's.
    #[track_caller]
    pub fn repairs_by_contract(&self, flags: &str, elsewhere: impl Fn() -> Value) -> Outcome {
        let real = self.repairs_once_by_contract(flags, elsewhere);
        let mut undone = self.undoes_what_it_can(flags, &real);
        // The pods that a lower partition has updated stay so.
        undone.retain(|one| one["code"] != "ordering/partition-held");
        let last = RefCell::new(String::new());
        let is_repaired_again = || {
            if !undone.is_empty() {
                let (again, _) = self.run_recorded(&format!("repair {flags}"));
                let repaired =
                    [with_status(&again, "repaired"), with_status(&again, "partly-repaired")].concat();
                undone.retain(|one| !repaired.iter().any(|other| other["subject"] == one["subject"]));
                if last.replace(again.stdout.clone()) != again.stdout && !undone.is_empty() {
                    eprintln!("after the undo: {:?} {:?}", again.repairs(), again.all_findings());
                }
            }
            undone.is_empty().then_some(())
        };
        wait_every(Duration::from_secs(4), "the repair after its undo", is_repaired_again);
        real
    }

    /// Runs `rotate WHAT` dry, is killed after each of these writes, and then finishes. A client writes throughout.
    #[track_caller]
    pub fn rotates_by_contract(&self, what: &str, writes: &[&str], elsewhere: impl Fn() -> Value) -> Outcome {
        let (line, audit, before) =
            (format!("rotate {what} -n {}", self.namespace.name), self.full_audit(""), elsewhere());
        for (flags, exit) in [("--dry-run", 0), ("", 2)] {
            let (outcome, requests) = self.run_recorded(&format!("{line} {flags}"));
            outcome.exits(exit);
            assert_eq!(
                (real_writes(&requests), elsewhere()),
                (vec![], before.clone()),
                "it wrote with {flags:?}"
            );
        }
        let (trap, line) = (super::Trap::new(self), format!("{line} --yes"));
        let mark = format!("PATCH /apis/apps/v1/namespaces/{}/statefulsets/", self.namespace.name);
        self.namespace.while_a_client_writes(|| {
            [&*mark].iter().chain(writes).for_each(|write| trap.kill_after(&line, write));
        });
        self.await_finding("--only consul", "consul/rotation");
        let real = self.run_harmlessly(&line).0.exits(0);
        assert_eq!(with_status(&real, "repaired").len(), 1);
        self.assert_no_new_finding("", &audit);
        let after = elsewhere();
        let (undo, requests) = self.run_recorded("undo --yes --allow consul/rotation");
        assert_eq!(
            (undo.exit, real_writes(&requests), elsewhere()),
            (1, vec![], after),
            "a rotation was undone"
        );
        real
    }

    fn run_recorded(&self, line: &str) -> (Outcome, Vec<Request>) {
        self.recorded(|| self.finish(&mut self.command(&format!("{line} -v -o json"))))
    }

    /// A real run. It must not disturb a client, and must leave no field owned.
    #[track_caller]
    fn run_harmlessly(&self, line: &str) -> (Outcome, Vec<Request>) {
        let (outcome, requests) = self.namespace.while_a_client_writes(|| self.run_recorded(line));
        let repairs = outcome.json()["repairs"].take();
        let steps = repairs.as_array().unwrap().iter().flat_map(|repair| repair["steps"].as_array().unwrap());
        for step in steps.filter(|step| step["verb"] == "patch" && step["done"] == true) {
            self.assert_another_manager_can_apply(step["target"].as_str().unwrap(), line);
        }
        (outcome, requests)
    }

    /// Helm 4 applies on the server, where a field conflicts with each other manager that has it.
    #[track_caller]
    fn assert_another_manager_can_apply(&self, target: &str, line: &str) {
        let own =
            line.split(' ').skip_while(|word| *word != "--context").take(2).collect::<Vec<_>>().join(" ");
        let (object, context) = target
            .split_once(" of context ")
            .map_or((target, own), |(object, name)| (object, format!("--context {name}")));
        let get = format!(
            "kubectl {context} get {} --ignore-not-found --show-managed-fields -o json",
            object.replace(" in ", " -n ")
        );
        let Ok(object) = self.shell(&get).parse::<Value>() else { return };
        let mut entries = object["metadata"]["managedFields"].as_array().cloned().unwrap_or_default();
        entries.retain(|entry| entry["subresource"] != "status");
        let own = entries.iter().filter(|entry| entry["manager"] == "kubectl-aclctl").count();
        // A further version of a peering's Secret would make the controller spend its token again.
        let is_peering_token = !object["metadata"]["labels"]["consul.hashicorp.com/peering-token"].is_null();
        assert!(own == 0 || own == entries.len() || is_peering_token, "{target} is still owned: {entries:?}");
    }

    /// Every area. The tests of kubeadm have a cluster to themselves.
    fn full_audit(&self, flags: &str) -> Value {
        let scope =
            if flags.contains("kubeadm") { String::new() } else { format!("-n {}", self.namespace.name) };
        self.finish(&mut self.command(&format!("doctor {} {scope} -o json", connection(flags)))).report()
    }

    /// What could not be checked before may have been there all along. An effect of the repair may take a moment to pass.
    #[track_caller]
    fn assert_no_new_finding(&self, flags: &str, before: &Value) {
        let all = |report: &Value, key: &str| report[key].as_array().unwrap().clone();
        let is_new = |finding: &Value| {
            let area = finding["code"].as_str().unwrap().split('/').next().unwrap();
            // A half-done init stands for all that is missing, and a repair uncovers the rest.
            let was_folded = area == "kubeadm"
                && all(before, "findings").iter().any(|old| old["code"] == "kubeadm/init-incomplete");
            finding["severity"] != "info"
                && !was_folded
                && !all(before, "findings")
                    .iter()
                    .any(|old| old["code"] == finding["code"] && old["subject"] == finding["subject"])
                && !all(before, "unchecked").iter().any(|entry| entry["area"] == area)
        };
        wait_every(Duration::from_secs(4), "an audit with no new finding", || {
            let new: Vec<Value> =
                all(&self.full_audit(flags), "findings").into_iter().filter(is_new).collect();
            for finding in &new {
                eprintln!("new: {finding}");
            }
            new.is_empty().then_some(())
        });
    }

    /// The undo runs for real, as its dry run said. Gives the repairs that it has taken back.
    #[track_caller]
    fn undoes_what_it_can(&self, flags: &str, repair: &Outcome) -> Vec<Value> {
        let (document, repaired) = (
            repair.json(),
            ["repaired", "partly-repaired"].map(|status| with_status(repair, status)).concat(),
        );
        let codes: Vec<&str> = repaired.iter().map(|one| one["code"].as_str().unwrap()).collect();
        let undo = format!("undo {} {}", document["record"].as_str().unwrap(), connection(flags));
        let (dry, _) = self.run_recorded(&format!("{undo} --dry-run"));
        let (real, requests) = self.run_harmlessly(&format!("{undo} --yes --allow {}", codes.join(",")));
        let undone = with_status(&real, "undone");
        assert_eq!(steps(&with_status(&dry, "rehearsed")), steps(&undone), "{}\n{}", dry.stdout, real.stdout);
        if undone.is_empty() {
            let landed: Vec<Request> = requests.into_iter().filter(|request| request.status != 403).collect();
            assert_eq!(real_writes(&landed), [""; 0], "an undo that was refused wrote");
        }
        undone
    }

    /// The same as `repairs_by_contract`, up to the undo's dry run.
    #[track_caller]
    fn repairs_once_by_contract(&self, flags: &str, elsewhere: impl Fn() -> Value) -> Outcome {
        let run = |line: &str| self.run_recorded(line);
        let audit = self.full_audit(flags);
        let before = elsewhere();
        let (dry, requests) = run(&format!("repair {flags} --dry-run"));
        assert_eq!(real_writes(&requests), [""; 0], "the dry run wrote");
        assert_eq!(elsewhere(), before, "the dry run wrote");

        let (real, requests) = self.run_harmlessly(&format!("repair {flags}"));
        let whole = with_status(&real, "repaired");
        let repaired = if whole.is_empty() { with_status(&real, "partly-repaired") } else { whole.clone() };
        assert!(!repaired.is_empty(), "nothing was repaired:\n{}\n{}", real.stdout, real.stderr);
        assert!(!real_writes(&requests).is_empty(), "the audit log missed the real run");
        // A repair that needs the real effect of an earlier one must be named, but has no steps to compare.
        let named = with_status(&dry, "not-rehearsed");
        let mut comparable = repaired.clone();
        comparable.retain(|repair| !named.iter().any(|named| named["subject"] == repair["subject"]));
        assert_eq!(
            steps(&with_status(&dry, "rehearsed")),
            steps(&comparable),
            "{}\n{}",
            dry.stdout,
            real.stdout
        );
        assert_eq!(dry.exit, real.exit, "{}\n{}", dry.stdout, real.stdout);
        if repaired.iter().all(|repair| repair["grade"] == "safe") {
            let is_harsh = |write: &String| {
                ["delete", "pods/eviction", "pods/exec"].iter().any(|word| write.contains(word))
            };
            assert!(!real_writes(&requests).iter().any(is_harsh), "{:?}", real_writes(&requests));
        }

        let after = elsewhere();
        let (again, requests) = run(&format!("repair {flags}"));
        for finding in again.report()["findings"].as_array().unwrap() {
            let is_same =
                |repair: &Value| repair["code"] == finding["code"] && repair["subject"] == finding["subject"];
            assert!(!whole.iter().any(is_same), "still there: {finding}");
        }
        assert_eq!(real_writes(&requests), [""; 0], "the second run wrote");
        assert_eq!(elsewhere(), after, "the second run wrote");
        self.assert_no_new_finding(flags, &audit);

        let id = real.json()["record"].as_str().unwrap().to_owned();
        let history: Value =
            self.finish(&mut self.command(&format!("history {id} -o json"))).exits(0).stdout.parse().unwrap();
        for repair in &repaired {
            let is_same =
                |one: &Value| ["code", "subject", "status"].iter().all(|key| one[key] == repair[key]);
            assert!(
                history["runs"][0]["repairs"].as_array().unwrap().iter().any(is_same),
                "{repair}\n{history}"
            );
        }
        let (undo, mut requests) = run(&format!("undo {id} {} --dry-run", connection(flags)));
        // The log does not show whether a refused delete was dry.
        requests.retain(|request| request.status != 403);
        assert_ne!(undo.exit, 2, "{}", undo.stderr);
        assert_eq!((real_writes(&requests), elsewhere()), (vec![], after), "the undo's dry run wrote");
        real
    }

    /// The contract's last step, for a repair with no final change: after an undo, `state` is as it was before.
    #[track_caller]
    pub fn undoes_by_contract(&self, flags: &str, state: impl Fn() -> Value) -> Outcome {
        let run = |line: &str| self.run_recorded(line);
        let before = state();
        let repair = self.repairs_once_by_contract(flags, &state);
        let (repaired, after) = (with_status(&repair, "repaired"), state());
        assert_ne!(after, before, "the state does not show the repair");

        let codes: Vec<&str> = repaired.iter().map(|repair| repair["code"].as_str().unwrap()).collect();
        let undo = format!("undo {}", connection(flags));
        let allow = format!("--allow {}", codes.join(","));
        for half in ["", "--yes", &allow] {
            let (refused, requests) = run(&format!("{undo} {half}"));
            assert_ne!(refused.exit, 0, "{half}");
            assert_eq!(
                (real_writes(&requests), state()),
                (vec![], after.clone()),
                "undone with only {half:?}"
            );
        }

        let dry = run(&format!("{undo} --dry-run")).0.exits(0);
        let real = self.run_harmlessly(&format!("{undo} --yes {allow}")).0.exits(0);
        assert_eq!(with_status(&real, "undone").len(), repaired.len(), "{}", real.stdout);
        assert_eq!(steps(&with_status(&dry, "rehearsed")), steps(&with_status(&real, "undone")));
        assert_eq!(state(), before, "the undo left something");

        let (again, requests) = run(&format!("{undo} --yes {allow}"));
        assert_eq!((again.exit, real_writes(&requests)), (0, vec![]), "the second undo wrote");
        repair
    }

    /// For each code of these areas, `--only CODE` finds the root causes that a full `doctor FLAGS` finds under that code.
    #[track_caller]
    pub fn assert_each_code_agrees_with_the_full_run(&self, flags: &str, areas: &[&str]) {
        let run = |line: &str| self.finish(&mut self.command(&format!("{line} -o json")));
        let diagnoses = |outcome: &Outcome, code: &str| {
            let findings = outcome.report()["findings"].as_array().unwrap().clone();
            // A finding that only restates its cause is listed where that is left out.
            let of_code = findings
                .into_iter()
                .filter(|finding| finding["code"] == code && finding.get("causedBy").is_none());
            of_code
                .map(|one| json!([one["context"], one["subject"], one["severity"], one["repair"]["grade"]]))
                .collect::<Vec<_>>()
        };
        let all: Value = run("explain").stdout.parse().unwrap();
        let codes = all.as_array().unwrap().iter().map(|entry| entry["code"].as_str().unwrap());
        let full = run(&format!("doctor {flags} --only {}", areas.join(",")));
        for code in codes.filter(|code| areas.contains(&code.split('/').next().unwrap())) {
            let alone = run(&format!("doctor {flags} --only {code}"));
            assert_eq!(diagnoses(&alone, code), diagnoses(&full, code), "{code}:\n{}", alone.stdout);
        }
    }
}

/// Those of a repair's flags that say how to reach the clusters.
fn connection(flags: &str) -> String {
    let words: Vec<&str> = flags.split(' ').collect();
    let pairs = words.windows(2).filter(|pair| ["--context", "--consul-token-file"].contains(&pair[0]));
    let all = words.iter().filter(|word| **word == "--all-contexts");
    pairs.flatten().chain(all).copied().collect::<Vec<_>>().join(" ")
}

fn real_writes(requests: &[Request]) -> Vec<String> {
    let writes = requests.iter().filter(|request| request.is_write() && !request.is_dry);
    writes.map(|request| format!("{} {} {}", request.verb, request.resource, request.name)).collect()
}

fn with_status(outcome: &Outcome, status: &str) -> Vec<Value> {
    outcome.json()["repairs"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|repair| repair["status"] == status)
        .cloned()
        .collect()
}

fn steps(repairs: &[Value]) -> Vec<Value> {
    let of = |repair: &Value| {
        // Only the pod that leads at that moment hands over.
        let steps = repair["steps"].as_array().unwrap().iter().filter(|step| step["verb"] != "transfer");
        let mut steps: Vec<_> = steps.map(|step| json!([step["verb"], step["target"]])).collect();
        // The leader goes last, and there may be an election between two runs.
        if steps.iter().any(|step| step[0] == "evict") {
            steps.sort_by_key(Value::to_string);
        }
        json!([repair["code"], repair["subject"], steps])
    };
    repairs.iter().map(of).collect()
}
