//! Re-establishes a peering with a new token.

use anyhow::{Context, Result};
use async_trait::async_trait;

use super::carry::carry;
use super::issue::issue;
use super::{Side, verify};
use crate::areas::peering::pairing::End;
use crate::writes::{Repair, Run};

/// A run that is cut short leaves at worst an unused token, which the next run's token cancels.
#[derive(Debug)]
pub struct Rotate {
    pub dialer: End,
    /// `None`: another team owns it, and their token is in `--peering-token-file`.
    pub acceptor: Option<End>,
    /// For the token that the acceptor issues.
    pub external_addresses: Vec<String>,
}

#[async_trait(?Send)]
impl Repair for Rotate {
    async fn apply(&self, run: &Run) -> Result<()> {
        let dialer = Side::of(run, &self.dialer)?;
        dialer
            .exclusively(async {
                if !dialer.is_as_judged().await? {
                    return Ok(());
                }
                let token = match &self.acceptor {
                    Some(acceptor) => {
                        issue(&Side::of(run, acceptor)?, &self.external_addresses, false).await?
                    }
                    None => {
                        run.cluster().credentials.peering_token.clone().context("no --peering-token-file")?
                    }
                };
                carry(&dialer, &token).await?;
                verify::stream_flows(run, &self.dialer, self.acceptor.as_ref());
                Ok(())
            })
            .await
    }
}
