//! Questions to the person at the terminal.

use std::io::IsTerminal;

use crate::model::text::escape;

pub fn available() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Only `y` or `yes` agrees. The answer is a whole line: read key by key, "not yet" would end on a yes.
pub async fn confirm(question: &str) -> bool {
    let answer = ask(&format!("{question} [y/N]")).await;
    answer.eq_ignore_ascii_case("y") || answer.eq_ignore_ascii_case("yes")
}

/// The line that was entered; empty after Ctrl-D, or if the terminal is gone.
///
/// The terminal edits the line itself, so a run that ends here leaves it in the mode that it had.
pub async fn ask(question: &str) -> String {
    let _occupied = super::idle::Occupied::new();
    super::show(&format!("{}: ", escape(question)));
    let read = || {
        let mut line = String::new();
        std::io::stdin().read_line(&mut line).map(|_| line)
    };
    match off_the_runtime(read).await {
        Some(Ok(line)) if line.ends_with('\n') => line.trim().to_owned(),
        _ => {
            super::show("\n");
            String::new()
        }
    }
}

/// Reads on a thread of its own: the runtime would wait for a blocking task after Ctrl-C.
pub(super) async fn off_the_runtime<T: Send + 'static>(
    read: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (send, receive) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || send.send(read()).is_ok());
    receive.await.ok()
}
