//! For the unit tests.

use super::HelmArea;
use super::facts::Facts;
use crate::audit::{Report, Selection};
use crate::testing::{cluster, judge};

pub fn report(facts: Facts) -> Report {
    judge(cluster(&HelmArea, "", facts), &Selection::default())
}
