//! The repair engine's side of the terminal.

use super::{Terminal, list, prompt, show};
use crate::audit::{Finding, Report};
use crate::render;
use crate::repair::{Ledger, RepairEntry, Ui};

#[async_trait::async_trait(?Send)]
impl Ui for Terminal {
    fn can_ask(&self) -> bool {
        prompt::available()
    }

    fn show_found_so_far(&self, report: &Report) {
        show(&render::found_so_far(report, super::style()));
    }

    fn propose(&self, entry: &RepairEntry, ledger: &Ledger) {
        show(&render::proposal(entry, ledger, super::style()));
    }

    async fn choose(&self, offers: &[(&Finding, bool)], ledger: &Ledger) -> Option<Vec<usize>> {
        let item = |(finding, is_ticked): &(&Finding, bool)| {
            (render::choice(finding, ledger, super::style()), *is_ticked)
        };
        list::tick(offers.iter().map(item).collect()).await
    }

    async fn confirm(&self, question: &str) -> bool {
        prompt::confirm(question).await
    }

    async fn ask(&self, question: &str) -> String {
        prompt::ask(question).await
    }
}
