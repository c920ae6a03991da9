//! What a real Consul cannot be made to do on demand.

use std::{
    collections::HashMap,
    future::pending,
    time::{Duration, Instant},
};

use axum::{Json, Router, extract::Query, response::Redirect, routing::get};
use ferric_mesh::consul::Consul;
use serde_json::json;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{Log, Member, SERVICE, consul, shows};
use crate::server::start;

async fn served_by(router: Router) -> Consul {
    let address = start(router).await.0;
    consul(&format!("url = http://{address}\ntoken = hidden")).unwrap().unwrap()
}

#[test]
fn settings_are_checked_without_a_call() {
    assert!(consul("").unwrap().is_none());
    for (options, cause) in [
        ("url = ftp://127.0.0.1", "[consul] url"),
        ("url = https://127.0.0.1\nca_file = /missing/ca.pem", "/missing/ca.pem"),
        ("url = http://127.0.0.1\ntoken = hidden\n  more", "[consul] token"),
    ] {
        let text = format!("[consul]\n{options}");
        let message = match ferric_mesh::config::Config::from_text(&text) {
            Ok(config) => Consul::new(&config).err().unwrap().message,
            Err(mistakes) => mistakes.to_string(),
        };
        assert!(message.contains(cause) && !message.contains("hidden"), "{message}");
    }
}

#[tokio::test]
async fn a_wayward_index_is_reset_and_queries_are_paced() {
    let _log = Log::capture();
    let (asked, mut queries) = mpsc::unbounded_channel();
    let reply = move |Query(query): Query<HashMap<String, String>>| async move {
        let index = query["index"].clone();
        // From 0 the index stays at 0, then rises to 9, then falls.
        let latest = [("0", "0"), ("1", "9"), ("9", "4")].iter().find(|(from, _)| *from == index);
        asked.send(index).unwrap();
        let entries = json!([
            {"Service": {"Address": "127.0.0.1", "Port": 1, "Tags": null, "Meta": null}},
            {"Service": {"Address": "not-ours.test", "Port": 2}},
        ]);
        ([("X-Consul-Index", latest.unwrap().1)], Json(entries))
    };
    let (stop, began) = (CancellationToken::new(), Instant::now());
    let mut view = served_by(Router::new().fallback(reply)).await.watch(SERVICE, stop.clone());
    shows(&mut view, &["127.0.0.1:1"]).await;
    for expected in ["0", "1", "9", "0"] {
        assert_eq!(queries.recv().await.unwrap(), expected);
    }
    assert!(began.elapsed() >= Duration::from_secs(1), "two at once, then two a second");
    stop.cancel();
    assert!(view.changed().await.is_err(), "an equal view wakes nobody, and the watch ends");
}

#[tokio::test]
async fn replies_that_cannot_be_used_are_named() {
    const INDEX: (&str, &str) = ("X-Consul-Index", "1");
    const FILTERED: (&str, &str) = ("X-Consul-Results-Filtered-By-ACLs", "true");
    for (reply, cause) in [
        (get("<html>"), "no X-Consul-Index"),
        (get(([INDEX], "<html>")), "is not Consul's"),
        (get(([INDEX], vec![b' '; 17 << 20])), "over 16 MiB"),
        (get(([INDEX, FILTERED], "[]")), "refused [consul] token"),
        (get(Redirect::temporary("/elsewhere")), "answered 307"),
    ] {
        let log = Log::capture();
        let consul = served_by(Router::new().fallback_service(reply)).await;
        let view = consul.watch(SERVICE, CancellationToken::new());
        log.says(cause).await;
        assert!(view.borrow().is_empty());
    }
}

#[tokio::test]
async fn a_consul_that_hangs_does_not_hold_up_a_stop() {
    let log = Log::capture();
    let consul = served_by(Router::new().fallback(pending::<()>)).await;
    Member::join(&consul, "127.0.0.1:1").leave().await;
    assert_eq!(log.count("was not deregistered"), 1);
}
