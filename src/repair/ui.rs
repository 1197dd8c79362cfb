//! How the engine talks to the person who started it.

use super::{Ledger, RepairEntry};
use crate::audit::{Finding, Report};
use crate::model::Progress;

#[async_trait::async_trait(?Send)]
pub trait Ui: Progress {
    /// Whether somebody is there to answer.
    fn can_ask(&self) -> bool;

    /// Lists the findings so far, before a wait.
    fn show_found_so_far(&self, report: &Report);

    /// Shows a finding of the ledger's last audit, with its repair's costs and steps.
    fn propose(&self, entry: &RepairEntry, ledger: &Ledger);

    /// Offers these repairs, of which some are ticked already. Gives the places of the chosen ones, or `None` if the
    /// person leaves.
    async fn choose(&self, offers: &[(&Finding, bool)], ledger: &Ledger) -> Option<Vec<usize>>;

    /// Only a plain yes agrees.
    async fn confirm(&self, question: &str) -> bool;

    /// The line that was entered; empty if there was none.
    async fn ask(&self, question: &str) -> String;
}
