//! The repair engine's side of the terminal.

use super::{Terminal, prompt, show};
use crate::audit::Report;
use crate::render::{self, Style};
use crate::repair::{RepairEntry, Ui};

#[async_trait::async_trait(?Send)]
impl Ui for Terminal {
    fn can_ask(&self) -> bool {
        prompt::available()
    }

    fn propose(&self, entry: &RepairEntry, report: &Report) {
        show(&render::proposal(entry, report, Style::of(&console::Term::stderr())));
    }

    async fn confirm(&self, question: &str) -> bool {
        prompt::confirm(question).await
    }

    async fn ask(&self, question: &str) -> String {
        prompt::ask(question).await
    }
}
