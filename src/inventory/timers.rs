//! How long Kubernetes takes for things, with its default settings.

use std::time::Duration;

/// Helm or a sync tool applies all objects of a release within this time.
pub const APPLY: Duration = Duration::from_secs(20);
/// A controller acts within seconds. This also covers its restart.
pub const CONTROLLER: Duration = Duration::from_secs(60);
/// A rollout in which no pod has been made or become Ready for this long has stopped.
pub const ROLLOUT_STEP: Duration = Duration::from_secs(120);
/// The garbage collector and the other cleaners work through queues, and kubeadm waits four minutes for its control plane.
pub const BACKGROUND_WORK: Duration = Duration::from_secs(300);
/// An autoscaler adds a node, a volume is made or is forced off a lost node, or an image is pulled.
pub const SLOW_START: Duration = Duration::from_secs(600);
