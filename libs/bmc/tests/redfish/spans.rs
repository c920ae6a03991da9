//! What traces and metrics say of requests to a BMC.

use std::time::Duration;

use ferric_bmc::redfish::Reset;

use crate::{
    mock::*,
    traced::{Trace, metrics, named},
};

#[tokio::test]
async fn each_request_is_a_span_without_credentials() {
    let mock = Mock::start().await;
    mock.rule(|seen, _| (seen.path == RESET).then(|| refuse(400, "Bad", PASSWORD)));
    let (trace, ()) = Trace::of(async {
        mock.system().reset(Reset::On).await.unwrap_err();
        mock.pool.close().await;
    })
    .await;
    let spans = trace.up_to("test").await;

    let login = named(&spans, &format!("BMC POST {SESSIONS}"));
    assert_eq!(login["kind"], "CLIENT");
    assert_eq!(login["tags"]["http.response.status_code"], "201");
    assert_eq!(login["tags"]["server.address"], "127.0.0.1");
    assert!(login["tags"]["error"].is_null());
    assert_eq!(named(&spans, &format!("BMC POST {RESET}"))["tags"]["error"], "400 Bad Request");
    // This BMC names a session after its token.
    named(&spans, &format!("BMC DELETE {SESSIONS}/******"));
    let text = format!("{spans:?}");
    assert!(!text.contains(PASSWORD) && !text.contains("token-"), "{text}");
}

#[tokio::test]
async fn a_passed_deadline_fails_the_span_and_is_counted() {
    let mock = Mock::start().await;
    mock.model().delay = Duration::from_secs(3600);
    let hasty = pool().with_deadline(Duration::from_millis(100));
    let (trace, outcome) = Trace::of(hasty.system(&mock.endpoint).unwrap().status()).await;
    outcome.unwrap_err();
    let spans = trace.up_to("test").await;
    assert!(named(&spans, &format!("BMC GET {ROOT}"))["tags"]["error"].is_string());
    assert!(metrics().await.contains(r#"bmc_requests_total{method="GET",result="timeout"}"#));
}
