//! Where a repair stands. Records store it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// Applied, verified, and gone from the next audit.
    Repaired,
    /// Applied and verified, and the finding stays until a further repair is made.
    PartlyRepaired,
    /// This side's half is done, and the rest is another team's.
    HandedOver,
    /// A repair was taken back, and that was verified.
    Undone,
    /// Every step would go through.
    Rehearsed,
    /// In a dry run: it needs the real effect of an earlier repair.
    NotRehearsed,
    /// A fresh read found nothing left to write.
    Unneeded,
    Declined,
    /// Not applied for want of `--yes`, `--allow` or a terminal.
    NeedsConsent,
    /// The rehearsal showed that a person must do it, for example because a sync tool owns the target.
    Manual,
    /// The rehearsal failed, so nothing was written.
    Refused,
    Failed,
    /// Applied, but not seen to work.
    Unverified,
    Interrupted,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Repaired => "repaired",
            Self::PartlyRepaired => "partly repaired",
            Self::HandedOver => "handed over",
            Self::Undone => "undone",
            Self::Rehearsed => "rehearsed",
            Self::NotRehearsed => "not rehearsed",
            Self::Unneeded => "unneeded",
            Self::Declined => "declined",
            Self::NeedsConsent => "needs consent",
            Self::Manual => "manual",
            Self::Refused => "refused",
            Self::Failed => "failed",
            Self::Unverified => "unverified",
            Self::Interrupted => "interrupted",
        }
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Refused | Self::Failed | Self::Unverified | Self::Interrupted)
    }

    /// Nothing was written, so a later round may try again.
    pub fn is_open(self) -> bool {
        matches!(self, Self::NeedsConsent | Self::Refused | Self::Unneeded)
    }
}
