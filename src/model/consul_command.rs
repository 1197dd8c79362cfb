//! Consul commands for the user to paste. They run in a server's pod, so they cannot reach another Consul.

use super::text::quote;
use super::{Command, ObjectRef};

/// The container of a server's pod in which Consul runs.
pub const CONSUL_CONTAINER: &str = "consul";

/// `consul ARGUMENTS` in this pod, or in one of this StatefulSet's.
pub fn consul_command_in(server: &ObjectRef, arguments: &[&str]) -> Command {
    let words: Vec<String> = arguments.iter().map(|word| script_word(word)).collect();
    with_token(server, &format!("CONSUL_HTTP_TOKEN=$(cat) consul {}", words.join(" ")))
}

/// What makes Consul reload with no token and no TLS. It is the container's first process, or a child of `dumb-init`.
pub const HANG_UP: [&str; 3] = ["sh", "-c", "kill -HUP 1"];

pub fn hang_up_command(server: &ObjectRef) -> Command {
    Command::kubectl(&["exec"]).object(server).args(&["-c", CONSUL_CONTAINER, "--"]).args(&HANG_UP)
}

/// The token goes by stdin, since an exec's arguments end up in audit logs.
fn with_token(server: &ObjectRef, script: &str) -> Command {
    Command::kubectl(&["exec", "-i"])
        .object(server)
        .args(&["-c", CONSUL_CONTAINER, "--", "sh", "-c", script])
        .stdin_from("MANAGEMENT_TOKEN_FILE")
}

/// Quotes a word with double quotes, since the whole script is in single ones.
fn script_word(word: &str) -> String {
    if quote(word) == word {
        return word.to_owned();
    }
    let escaped = word.chars().flat_map(|c| r#"\"$`"#.contains(c).then_some('\\').into_iter().chain([c]));
    format!("\"{}\"", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::Kind;

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn an_argument_comes_through_both_shells_unchanged(word in "[ -~]{0,12}") {
            let outer = shlex::split(&consul_command_in(&Kind::Pod.named("a", "b"), &["kv", &word]).to_string()).unwrap();
            prop_assert_eq!(&outer[..6], ["kubectl", "exec", "-i", "pod/b", "-n", "a"]);
            prop_assert_eq!(&shlex::split(&outer[11]).unwrap()[1..], ["consul", "kv", &word]);
        }
    }
}
