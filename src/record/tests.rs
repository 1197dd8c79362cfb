use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;

use super::{ChangeOutcome, History, Recorder};
use crate::model::{Change, ConsulOperation, Kind, Progress, Silent, Status, Waiting};
use crate::testing::ago;

#[derive(Default)]
struct Warnings(Mutex<Vec<String>>);

impl Progress for Warnings {
    fn waiting(&self, _: &str, _: Duration) -> Box<dyn Waiting> {
        Box::new(Silent)
    }

    fn say(&self, line: &str) {
        self.0.lock().unwrap().push(line.to_owned());
    }
}

fn secret() -> Change {
    Change::create(&Kind::Secret.named("a", "b"), &json!({ "data": { "token": "s3cret" } }))
}

/// One repair, whose changes all land but the last, of which nothing more is heard.
fn record(run: &Rc<Recorder>, changes: &[Change]) -> super::RepairRecorder {
    let repair = run.repair("acl/fault", "prod", &Kind::Pod.named("a", "b"));
    for (step, change) in changes.iter().enumerate() {
        repair.announce(step, "prod", ago(0), change);
        if step + 1 < changes.len() {
            repair.outcome(step, ChangeOutcome::Done);
        }
    }
    repair
}

fn run_in(path: &Path) -> Rc<Recorder> {
    Recorder::new(Some(path.to_owned()), None, Arc::new(Silent))
}

fn read(path: &Path) -> History {
    History::read("f", std::fs::File::open(path).unwrap()).unwrap()
}

#[test]
fn a_record_that_is_cut_at_any_byte_opens_and_takes_further_runs() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/record");
    record(&run_in(&path), &[]).status(Status::Unneeded);
    assert!(!path.exists());

    record(&run_in(&path), &[secret(), secret()]);
    let whole = std::fs::read_to_string(&path).unwrap();
    let repair = &read(&path).runs[0].repairs[0];
    assert!(!whole.contains("s3cret"));
    assert_eq!(
        json!([repair.status, repair.changes[0].outcome, repair.changes[1].outcome]),
        json!(["interrupted", "done", "unknown"])
    );
    for length in (0..whole.len()).step_by(7).chain([20]).filter(|length| !(1..20).contains(length)) {
        std::fs::write(&path, &whole.as_bytes()[..length]).unwrap();
        record(&run_in(&path), &[secret()]).status(Status::Repaired);
        let history = read(&path);
        assert_eq!(history.runs.last().unwrap().repairs[0].status, Status::Repaired, "{length}");
        assert!(history.damaged_lines.len() <= 1, "{length}");
    }
}

#[test]
fn a_file_that_cannot_be_written_or_holds_something_else_is_one_warning_and_stays_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let other = folder.path().join("kubeconfig");
    std::fs::write(&other, "token: s3cret").unwrap();
    for path in [Some(other.clone()), Some(other.join("below")), Some(folder.path().to_owned()), None] {
        let warnings = Arc::new(Warnings::default());
        let run = Recorder::new(path, None, warnings.clone());
        record(&run, &[secret(), secret()]);
        assert_eq!((warnings.0.lock().unwrap().len(), run.id()), (1, None));
    }
    assert_eq!(std::fs::read_to_string(other).unwrap(), "token: s3cret");
}

#[test]
fn no_part_of_a_final_repair_or_of_a_bootstrap_can_be_undone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let operation = ConsulOperation::Bootstrap { reset_file: "/f".into() };
    let run = run_in(file.path());
    record(&run, &[Change::Evict { pod: Kind::Pod.named("a", "b") }, secret()]);
    record(&run, &[secret(), secret()]).make_final();
    record(&run, &[Change::Consul { servers: Kind::StatefulSet.named("a", "b"), operation }, secret()]);
    let history = read(file.path());
    let changes = history.runs[0].repairs.iter().flat_map(|repair| &repair.changes);
    assert_eq!(
        changes.map(|change| change.why_final.is_none()).collect::<Vec<_>>(),
        [false, true, false, false, false, false]
    );
}

#[test]
fn an_undo_marks_the_repair_that_it_has_taken_back() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let run = run_in(file.path());
    record(&run, &[secret()]).status(Status::Repaired);
    for status in [Status::Failed, Status::Undone] {
        let undo = Recorder::new(Some(file.path().to_owned()), run.id().cloned(), Arc::new(Silent));
        record(&undo, &[secret()]).status(status);
        let undone_by = read(file.path()).runs[0].repairs[0].undone_by.clone();
        assert_eq!(undone_by.as_ref(), undo.id().filter(|_| status == Status::Undone));
    }
}

#[test]
fn nul_bytes_and_a_cut_character_cost_only_their_line() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for damage in [&[0; 300][..], &"{\"recordVersion\":1,\"run\":\"é".as_bytes()[..27]] {
        std::fs::write(file.path(), damage).unwrap();
        record(&run_in(file.path()), &[secret()]).status(Status::Repaired);
        let history = read(file.path());
        assert_eq!(history.damaged_lines, [1]);
        assert!(!history.runs[0].has_lost_line && history.runs[0].repairs[0].status == Status::Repaired);
    }
}

#[test]
fn a_line_that_is_lost_within_a_run_shows_in_that_run_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    (0..2).for_each(|_| record(&run_in(file.path()), &[secret(), secret()]).status(Status::Repaired));
    let whole = std::fs::read_to_string(file.path()).unwrap();
    let unnumbered = regex_lite::Regex::new(r#""line":\d+,"#).unwrap().replace_all(&whole, "").into_owned();
    for (text, in_its_place) in [(&whole, None), (&whole, Some("\0")), (&unnumbered, Some("\0"))] {
        for lost in 1..5 {
            let lines = text
                .lines()
                .enumerate()
                .filter_map(|(n, line)| if n == lost { in_its_place } else { Some(line) });
            let history = History::read("f", lines.collect::<Vec<_>>().join("\n").as_bytes()).unwrap();
            assert_eq!([0, 1].map(|run| history.runs[run].has_lost_line), [true, false], "{lost}");
        }
    }
}

#[test]
fn an_undo_marks_only_the_repair_that_it_took_back_under_any_name_of_the_context() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("record");
    let change = |name| Change::create(&Kind::Secret.named("a", name), &json!({}));
    let run = run_in(&path);
    for name in ["first", "second"] {
        record(&run, &[change(name)]).status(Status::Repaired);
    }
    let id = read(&path).runs[0].id.clone();
    let undo = Recorder::new(Some(path.clone()), Some(id), Arc::new(Silent));
    record(&undo, &[change("first")]).status(Status::Undone);

    // Each run gets the line that names its cluster.
    let mut lines: Vec<serde_json::Value> = Vec::new();
    for line in std::fs::read_to_string(&path).unwrap().lines() {
        let mut line: serde_json::Value = line.parse().unwrap();
        let context = if lines.iter().any(|one| one["undoes"].is_string()) { "renamed" } else { "prod" };
        if line["event"] == "repair" {
            line["context"] = json!(context);
            let cluster = json!({ "recordVersion": 1, "run": line["run"], "event": "cluster", "context": context, "server": "a:1", "namespace": "a" });
            lines.push(cluster);
        }
        lines.push(line);
    }
    std::fs::write(&path, lines.iter().map(|line| line.to_string() + "\n").collect::<String>()).unwrap();
    let repairs = read(&path).runs.remove(0).repairs;
    assert_eq!(repairs.iter().map(|one| one.undone_by.is_some()).collect::<Vec<_>>(), [true, false]);
}
