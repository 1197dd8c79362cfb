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
        let repaired = with_status(&real, "repaired");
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
            assert!(!repaired.iter().any(is_same), "still there: {finding}");
        }
        assert_eq!(real_writes(&requests), [""; 0], "the second run wrote");
        assert_eq!(elsewhere(), after, "the second run wrote");
        real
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
        json!([
            repair["code"],
            repair["subject"],
            steps.map(|step| json!([step["verb"], step["target"]])).collect::<Vec<_>>()
        ])
    };
    repairs.iter().map(of).collect()
}
