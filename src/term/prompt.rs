//! Questions to the person at the terminal.

use std::io::IsTerminal;

use dialoguer::Input;

use super::text::escape;

/// dialoguer looks at stderr alone, and would ask on `/dev/tty` though stdin is redirected.
pub fn available() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Only `y` or `yes` agrees. The answer is a whole line: read key by key, "not yet" would end on a yes.
pub async fn confirm(question: &str) -> bool {
    let answer = ask(&format!("{question} [y/N]")).await;
    answer.eq_ignore_ascii_case("y") || answer.eq_ignore_ascii_case("yes")
}

/// The line that was typed; empty if the terminal is gone.
pub async fn ask(question: &str) -> String {
    let question = escape(question);
    let (send, receive) = tokio::sync::oneshot::channel();
    // A thread of its own: the runtime would wait for a blocking task after Ctrl-C.
    std::thread::spawn(move || {
        let answer = Input::<String>::new().with_prompt(question).allow_empty(true).report(false).interact();
        let _ = send.send(answer.unwrap_or_default());
    });
    receive.await.unwrap_or_default().trim().to_owned()
}
