//! Stopping on request.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// A token that SIGTERM or SIGINT cancels. Call it inside the runtime; it listens once it returns.
pub fn on_signal() -> CancellationToken {
    let stop = CancellationToken::new();
    for (kind, name) in [(SignalKind::terminate(), "SIGTERM"), (SignalKind::interrupt(), "SIGINT")]
    {
        match signal(kind) {
            Ok(mut signals) => {
                let stop = stop.clone();
                tokio::spawn(async move {
                    if signals.recv().await.is_some() {
                        tracing::info!("Stopping on {name}");
                        stop.cancel();
                    }
                });
            }
            Err(error) => tracing::warn!("{name} will end the process abruptly: {error}"),
        }
    }
    stop
}
