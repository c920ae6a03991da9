use crate::{
    scratch::{Scratch, enrol, new_node},
    traced::{Trace, metrics, named},
};

on_both!(statements_are_traced_without_their_values);

async fn statements_are_traced_without_their_values(scratch: Scratch) {
    let store = scratch.open().await.unwrap();
    let (trace, ()) = Trace::of(async {
        let node = enrol(&store, "hunter2").await;
        store.node(&node.uuid.into()).await.unwrap();
        store.create_node(new_node("hunter2"), "req-2".into()).await.unwrap_err();
    })
    .await;
    let spans = trace.up_to("test").await;

    let insert = named(&spans, "INSERT nodes");
    assert_eq!(insert["kind"], "CLIENT");
    assert_eq!(insert["parentId"], named(&spans, "transaction")["id"]);
    assert_eq!(named(&spans, "COMMIT")["parentId"], insert["parentId"]);
    let text = insert["tags"]["db.query.text"].as_str().unwrap();
    assert!(text.starts_with("INSERT INTO `nodes`") && text.ends_with(')'), "{text}");
    assert!(scratch.url.starts_with(insert["tags"]["db.system.name"].as_str().unwrap()));

    let root = &named(&spans, "test")["id"];
    assert!(spans.iter().any(|span| span["name"] == "SELECT nodes" && span["parentId"] == *root));
    assert!(spans.iter().any(|span| span["tags"]["error"] == "UniqueViolation"), "{spans:#?}");
    // MySQL's own message for the duplicate quotes the name.
    assert!(!format!("{spans:?}").contains("hunter2"));

    let page = metrics().await;
    assert!(page.contains(r#"ferric_database_calls_total{kind="write",result="refused"}"#));
}
