//! What every repair in the product must do. Each new repair gets a test that goes through here.

use serde_json::{Value, json};

use super::User;
use super::audit_log::Request;
use super::plugin::Outcome;

impl User<'_> {
    /// Runs `repair FLAGS` dry, for real and again, and gives back the real run.
    ///
    /// `elsewhere` reads the state that Kubernetes' audit log cannot see, which is Consul's.
    #[track_caller]
    pub fn repairs_by_contract(&self, flags: &str, elsewhere: impl Fn() -> Value) -> Outcome {
        let run =
            |line: &str| self.recorded(|| self.finish(&mut self.command(&format!("{line} -v -o json"))));

        let before = elsewhere();
        let (dry, requests) = run(&format!("repair {flags} --dry-run"));
        assert_eq!(real_writes(&requests), [""; 0], "the dry run wrote");
        assert_eq!(elsewhere(), before, "the dry run wrote");

        let (real, requests) = run(&format!("repair {flags}"));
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
        let run =
            |line: &str| self.recorded(|| self.finish(&mut self.command(&format!("{line} -v -o json"))));
        let before = state();
        let repair = self.repairs_by_contract(flags, &state);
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
        let real = run(&format!("{undo} --yes {allow}")).0.exits(0);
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
        let steps = repair["steps"].as_array().unwrap().iter();
        let mut steps: Vec<_> = steps.map(|step| json!([step["verb"], step["target"]])).collect();
        // The leader goes last, and there may be an election between two runs.
        if steps.iter().any(|step| step[0] == "evict") {
            steps.sort_by_key(Value::to_string);
        }
        json!([repair["code"], repair["subject"], steps])
    };
    repairs.iter().map(of).collect()
}
