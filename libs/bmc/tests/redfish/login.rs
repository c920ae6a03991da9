//! One login per BMC and credential, and none left behind.

use std::time::Duration;

use ferric_bmc::redfish::{Auth, Endpoint, Reset};
use futures_util::future::join_all;
use serde_json::json;

use crate::mock::*;

#[tokio::test]
async fn systems_share_a_login_and_take_turns() {
    let mock = Mock::start().await;
    mock.edit("/x/server-b", json!({"PowerState": "On"}));
    mock.model().delay = Duration::from_millis(5);
    let other = Endpoint { system_id: Some("/x/server-b".into()), ..mock.endpoint.clone() };
    let systems = [mock.system(), mock.pool.system(&other).unwrap()];
    for _lapse in 0..2 {
        mock.model().sessions.clear();
        let readings = join_all((0..20).map(|n| systems[n % 2].status())).await;
        assert!(readings.iter().all(Result::is_ok));
        assert_eq!(mock.model().sessions.len(), 1);
    }
    assert_eq!(mock.seen("POST", SESSIONS).len(), 2);
    assert!(mock.model().most_at_once <= 4);

    mock.pool.close().await;
    fails_with(systems[0].status().await, &["stopping"]);
    assert!(mock.model().sessions.is_empty());
}

#[tokio::test]
async fn a_write_survives_a_lapsed_session() {
    let mock = Mock::start().await;
    mock.rule(|seen, model| {
        if seen.path == RESET && model.seen.iter().filter(|s| s.path == RESET).count() == 1 {
            model.sessions.clear();
        }
        None
    });
    mock.system().reset(Reset::On).await.unwrap();
    assert_eq!(mock.model().at(SYSTEM)["PowerState"], "On");
}

#[tokio::test]
async fn only_idle_logins_are_forgotten() {
    let mock = Mock::start().await;
    let system = mock.system();
    mock.model().resources.remove(SYSTEM);
    system.status().await.unwrap_err();
    mock.pool.forget_idle(Duration::ZERO).await;
    drop(system);
    mock.pool.forget_idle(Duration::from_secs(3600)).await;
    assert_eq!(mock.model().sessions.len(), 1);
    mock.pool.forget_idle(Duration::ZERO).await;
    assert!(mock.model().sessions.is_empty());
}

#[tokio::test]
async fn a_login_is_ended_even_if_its_caller_gave_up() {
    let mock = Mock::start().await;
    mock.model().delay = Duration::from_millis(30);
    let system = mock.system();
    let logged_in = async {
        while mock.model().sessions.is_empty() {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        _ = system.status() => panic!("the login should come first"),
        () = logged_in => {}
    }
    mock.pool.close().await;
    assert!(mock.model().sessions.is_empty());
}

#[tokio::test]
async fn a_wrong_password_is_not_tried_over_and_over() {
    for (auth, tries) in [(Auth::Basic, 1), (Auth::Session, 1), (Auth::Auto, 2)] {
        let mut mock = Mock::start().await;
        mock.endpoint = Endpoint { auth, password: Some("hunter2".into()), ..mock.endpoint };
        for _ in 0..5 {
            let outcome = mock.system().status().await;
            let message = fails_with(outcome, &["redfish_username", "redfish_password"]);
            assert!(!message.contains("hunter2"));
        }
        assert_eq!(mock.model().seen.iter().filter(|seen| seen.path != ROOT).count(), tries);

        mock.endpoint.password = Some(PASSWORD.into());
        mock.system().status().await.unwrap();
    }
}

#[tokio::test]
async fn a_session_that_never_works_is_ended_and_reported() {
    let mock = Mock::start().await;
    mock.rule(|seen, _| (seen.path == SYSTEM).then(|| refuse(401, "NoValidSession", "No")));
    fails_with(mock.system().status().await, &["redfish_password"]);
    assert_eq!(mock.seen("POST", SESSIONS).len(), 2);
    assert!(mock.model().sessions.is_empty());
}

#[tokio::test]
async fn without_a_session_only_auto_falls_back() {
    let mut full = Mock::start().await;
    full.rule(|seen, _| {
        let echo = format!("No room for {}", seen.body);
        (seen.path == SESSIONS).then(|| refuse(503, "Base.1.8.SessionLimitExceeded", &echo))
    });
    let mut without = Mock::start().await;
    without.edit(ROOT, json!({"Links": null}));
    for mock in [&mut full, &mut without] {
        mock.system().status().await.unwrap();
        mock.endpoint.auth = Auth::Session;
        let message = fails_with(mock.system().status().await, &["redfish_auth_type"]);
        assert!(!message.contains(PASSWORD), "{message}");
    }
}

#[tokio::test]
async fn missing_credentials_are_asked_for() {
    let mut mock = Mock::start().await;
    mock.endpoint = Endpoint { username: None, password: None, ..mock.endpoint };
    fails_with(mock.system().status().await, &["requires a login", "redfish_username"]);
}
