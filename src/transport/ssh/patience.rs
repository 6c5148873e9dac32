//! The time limits of a connection.

use std::time::Duration;

use crate::transport::{Refusal, RefusalKind};

pub const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(15);

pub async fn within<T>(patience: Duration, work: impl Future<Output = T>) -> Result<T, Refusal> {
    let late =
        |_| Refusal { text: format!("no answer in {} seconds", patience.as_secs()), kind: RefusalKind::Unreachable };
    tokio::time::timeout(patience, work).await.map_err(late)
}
