//! `docs/report.schema.json`, against which the tests hold every report that they read.

use std::sync::LazyLock;

use jsonschema::Validator;
use serde_json::Value;

static SCHEMA: LazyLock<Validator> = LazyLock::new(|| {
    let mut schema = include_str!("../../docs/report.schema.json").parse().unwrap();
    close(&mut schema);
    jsonschema::validator_for(&schema).unwrap()
});

/// The published schema admits the fields of later releases. Here it must name every field.
fn close(schema: &mut Value) {
    match schema {
        Value::Object(keywords) => {
            keywords.values_mut().for_each(close);
            if keywords.contains_key("properties") {
                keywords.insert("additionalProperties".to_owned(), false.into());
            }
        }
        Value::Array(choices) => choices.iter_mut().for_each(close),
        _ => {}
    }
}

#[track_caller]
pub fn assert_valid(report: &Value) {
    let errors: Vec<String> =
        SCHEMA.iter_errors(report).map(|error| format!("{}: {error}", error.instance_path())).collect();
    assert!(errors.is_empty(), "the schema refuses the report: {errors:#?}");
}
