//! Results that are computed once, however many ask for them and whenever they do.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::Shared;

pub struct Memo<K, V>(Shared<BTreeMap<K, Arc<OnceCell<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Shared::default())
    }
}

impl<K: Ord, V: Clone> Memo<K, V> {
    /// Callers with one key share the first one's result. If that one is cancelled, the next takes over.
    pub async fn get(&self, key: K, compute: impl Future<Output = V>) -> V {
        let cell = Arc::clone(self.0.lock().entry(key).or_default());
        cell.get_or_init(|| compute).await.clone()
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    async fn slowly(value: u8) -> u8 {
        tokio::task::yield_now().await;
        value
    }

    #[tokio::test]
    async fn callers_with_one_key_share_the_first_result() {
        let memo = Memo::default();
        let at_once =
            tokio::join!(memo.get("a", slowly(1)), memo.get("a", slowly(2)), memo.get("b", slowly(3)));
        assert_eq!((at_once, memo.get("a", slowly(4)).await), ((1, 1, 3), 1));
    }

    #[tokio::test]
    async fn a_cancelled_caller_leaves_the_key_to_the_next() {
        let memo = Memo::default();
        assert_eq!(memo.get("a", std::future::pending()).now_or_never(), None);
        assert_eq!(memo.get("a", slowly(2)).await, 2);
    }
}
