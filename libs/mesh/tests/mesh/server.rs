use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{Router, extract::ConnectInfo, routing::get};
use ferric_mesh::http::{self, Trust};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::Notify,
    task::JoinHandle,
    time::{Instant, sleep},
};
use tokio_util::sync::CancellationToken;

pub async fn start(router: Router) -> (SocketAddr, CancellationToken, JoinHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, stop) = (listener.local_addr().unwrap(), CancellationToken::new());
    (address, stop.clone(), tokio::spawn(http::serve(listener, router, stop)))
}

pub fn client(trust: Trust) -> reqwest::Client {
    http::client(trust).unwrap().no_proxy().build().unwrap()
}

#[tokio::test]
async fn stopping_finishes_requests_and_closes_idle_connections() {
    let (entered, release) = (Arc::new(Notify::new()), Arc::new(Notify::new()));
    let gates = (entered.clone(), release.clone());
    let handler = async move |ConnectInfo(peer): ConnectInfo<SocketAddr>| {
        gates.0.notify_one();
        gates.1.notified().await;
        peer.ip().to_string()
    };
    let (address, stop, server) = start(Router::new().route("/", get(handler))).await;
    let mut idle = TcpStream::connect(address).await.unwrap();
    let request = tokio::spawn(client(Trust::System).get(format!("http://{address}/")).send());
    entered.notified().await;

    stop.cancel();
    assert_eq!(idle.read(&mut [0]).await.unwrap(), 0);
    assert!(!server.is_finished());
    release.notify_one();
    assert_eq!(request.await.unwrap().unwrap().text().await.unwrap(), "127.0.0.1");
    server.await.unwrap();
}

#[tokio::test]
async fn an_unfinished_request_head_is_cut_off() {
    let (address, ..) = start(Router::new()).await;
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(b"GET / HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\nHost").await.unwrap();
    stream.read_u8().await.unwrap();
    tokio::time::pause();
    let began = Instant::now();
    stream.read_to_end(&mut Vec::new()).await.unwrap();
    assert_eq!((began.elapsed().as_secs_f32() / 60.0).round(), 1.0);
}

#[tokio::test]
async fn failures_name_the_cause_and_not_the_url() {
    let slow = Router::new().route("/slow", get(|| sleep(Duration::from_secs(60))));
    let (address, stop, server) = start(slow).await;
    let cause = async |path: &str, wait: u64| {
        let url = format!("http://u:hunter2@{address}/{path}?agent_token=hunter2");
        let reply =
            client(Trust::System).get(url).timeout(Duration::from_millis(wait)).send().await;
        http::describe(&reply.and_then(reqwest::Response::error_for_status).unwrap_err())
    };
    assert_eq!(cause("missing", 60_000).await, "the server answered 404 Not Found");
    assert_eq!(cause("slow", 20).await, "operation timed out");
    stop.cancel();
    server.await.unwrap();
    let refused = cause("", 60_000).await;
    assert!(refused.contains("refused") && !refused.contains("hunter2"), "{refused}");
}

#[test]
fn redaction_keeps_the_origin_and_the_path() {
    for (url, shown) in [
        ("https://u:p@[2001:db8::1]:8443/a/b.iso?sig=s#f", "https://[2001:db8::1]:8443/a/b.iso"),
        ("http://token@host", "http://host/"),
        ("file:///srv/a.img", "file:///srv/a.img"),
        ("user:password@host/a", "a malformed URL"),
    ] {
        assert_eq!(http::redact(&url.parse().unwrap()), shown);
    }
}
