//! The variables of the shell script that starts a server.

use k8s_openapi::api::core::v1::Container;

/// The script with each `$NAME` and `${NAME}` taken out that the shell will certainly replace by nothing.
pub fn without_empty_variables(script: &str, container: &Container) -> String {
    let (mut kept, mut rest, mut quote) = (String::new(), script, None);
    while let Some(c) = rest.chars().next() {
        let variable = Some(rest).filter(|_| quote != Some('\'')).and_then(variable_at);
        let length = match (c, variable) {
            (_, Some((name, after))) if is_empty(name, script, container) => {
                rest = after;
                continue;
            }
            ('\\', _) if quote != Some('\'') => rest.chars().take(2).map(char::len_utf8).sum(),
            ('#', _) if quote.is_none() && kept.chars().last().is_none_or(char::is_whitespace) => {
                rest.find('\n').unwrap_or(rest.len())
            }
            ('\'' | '"', _) if quote.is_none_or(|open| open == c) => {
                quote = quote.xor(Some(c));
                1
            }
            _ => c.len_utf8(),
        };
        let (text, after) = rest.split_at_checked(length).unwrap_or((rest, ""));
        kept.push_str(text);
        rest = after;
    }
    kept
}

fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The name of the plain variable that the text starts with, and what follows it.
fn variable_at(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('$')?;
    let (name, after) = match text.strip_prefix('{') {
        Some(braced) => braced.split_once('}')?,
        None => text.split_at_checked(text.find(|c| !is_name_part(c)).unwrap_or(text.len()))?,
    };
    (name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_name_part))
        .then_some((name, after))
}

fn is_empty(name: &str, script: &str, container: &Container) -> bool {
    // Any mention without `$` may set the variable: an assignment, `read`, `for`.
    let mut mentions = script.split(|c| !is_name_part(c) && !"${".contains(c));
    let mut words = script.split(|c: char| c.is_whitespace() || ";&|(".contains(c));
    if mentions.any(|word| word == name) || words.any(|word| matches!(word, "." | "source" | "eval")) {
        return false;
    }
    match container.env.iter().flatten().rfind(|variable| variable.name == name) {
        Some(variable) => {
            variable.value_from.is_none() && variable.value.as_ref().is_none_or(String::is_empty)
        }
        None => {
            container.env_from.as_ref().is_none_or(Vec::is_empty)
                && !matches!(name, "HOME" | "HOSTNAME" | "PATH")
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn container(fields: serde_json::Value) -> Container {
        serde_json::from_value(fields).unwrap()
    }

    #[test]
    fn a_variable_that_nothing_defines_is_empty() {
        let blank = container(
            json!({ "name": "a", "env": [{ "name": "B", "value": "" }, { "name": "C", "value": "c" }] }),
        );
        let script = "# it's $A\nrun \"a=\\\"${A}\\\" it's $B $C\" $A/é";
        assert_eq!(without_empty_variables(script, &blank), "# it's $A\nrun \"a=\\\"\\\" it's  $C\" /é");
    }

    #[test]
    fn what_may_have_a_value_stays() {
        let bare = container(json!({ "name": "a" }));
        for script in [
            "run '$A'",
            r"run \$A",
            "run ${A:-a} $1 $(a) $",
            "A=$(cat f); run $A",
            "read A; run ${A}",
            ". /vault/env; run $A",
        ] {
            assert_eq!(without_empty_variables(script, &bare), script);
        }
        let from_secret =
            json!({ "name": "A", "valueFrom": { "secretKeyRef": { "name": "s", "key": "k" } } });
        for fields in [
            json!({ "name": "a", "env": [from_secret] }),
            json!({ "name": "a", "envFrom": [{ "secretRef": { "name": "s" } }] }),
        ] {
            assert_eq!(without_empty_variables("run $A", &container(fields)), "run $A");
        }
    }
}
