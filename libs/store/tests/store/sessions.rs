use ferric_model::{Node, Secret};
use ferric_store::{AgentContact, Artefact, Inventory, Purpose, Store, Write};
use futures_util::future::join_all;
use serde_json::json;

use crate::scratch::{Scratch, enrol, lease, object};

on_both!(
    a_token_is_handed_out_once,
    power_off_keeps_only_a_built_in_token,
    a_heartbeat_of_an_ended_ramdisk_is_dropped,
    the_first_report_of_a_session_is_kept,
    an_artefact_is_found_by_its_key_until_replaced,
);

async fn write(store: &Store, node: &Node, write: Write) {
    let mut open = store.open_node(node.uuid).await.unwrap();
    open.queue(write);
    store.save(&mut open, &lease(store, "host").await, false).await.unwrap();
}

fn agent() -> AgentContact {
    AgentContact {
        callback_url: "https://192.0.2.10:9999".into(),
        certificate: Some("PEM".into()),
        version: None,
    }
}

async fn a_token_is_handed_out_once(scratch: Scratch) {
    let store = scratch.open().await.unwrap();
    let node = enrol(&store, "a").await;
    let replies = join_all((0..8).map(|_| store.issue_token(node.id))).await;
    let tokens: Vec<_> = replies.into_iter().filter_map(Result::unwrap).collect();
    assert_eq!(tokens, [store.boot_session(node.id).await.unwrap().unwrap().token.unwrap()]);
}

async fn power_off_keeps_only_a_built_in_token(scratch: Scratch) {
    let store = scratch.open().await.unwrap();
    let node = enrol(&store, "a").await;
    for built_in in [None, Some(Secret::from("in the ISO"))] {
        write(&store, &node, Write::BeginSession(built_in.clone())).await;
        assert_eq!(store.issue_token(node.id).await.unwrap().is_none(), built_in.is_some());
        let session = store.boot_session(node.id).await.unwrap().unwrap();
        assert!(store.record_heartbeat(&session, agent()).await.unwrap());
        assert_eq!(store.boot_session(node.id).await.unwrap().unwrap().agent, Some(agent()));

        write(&store, &node, Write::ForgetAgent).await;
        let session = store.boot_session(node.id).await.unwrap().unwrap();
        assert_eq!((session.token, session.agent), (built_in, None));
    }
}

async fn a_heartbeat_of_an_ended_ramdisk_is_dropped(scratch: Scratch) {
    let store = scratch.open().await.unwrap();
    let node = enrol(&store, "a").await;
    for ending in [Write::ForgetAgent, Write::BeginSession(None), Write::EndSession] {
        write(&store, &node, Write::BeginSession(Some("token".into()))).await;
        let session = store.boot_session(node.id).await.unwrap().unwrap();
        write(&store, &node, ending).await;
        assert!(!store.record_heartbeat(&session, agent()).await.unwrap());
    }
}

async fn the_first_report_of_a_session_is_kept(scratch: Scratch) {
    let store = scratch.open().await.unwrap();
    let node = enrol(&store, "a").await;
    let report =
        |boot: u8| Inventory { inventory: object(json!({"boot": boot})), ..Default::default() };
    assert!(!store.record_report(node.id, &report(0)).await.unwrap());
    write(&store, &node, Write::BeginSession(None)).await;
    assert!(store.record_report(node.id, &report(1)).await.unwrap());
    assert!(!store.record_report(node.id, &report(2)).await.unwrap());
    assert!(store.boot_session(node.id).await.unwrap().unwrap().reported);
    assert_eq!(store.report(node.id).await.unwrap(), Some(report(1)));
}

async fn an_artefact_is_found_by_its_key_until_replaced(scratch: Scratch) {
    let store = scratch.open().await.unwrap();
    let node = enrol(&store, "a").await;
    for name in ["first", "second"] {
        let manifest = Secret::new(name.as_bytes().to_vec());
        let digests = vec![name.to_owned(), "shared".to_owned()];
        let artefact = Artefact { purpose: Purpose::BootIso, key: name.into(), manifest, digests };
        write(&store, &node, Write::PutArtefact(artefact)).await;
    }
    assert_eq!(store.artefact(&"first".into()).await.unwrap(), None);
    assert_eq!(store.artefact(&"second".into()).await.unwrap().unwrap().expose(), b"second");
    assert_eq!(store.artefact_digests().await.unwrap(), ["second".into(), "shared".into()].into());

    write(&store, &node, Write::RemoveArtefact(Purpose::BootIso)).await;
    assert!(store.artefact_digests().await.unwrap().is_empty());
}
