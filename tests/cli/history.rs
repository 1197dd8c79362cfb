//! Records that users have stored must keep opening.

use serde_json::{Value, json};

use crate::home::{Home, SECRET};

const STORED: &str = include_str!("../snapshots/v1-record.jsonl");

fn runs(text: impl AsRef<[u8]>) -> Value {
    let home = Home::new();
    home.file("record", text);
    let outcome = home.run("history --record record -o json");
    assert_eq!((outcome.exit, outcome.stderr.as_str()), (0, ""));
    outcome.stdout.parse::<Value>().unwrap()["runs"].take()
}

#[test]
fn a_record_of_version_1_opens_whole_however_it_was_saved() {
    let expected = runs(STORED);
    let repairs = expected.as_array().unwrap().iter().flat_map(|run| run["repairs"].as_array().unwrap());
    let changes: usize = repairs.map(|repair| repair["changes"].as_array().unwrap().len()).sum();
    assert_eq!(changes, STORED.matches(r#""event":"change""#).count());
    let (repair, undo) = (&expected[0], &expected[1]);
    assert_eq!(expected.as_array().unwrap().len(), 5);
    assert_eq!([&repair["repairs"][1]["undoneBy"], &undo["undoes"]], [&undo["id"], &repair["id"]]);

    let utf16: Vec<u8> = format!("\u{feff}{STORED}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(runs(utf16), expected);
    for saved in [format!("\u{feff}{STORED}"), STORED.replace('\n', "\r\n"), STORED.trim_end().to_owned()] {
        assert_eq!(runs(saved), expected);
    }
}

#[test]
fn no_record_is_an_empty_history_and_another_file_is_refused() {
    let home = Home::new();
    assert_eq!(home.run("history").stdout, "No repair is on record.\n");
    assert_eq!(home.run("history -o json").stdout.parse::<Value>().unwrap()["runs"], json!([]));
    home.file("token", SECRET);
    home.refuses("history --record token", "is not a record of repairs");
    home.file("newer", STORED.replace(r#""recordVersion":1"#, r#""recordVersion":2"#));
    home.refuses("undo --record newer", "upgrade the plugin");
    home.refuses("history 20260101-000000-0000", "no run with that ID");
}
