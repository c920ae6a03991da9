//! Oracle's MySQL, and a Galera cluster that takes writes on all of its three nodes.

use std::time::Duration;

use ferric_model::{ErrorClass, Secret};
use ferric_store::{Happening, Lease, Store, Write};
use futures_util::future::join_all;
use mysql_async::prelude::Queryable;
use uuid::Uuid;

use crate::{
    databases::{self, Server},
    scratch::{Scratch, enrol, lease},
    servers::ssl_ca_encrypts_and_verifies,
};

/// Runs this program's tests that take their server from `FERRIC_TEST_MYSQL`.
fn the_suite_passes(server: &Server) {
    let mut suite = std::process::Command::new(std::env::current_exe().unwrap());
    suite.args(["--ignored", "::mysql"]).env("FERRIC_TEST_MYSQL", &server.url);
    let output = suite.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && !report.contains(" 0 passed"), "{report}");
}

/// Reads and then writes, as a conductor does.
async fn add_event(store: &Store, node: Uuid, lease: &Lease) -> ferric_model::Result<()> {
    let mut open = store.open_node(node).await?;
    open.queue(Write::Event(Happening::Updated));
    store.save(&mut open, lease, false).await
}

/// A cluster, and a store on each of its nodes.
async fn cluster() -> (Server, Scratch, Vec<Store>) {
    let server = Server::start("galera").await;
    let scratch = Scratch::on(&server.url).await;
    scratch.open().await.unwrap();
    let mut stores = Vec::new();
    for node in 1..=3 {
        let url = Secret::new(server.on_node(node, &scratch.url));
        let store = Store::open(&url, 4).await.unwrap();
        stores.push(store.with_keyring(&scratch.key_dir()).await.unwrap());
    }
    (server, scratch, stores)
}

#[tokio::test]
#[ignore = "needs Oracle's mysqld"]
async fn the_suite_passes_on_oracles_server() {
    let server = Server::start("mysql").await;
    the_suite_passes(&server);
    ssl_ca_encrypts_and_verifies(&server).await;
}

#[tokio::test]
#[ignore = "needs mariadbd, galera-4 and haproxy"]
async fn the_suite_passes_on_galera_and_no_write_is_lost_with_a_node() {
    let server = Server::start("galera").await;
    the_suite_passes(&server);

    let store = Scratch::on(&server.url).await.open().await.unwrap();
    let lease = lease(&store, "host").await;
    let writers = (0..4).map(async |writer| {
        let (node, mut acknowledged, mut in_doubt) =
            (enrol(&store, &format!("n{writer}")).await, 0, 0);
        while acknowledged < 200 {
            match add_event(&store, node.uuid, &lease).await {
                Ok(()) => acknowledged += 1,
                Err(error) if error.class == ErrorClass::Unavailable => in_doubt += 1,
                Err(error) => panic!("{error}"),
            }
            assert!(in_doubt < 20, "the store did not recover");
            if (writer, acknowledged, in_doubt) == (0, 50, 0) {
                server.signal_node(1, "KILL");
                in_doubt += 1;
            }
        }
        let events = store.events(node.uuid).await.unwrap();
        let stored = events.iter().filter(|event| event.happening == Happening::Updated).count();
        assert!((acknowledged..=acknowledged + in_doubt).contains(&stored), "{stored}");
    });
    join_all(writers).await;

    let size = "SHOW STATUS LIKE 'wsrep_cluster_size'";
    let size = databases::connect(&server.url).await.query_first(size).await.unwrap();
    assert_eq!(size, Some(("wsrep_cluster_size".to_owned(), 2)));
    the_suite_passes(&server);
}

#[tokio::test]
#[ignore = "needs mariadbd, galera-4 and haproxy"]
async fn a_galera_node_that_lags_or_is_cut_off_gives_no_stale_answer() {
    let (server, scratch, stores) = cluster().await;
    let mut second = databases::connect(&server.on_node(2, &scratch.url)).await;

    // The lock holds up the writes that the node receives, but not its reads.
    second.query_drop("FLUSH TABLES WITH READ LOCK").await.unwrap();
    let node = enrol(&stores[0], "a").await;
    let catching_up = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        second.query_drop("UNLOCK TABLES").await.unwrap();
    };
    let (read, ()) = tokio::join!(stores[1].open_node(node.uuid), catching_up);
    assert_eq!(read.unwrap().node.uuid, node.uuid);

    let isolate = |on| format!("SET GLOBAL wsrep_provider_options = 'gmcast.isolate={on}'");
    second.query_drop(isolate(1)).await.unwrap();
    let node = enrol(&stores[0], "b").await;
    let error = stores[1].open_node(node.uuid).await.err().unwrap();
    assert_eq!(error.class, ErrorClass::Unavailable);

    // The balancer still offers the node, whose port is open.
    let balanced = scratch.open().await.unwrap();
    for read in join_all((0..12).map(|_| balanced.open_node(node.uuid))).await {
        assert_eq!(read.unwrap().node.uuid, node.uuid);
    }
}

#[tokio::test]
#[ignore = "needs mariadbd, galera-4 and haproxy"]
async fn writes_that_conflict_across_galera_nodes_are_repeated() {
    let (server, scratch, stores) = cluster().await;
    let (node, lease) = (enrol(&stores[0], "a").await, lease(&stores[0], "host").await);
    let racers = stores.iter().chain(&stores).map(async |store| {
        let mut won = 0;
        for _ in 0..150 {
            match add_event(store, node.uuid, &lease).await {
                Ok(()) => won += 1,
                Err(error) => assert_eq!(error.class, ErrorClass::Stale, "{error}"),
            }
        }
        won
    });
    let won: i64 = join_all(racers).await.into_iter().sum();
    for store in &stores {
        assert_eq!(store.open_node(node.uuid).await.unwrap().node.version, node.version + won);
    }

    let mut conflicts = 0;
    for node in 1..=3 {
        let counts = "SHOW STATUS WHERE variable_name IN \
            ('wsrep_local_cert_failures', 'wsrep_local_bf_aborts')";
        let mut admin = databases::connect(&server.on_node(node, &scratch.url)).await;
        let counts: Vec<(String, u64)> = admin.query(counts).await.unwrap();
        conflicts += counts.iter().map(|(_, count)| count).sum::<u64>();
    }
    assert!(conflicts > 0, "the race caused no conflict, so it shows nothing");
}
