use std::fs;

use ferric_proto::image_server::Artefact;
use futures_util::future::join_all;

use crate::site::Site;

#[tokio::test]
async fn a_cold_replica_refills_once_and_returns_the_same_bytes() {
    let site = Site::new().await;
    let artefact = site.replica("").await.iso(site.boot_request()).await.unwrap();
    site.store(&artefact).await;
    let warm = site.get(&artefact.url).await;
    let (tag, whole) = (warm.headers()["etag"].clone(), warm.bytes().await.unwrap());
    assert_eq!(site.origin_requests(), 3);

    let url = site.replica("[DEFAULT]\ngrub_config_path = elsewhere.cfg").await.url(&artefact);
    for copy in join_all((0..10).map(|_| site.download(&url))).await {
        assert!(copy == whole);
    }
    assert_eq!(site.get(&url).await.headers()["etag"], tag);
    assert_eq!(site.origin_requests(), 6);
}

#[tokio::test]
async fn a_changed_or_missing_origin_is_503_until_it_is_put_back() {
    let site = Site::new().await;
    let artefact = site.replica("").await.image(site.publish("a", b"abc")).await.unwrap();
    site.store(&artefact).await;
    let cold = site.replica("").await.url(&artefact);

    fs::remove_file(site.path("a")).unwrap();
    assert_eq!(site.get(&cold).await.status(), 503);
    site.publish("a", b"xyz");
    assert_eq!(site.get(&cold).await.status(), 503);
    assert_eq!(site.download(&artefact.url).await, b"abc");
    site.publish("a", b"abc");
    assert_eq!(site.download(&cold).await, b"abc");
}

/// Databases hold manifests like this one. Never change it; add a sample for each new format.
const FORMAT_1: &str = r#"{"version":1,"kind":"iso","extents":[{"zeros":2},{"base64":"Q0QwMDE="},{"file":{"source":"SOURCE","sha256":"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad","size":3}},{"zeros":1}]}"#;

#[tokio::test]
async fn reads_every_released_manifest_format_and_defers_on_a_later_one() {
    let site = Site::new().await;
    let manifest = FORMAT_1.replace("SOURCE", &site.publish("a", b"abc").source);
    let (key, url) = ("key".to_owned(), "/key.iso".to_owned());
    let artefact = Artefact { key, url, manifest: manifest.into(), digests: Vec::new() };
    let url = site.replica("").await.url(&artefact);

    site.store(&artefact).await;
    assert_eq!(site.download(&url).await, b"\0\0CD001abc\0");
    site.store(&Artefact { manifest: br#"{"version":1000}"#.into(), ..artefact }).await;
    assert_eq!(site.get(&url).await.status(), 503);
}
