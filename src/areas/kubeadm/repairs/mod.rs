//! The area's repairs: all that the API alone can put back.

mod cluster_info;
mod grant;
mod objects;

use anyhow::Result;
use async_trait::async_trait;

use crate::writes::{Repair, Run};

pub use cluster_info::PublishClusterInfo;
pub use grant::{RebindGrant, RestoreGrant};
pub use objects::{CreateServiceAccount, DeleteSecret, LabelNode};

/// Several repairs as one, in order.
#[derive(Debug)]
pub struct InOrder(pub Vec<Box<dyn Repair>>);

#[async_trait(?Send)]
impl Repair for InOrder {
    async fn apply(&self, run: &Run) -> Result<()> {
        for repair in &self.0 {
            repair.apply(run).await?;
        }
        Ok(())
    }
}
