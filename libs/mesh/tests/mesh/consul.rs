//! Registration and discovery: against Consul itself, and against servers that misbehave.

mod agent;
mod faults;
mod real;

use std::{fs, net::SocketAddr, sync::Arc, time::Duration};

use ferric_mesh::{
    config::Config,
    consul::{Consul, Instance, Registration},
};
use tempfile::NamedTempFile;
use tokio::{sync::watch, task::JoinHandle, time::timeout};
use tokio_util::sync::CancellationToken;
use tracing::subscriber::DefaultGuard;

const SERVICE: &str = "ferric-conductor";
const PATIENCE: Duration = Duration::from_secs(60);

type View = watch::Receiver<Arc<[Instance]>>;

fn consul(options: &str) -> ferric_model::Result<Option<Consul>> {
    Consul::new(&Config::from_text(&format!("[consul]\n{options}")).unwrap())
}

/// An instance that keeps itself registered.
struct Member {
    ready: watch::Sender<bool>,
    stop: CancellationToken,
    task: JoinHandle<()>,
}

impl Member {
    fn join(consul: &Consul, address: &str) -> Self {
        let registration = Registration {
            service: SERVICE,
            address: address.parse().unwrap(),
            tags: vec!["redfish".into()],
            meta: [("group".into(), "rack 1".into())].into(),
        };
        let (ready, readiness) = watch::channel(true);
        let stop = CancellationToken::new();
        let (consul, stopped) = (consul.clone(), stop.clone());
        let task =
            tokio::spawn(
                async move { consul.keep_registered(registration, readiness, stopped).await },
            );
        Self { ready, stop, task }
    }

    async fn leave(self) {
        self.stop.cancel();
        timeout(PATIENCE, self.task).await.unwrap().unwrap();
    }
}

fn addresses(instances: &[Instance]) -> Vec<SocketAddr> {
    instances.iter().map(|instance| instance.address).collect()
}

async fn shows(view: &mut View, expected: &[&str]) {
    let expected: Vec<SocketAddr> = expected.iter().map(|text| text.parse().unwrap()).collect();
    let _ = timeout(PATIENCE, view.wait_for(|instances| addresses(instances) == expected)).await;
    assert_eq!(addresses(&view.borrow()), expected);
}

async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    timeout(PATIENCE, poll).await.expect(what);
}

/// This thread's log. Every test here that can log has one, because `tracing` remembers for the
/// whole process that a line had no listener.
struct Log {
    file: NamedTempFile,
    _guard: DefaultGuard,
}

impl Log {
    fn capture() -> Self {
        let file = NamedTempFile::new().unwrap();
        let subscriber = tracing_subscriber::fmt().with_writer(file.reopen().unwrap()).finish();
        Self { file, _guard: tracing::subscriber::set_default(subscriber) }
    }

    fn count(&self, text: &str) -> usize {
        fs::read_to_string(self.file.path()).unwrap().matches(text).count()
    }

    async fn says(&self, text: &str) {
        eventually(text, async || self.count(text) > 0).await;
    }
}
