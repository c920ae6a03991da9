use std::time::Duration;

use ferric_mesh::consul::Instance;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{
    Log, Member, SERVICE, addresses,
    agent::{Agent, TOKEN},
    consul, eventually, shows,
};

const FIRST: &str = "127.0.0.1:8089";
const SECOND: &str = "[::1]:8089";

/// So long that no renewal, and no expiry, can explain what a test sees.
const LONG_TTL: u32 = 3600;

#[tokio::test]
#[ignore = "needs consul on PATH"]
async fn the_view_follows_readiness_and_departures_without_polling() {
    let (log, agent) = (Log::capture(), Agent::running().await);
    let consul = agent.client(LONG_TTL);
    let mut view = consul.watch(SERVICE, CancellationToken::new());
    let (first, second) = (Member::join(&consul, FIRST), Member::join(&consul, SECOND));
    shows(&mut view, &[FIRST, SECOND]).await;
    let expected = Instance {
        address: FIRST.parse().unwrap(),
        tags: vec!["redfish".into()],
        meta: [("group".into(), "rack 1".into())].into(),
    };
    assert_eq!(view.borrow()[0], expected);

    let before = agent.answered("/v1/health/service");
    sleep(Duration::from_secs(3)).await;
    assert!(before > 0 && agent.answered("/v1/health/service") <= before + 2);

    first.ready.send_replace(false);
    shows(&mut view, &[SECOND]).await;
    first.ready.send_replace(true);
    shows(&mut view, &[FIRST, SECOND]).await;

    second.leave().await;
    assert_eq!(agent.checks().await, ["passing"]);
    shows(&mut view, &[FIRST]).await;

    let before = agent.answered("/v1/health/service");
    first.leave().await;
    assert!(agent.checks().await.is_empty());
    eventually("the watch hears", async || agent.answered("/v1/health/service") > before).await;
    sleep(Duration::from_millis(200)).await;
    assert_eq!(addresses(&view.borrow()), [expected.address]);
    assert_eq!(log.count("WARN"), 0);
}

#[tokio::test]
#[ignore = "needs consul on PATH"]
async fn a_successor_takes_over_the_entry_of_an_unready_instance() {
    let (_log, agent) = (Log::capture(), Agent::running().await);
    let consul = agent.client(LONG_TTL);
    let killed = Member::join(&consul, FIRST);
    killed.ready.send_replace(false);
    eventually("it is unready", async || agent.checks().await == ["critical"]).await;
    killed.task.abort();
    let _successor = Member::join(&consul, FIRST);
    eventually("it is ready", async || agent.checks().await == ["passing"]).await;
}

#[tokio::test]
#[ignore = "needs consul on PATH"]
async fn a_silent_instance_runs_out_and_is_reaped() {
    let (_log, agent) = (Log::capture(), Agent::running().await);
    let consul = agent.client(3);
    let mut view = consul.watch(SERVICE, CancellationToken::new());
    let (_alive, killed) = (Member::join(&consul, FIRST), Member::join(&consul, SECOND));
    shows(&mut view, &[FIRST, SECOND]).await;
    killed.task.abort();
    shows(&mut view, &[FIRST]).await;
    assert_eq!(agent.checks().await, ["critical", "passing"]);

    // Consul waits for a minute, and looks every 30 seconds.
    sleep(Duration::from_secs(55)).await;
    eventually("it is reaped", async || agent.checks().await == ["passing"]).await;
    assert_eq!(agent.answered("/v1/agent/service/register"), 2);
}

#[tokio::test]
#[ignore = "needs consul on PATH"]
async fn a_restart_that_loses_everything_heals() {
    let (log, mut agent) = (Log::capture(), Agent::running().await);
    let consul = agent.client(3);
    let mut view = consul.watch(SERVICE, CancellationToken::new());
    let (_first, second) = (Member::join(&consul, FIRST), Member::join(&consul, SECOND));
    shows(&mut view, &[FIRST, SECOND]).await;

    agent.kill();
    log.says("finding ferric-conductor in Consul failed").await;
    second.leave().await;
    agent.start().await;
    assert!(agent.checks().await.is_empty());
    assert_eq!(view.borrow().len(), 2);
    agent.grant().await;
    shows(&mut view, &[FIRST]).await;
}

#[tokio::test]
#[ignore = "needs consul on PATH"]
async fn a_late_consul_and_a_refused_token_are_each_logged_once() {
    let (log, mut agent) = (Log::capture(), Agent::stopped());
    let _member = Member::join(&agent.client(1), FIRST);
    log.says("Consul cannot be reached").await;
    sleep(Duration::from_secs(1)).await;
    assert_eq!(log.count("WARN"), 1);

    agent.start().await;
    log.says("Consul refused [consul] token").await;
    let (warnings, tries) = (log.count("WARN"), agent.answered("/service/register"));
    eventually("more tries", async || agent.answered("/service/register") > tries + 2).await;
    assert_eq!(log.count("WARN"), warnings);

    agent.grant().await;
    log.says("registering ferric-conductor in Consul works again").await;
    assert_eq!(agent.checks().await, ["passing"]);
    assert_eq!(log.count(TOKEN), 0);
}

#[tokio::test]
#[ignore = "needs consul on PATH"]
async fn an_agent_from_an_unknown_authority_is_not_trusted() {
    let (log, agent) = (Log::capture(), Agent::running().await);
    let consul = consul(&format!("url = {}\ntoken = {TOKEN}", agent.url)).unwrap().unwrap();
    let _member = Member::join(&consul, FIRST);
    log.says("certificate").await;
    assert!(agent.checks().await.is_empty());
}
