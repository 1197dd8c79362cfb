use proptest::prelude::*;
use serde_json::Value;

use crate::areas::ordering::emqx::hocon::parse;
use crate::testing::seeded;

fn lines(text: &str) -> Vec<String> {
    let entries = parse(text).unwrap().entries;
    entries.iter().map(|(path, entry)| format!("{}={}", path.join("/"), entry.value)).collect()
}

fn error(text: &str) -> String {
    parse(text).err().unwrap().to_string()
}

#[test]
fn every_spelling_gives_the_same_entries() {
    for text in [
        "a.b = 1\na.c = [\"x\", {d = y}]",
        "\u{feff}# one\r\na { b: 1 // two\r\n c = [x\r\n {d: \"y\"},] }",
        r#"{a:{c:["x", {d:y}], b:1}}"#,
        "a { b = 1 c = [x, {d = y}] }",
        "a = 0, a.b = 2, a { b = 1 }, a.c = [p, q, r], a.c = [x, {d = z}], a.c.2 { d = y }, a.e = 1, a.e = null",
    ] {
        assert_eq!(lines(text), ["a/b=1", "a/c/1=x", "a/c/2/d=y"], "{text}");
    }
}

#[test]
fn emqx_dialect_is_read() {
    assert_eq!(lines("name = emqx@127.0.0.1 mark = 60%"), ["mark=60%", "name=emqx@127.0.0.1"]);
    assert_eq!(lines("a = \"x\"\n  \"y\"\nb = 1"), ["a=xy", "b=1"]);
    assert_eq!(lines(r#"a = "\d\"${x}#" "b.c".d = []"#), [r#"a=\d"${x}#"#, "b.c/d=[]"]);
    assert_eq!(lines("a = \"\"\"~\n  \"q\" }\n~\"\"\""), ["a=\"q\" }"]);
}

#[test]
fn values_know_their_lines() {
    let config = parse("a = \"\"\"\n\n\"\"\"\n# c\nb {\n c = 1 }").unwrap();
    assert_eq!(config.entries.values().map(|entry| entry.line).collect::<Vec<_>>(), [1, 6]);
}

#[test]
fn substitutions_come_from_the_config_alone() {
    assert_eq!(lines("p = ${dir.x}\"/acl\" dir.x = \"/etc\""), ["dir/x=/etc", "p=/etc/acl"]);
    for text in
        ["a = 1\nb = ${HOME}", "a = 1\nb = ${b}", "a.x = 1\nb = ${a}", "a = 1\ninclude \"/etc/passwd\""]
    {
        let config = parse(text).unwrap();
        assert_eq!((config.partial_at, config.entries.len()), (Some(2), 1), "{text}");
    }
}

#[test]
fn broken_text_is_an_error_with_its_line_and_none_of_its_words() {
    assert_eq!(error("a {\n b = s3cret\n"), "an unclosed brace at line 2");
    assert_eq!(error("a = 1\n}\nb = s3cret"), "a stray bracket or sign at line 2");
    assert_eq!(error("a = 1\nb = \"s3cret"), "an unclosed quote or substitution at line 2");
    assert_eq!(error("a = /s3cret"), "a character that needs quotes at line 1");
    assert_eq!(error("a =\nb = 1"), "a key with no value at line 2");
    assert_eq!(error("a = [1"), "an unclosed bracket at line 1");
}

#[test]
fn size_and_depth_are_bounded() {
    for text in [format!("a = {}", "[".repeat(100_000)), "a {".repeat(100_000), "a.".repeat(100) + "a = 1"] {
        assert!(error(&text).starts_with("nesting deeper"));
    }
    assert!(error(&"{".repeat(100_000)).starts_with("a stray"));
    assert!(error(&" ".repeat(3 << 20)).starts_with("more than 2 MiB"));
    let doubling: Vec<String> = (0..200).map(|n| format!("k{n} = ${{k{0}}}${{k{0}}}", n + 1)).collect();
    assert!(parse(&format!("{}\nk200 = x", doubling.join("\n"))).unwrap().partial_at.is_some());
}

fn tree() -> impl Strategy<Value = Value> {
    let leaf = "[ -~é\n]{0,8}".prop_map(Value::from);
    let node = leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 1..3).prop_map(Value::from),
            prop::collection::btree_map("[a-c.]{1,3}", inner, 1..3).prop_map(Value::from_iter),
        ]
    });
    node.prop_map(|node| serde_json::json!({ "root": node }))
}

fn flattened(path: &str, value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => {
            (1..).zip(items).flat_map(|(n, item)| flattened(&format!("{path}/{n}"), item)).collect()
        }
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, value)| flattened(&format!("{path}/{key}"), value)).collect()
        }
        leaf => vec![format!("{path}={}", leaf.as_str().unwrap())],
    }
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn any_json_is_read_whole_and_repeating_it_changes_nothing(tree in tree()) {
        let expected = flattened("root", &tree["root"]);
        prop_assert_eq!(&lines(&tree.to_string()), &expected);
        prop_assert_eq!(&lines(&format!("{tree:#}\n{tree}")), &expected);
    }

    #[test]
    fn any_text_ends_in_entries_or_in_a_line_of_it(text in r#"[aé1 "\\{}\[\]=:,.#/$~\n]{0,40}"#) {
        if let Err(error) = parse(&text) {
            prop_assert!(error.line <= text.matches('\n').count() + 1);
        }
    }
}
