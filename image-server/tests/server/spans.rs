use crate::{
    site::{Site, pattern},
    traced::{Trace, metrics, named},
};

#[tokio::test]
async fn a_download_shows_in_the_trace_that_prepared_it() {
    let site = Site::new().await;
    let (first, second) = (site.replica("").await, site.replica("").await);
    let (trace, artefact) = Trace::of(first.image(site.publish("a", &pattern(0, 1000)))).await;
    let artefact = artefact.unwrap();
    site.store(&artefact).await;
    let later_part = site.client.get(&artefact.url).header("range", "bytes=10-19");
    later_part.send().await.unwrap().bytes().await.unwrap();
    site.download(&second.url(&artefact)).await;

    let spans = trace.up_to("download").await;
    let (prepare, download) = (named(&spans, "prepare image"), named(&spans, "download"));
    assert_eq!(download["parentId"], prepare["id"]);
    assert_eq!(download["tags"]["bytes_sent"], "1000");
    assert!(download["tags"]["error"].is_null());
    let fills = spans.iter().filter(|span| span["name"] == "fill cache");
    let parents: Vec<_> = fills.map(|span| &span["parentId"]).collect();
    assert_eq!(parents, [&prepare["id"], &download["id"]]);

    let text = format!("{spans:?}{}", metrics().await);
    assert!(text.contains(r#"ferric_image_sent_bytes_total{kind="image"}"#));
    assert!(!text.contains("hunter2") && !text.contains(&artefact.key), "{text}");
}

#[tokio::test]
async fn of_an_isos_ranges_only_the_volume_descriptor_shows() {
    let site = Site::new().await;
    let (trace, artefact) = Trace::of(site.replica("").await.iso(site.boot_request())).await;
    let artefact = artefact.unwrap();
    site.store(&artefact).await;
    for range in ["bytes=0-511", "bytes=65536-", "bytes=32768-34815"] {
        let reply = site.client.get(&artefact.url).header("range", range).send().await;
        reply.unwrap().bytes().await.unwrap();
    }
    let spans = trace.up_to("download").await;
    assert_eq!(named(&spans, "download")["tags"]["offset"], "32768");
    assert!(!format!("{spans:?}").contains("hunter2"));
}

#[tokio::test]
async fn a_missing_source_fails_its_span() {
    let site = Site::new().await;
    let request = site.publish("a", b"image");
    std::fs::remove_file(site.path("a")).unwrap();
    let (trace, outcome) = Trace::of(site.replica("").await.image(request)).await;
    assert!(outcome.is_err());
    let spans = trace.up_to("test").await;
    assert!(named(&spans, "fill cache")["tags"]["error"].as_str().unwrap().contains("404"));
    assert!(!format!("{spans:?}").contains("hunter2"));
    assert!(metrics().await.contains(r#"cache_requests_total{result="source_failed"}"#));
}
