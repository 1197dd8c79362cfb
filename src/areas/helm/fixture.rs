//! For the unit tests.

use super::HelmArea;
use super::facts::Facts;
use crate::audit::{Report, Selection};
use crate::testing::{cluster, judge};

pub fn report(facts: Facts) -> Report {
    judge(cluster(&HelmArea, "", facts), &Selection::default())
}

pub(super) fn forget_unneeded(facts: &mut super::Facts, needs: &crate::audit::Needs) {
    use crate::testing::forget;
    forget(needs, super::RECORDS, &mut facts.releases);
    forget(needs, super::REMAINS, &mut facts.leftovers);
}
