use std::{process::Command, time::Duration};

use ferric_mesh::{
    http::Trust,
    monitoring::{self, Counter, Gauge, Histogram},
};
use tokio::sync::watch;

use crate::server::{client, start};

async fn get(ready: &watch::Sender<bool>, path: &str) -> (u16, String) {
    let (address, ..) = start(monitoring::router(ready.subscribe())).await;
    let reply = client(Trust::Insecure).get(format!("http://{address}{path}")).send().await;
    let reply = reply.unwrap();
    (reply.status().as_u16(), reply.text().await.unwrap())
}

pub async fn page() -> String {
    get(&watch::Sender::new(true), "/metrics").await.1
}

/// The value of one series.
#[track_caller]
pub fn value(page: &str, series: &str) -> f64 {
    let found = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
    found.unwrap_or_else(|| panic!("no {series} in {page}")).parse().unwrap()
}

#[tokio::test]
async fn only_readiness_follows_the_flag() {
    if !crate::process::in_own_process(&[]) {
        return;
    }
    let ready = watch::Sender::new(false);
    for (flag, status) in [(false, 503), (true, 200), (false, 503)] {
        ready.send_replace(flag);
        assert_eq!(get(&ready, "/healthz").await.0, 200);
        assert_eq!(get(&ready, "/readyz").await.0, status);
        assert_eq!(value(&get(&ready, "/metrics").await.1, "ferric_ready"), f64::from(flag));
    }
}

#[tokio::test]
async fn declared_metrics_and_the_process_appear() {
    static CALLS: Counter = Counter::new("test_calls_total", "Calls", &["result"]);
    static LEVEL: Gauge = Gauge::new("test_level", "Level", &[]);
    static TIME: Histogram = Histogram::new("test_seconds", "Time", &[]);
    CALLS.inc(&["ok"]);
    CALLS.add(&["ok"], 2);
    CALLS.inc(&["a\"} 1\nforged"]);
    LEVEL.set(&[], 5);
    LEVEL.add(&[], -2);
    TIME.observe(&[], Duration::from_millis(30));

    let page = page().await;
    assert_eq!(value(&page, r#"test_calls_total{result="ok"}"#), 3.);
    assert!(!page.contains("\nforged"));
    assert_eq!(value(&page, "test_level"), 3.);
    assert_eq!(value(&page, r#"test_seconds_bucket{le="0.025"}"#), 0.);
    assert_eq!(value(&page, r#"test_seconds_bucket{le="0.05"}"#), 1.);
    assert!(value(&page, "process_resident_memory_bytes") > 1e6);
    assert!((3. ..value(&page, "process_max_fds")).contains(&value(&page, "process_open_fds")));
    assert!(value(&page, "process_cpu_seconds_total") < 1e3);
}

#[tokio::test]
async fn the_series_of_a_metric_are_bounded() {
    static MANY: Counter = Counter::new("test_many_total", "Many", &["name"]);
    (0..3000).for_each(|number| MANY.inc(&[&number.to_string()]));
    assert_eq!(value(&page().await, r#"test_many_total{name="other"}"#), 1000.);
}

#[tokio::test]
#[ignore = "needs Prometheus's promtool on PATH"]
async fn prometheus_accepts_the_page() {
    static CALLS: Counter = Counter::new("checked_total", "Calls", &[]);
    static TIME: Histogram = Histogram::slow("checked_seconds", "Time", &["route"]);
    CALLS.inc(&[]);
    TIME.observe(&["GET /v1/nodes/{node}"], Duration::from_secs(2));
    // This command reads OpenMetrics, and wants a time on each sample.
    let stamp = |line: &str| format!("{line}{}\n", if line.starts_with('#') { "" } else { " 1" });
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("page");
    std::fs::write(&file, page().await.lines().map(stamp).collect::<String>()).unwrap();
    let mut promtool = Command::new("promtool");
    promtool.args(["tsdb", "create-blocks-from", "openmetrics"]).arg(file).arg(folder.path());
    let output = promtool.output().unwrap();
    assert!(output.status.success(), "{output:?}");
}
