use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use ferric_image::config_drive::{check, prepare};
use ferric_model::ErrorClass;
use serde_json::{Value, json};

use crate::{assert_refused, iso::assert_holds};

fn image(sent: &Value) -> Vec<u8> {
    check(sent).unwrap();
    let gzip = BASE64_STANDARD.decode(prepare(sent).unwrap().expose()).unwrap();
    let mut image = Vec::new();
    flate2::read::GzDecoder::new(&gzip[..]).read_to_end(&mut image).unwrap();
    image
}

#[test]
#[ignore = "needs xorriso and blkid"]
fn an_object_becomes_the_files_that_openstacksdk_writes() {
    let cases: [(Value, &[(&str, &str)]); 3] = [
        (
            json!({
                "meta_data": {"name": "né😀\n", "keys": [1, null]},
                "user_data": "#!/bin/sh\r\necho é\n",
                "network_data": {"links": []},
                "vendor_data": {"a": {}},
            }),
            &[
                ("meta_data.json", r#"{"name": "n\u00e9\ud83d\ude00\n", "keys": [1, null]}"#),
                ("user_data", "#!/bin/sh\r\necho é\n"),
                ("network_data.json", r#"{"links": []}"#),
                ("vendor_data2.json", r#"{"a": {}}"#),
            ],
        ),
        (
            json!({"user_data": {"ignition": {"version": "3.0.0"}}}),
            &[("meta_data.json", "{}"), ("user_data", r#"{"ignition": {"version": "3.0.0"}}"#)],
        ),
        (
            json!({"meta_data": {}, "user_data": "", "network_data": {}, "vendor_data": {}}),
            &[("meta_data.json", "{}")],
        ),
    ];
    for (sent, files) in cases {
        let expected = ["2012-08-10", "latest"].iter().flat_map(|version| {
            files
                .iter()
                .map(move |(name, text)| (format!("openstack/{version}/{name}"), (*text).into()))
        });
        assert_holds(&image(&sent), "config-2", &expected.collect());
    }
}

#[test]
fn large_user_data_arrives_whole() {
    let user_data: String = (0..30_000).map(|line| format!("line {line}\n")).collect();
    let image = image(&json!({"user_data": user_data}));
    assert_eq!(&image[16 * 2048..][..6], b"\x01CD001");
    assert_eq!(&image[16 * 2048 + 40..][..9], b"config-2 ");
    let copies = (0..image.len()).step_by(2048);
    assert_eq!(copies.filter(|at| image[*at..].starts_with(user_data.as_bytes())).count(), 2);
}

#[test]
fn urls_and_base64_pass_through() {
    for text in ["https://me:pw@host/Drive?a=%2f", "aGk=", "aGVs\r\nbG8h\n", &"QUJD".repeat(50_000)]
    {
        assert_eq!(prepare(&json!(text)).unwrap().expose(), text);
    }
}

#[test]
fn refuses_the_rest_with_the_cause_and_without_the_content() {
    for (sent, cause) in [
        (json!(null), "must be a JSON object, an http(s) URL or base64"),
        (json!(["hunter2"]), "must be a JSON object"),
        (json!(" \n"), "empty"),
        (json!("hunter2!"), "does not belong in base64"),
        (json!("hunter2"), "cut short"),
        (json!("{\"user_data\": \"hunter2\"}"), "send the object itself"),
        (json!("file:///srv/hunter2"), "http://"),
        (json!("http://me:hunter2@/"), "malformed"),
        (json!({"meta_data": "hunter2"}), "meta_data must be a JSON object"),
        (json!({"network_data": null}), "network_data must be a JSON object"),
        (json!({"user_data": 7}), "user_data must be"),
        (json!({"userdata": "hunter2"}), "\"userdata\" is not one of"),
        (json!({"user_data": "x".repeat(32 << 20)}), "64 MiB"),
    ] {
        assert_eq!(assert_refused(check(&sent), cause).class, ErrorClass::Invalid);
        assert_refused(prepare(&sent), cause);
    }
}
