//! The mesh key guards every RPC port, and the data keyring can be replaced under load.

use std::{fs, path::Path, process::Command};

use ferric_simulator::Faults;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    fleet, harness, load,
    mesh::{Mesh, Replica, Setup},
};

/// What curl gets for a harmless call: the HTTP status, which is 000 for none, and the body.
fn call(mesh: &Mesh, replica: &Replica, scheme: &str, options: &[String]) -> (String, Vec<u8>) {
    let (path, kind, request): (_, _, &[u8]) = match replica.service {
        "conductor" => ("", "json", br#"{"jsonrpc": "2.0", "id": 1, "method": "none"}"#),
        _ => ("grpc.health.v1.Health/Check", "grpc", &[0; 5]),
    };
    fs::write(mesh.path("request"), request).unwrap();
    let address = format!("mesh.ferric.internal:{}", replica.rpc);
    let output = Command::new("curl")
        .args([
            "-q",
            "--silent",
            "--noproxy",
            "*",
            "--max-time",
            "30",
            "--write-out",
            "%{stderr}%{http_code}",
        ])
        .args(["--resolve", &format!("{address}:127.0.0.1"), "--cacert", "keys/mesh-ca.pem"])
        .args([
            "--header",
            &format!("content-type: application/{kind}"),
            "--data-binary",
            "@request",
        ])
        .args(options)
        .arg(format!("{scheme}://{address}/{path}"))
        .current_dir(mesh.path(""))
        .output()
        .unwrap();
    (String::from_utf8(output.stderr).unwrap(), output.stdout)
}

fn presenting(keys: &Path) -> Vec<String> {
    let option = |kind| [format!("--{kind}"), format!("{}/mesh-{kind}.pem", keys.display())];
    [option("cert"), option("key")].concat()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs mariadbd, consul, jaeger-all-in-one, haproxy and curl"]
async fn every_rpc_port_refuses_a_caller_without_the_mesh_key() {
    let mesh = Mesh::start(Setup::default()).await;
    // The same name, from another authority.
    let mut other = harness::command(&mesh.path(""));
    other.args(["keys", "init"]).env("OS_SECRETS__KEY_DIR", mesh.path("other-keys"));
    assert!(other.output().unwrap().status.success());
    assert!(mesh.path("other-keys/mesh-key.pem").exists());

    for replica in mesh.replicas().filter(|replica| replica.service != "api-gateway") {
        for (caller, scheme, options) in [
            ("no certificate", "https", Vec::new()),
            ("another authority's certificate", "https", presenting(&mesh.path("other-keys"))),
            ("plain HTTP/1.1", "http", vec!["--http1.1".into()]),
            ("plain HTTP/2", "http", vec!["--http2-prior-knowledge".into()]),
        ] {
            let reply = call(&mesh, replica, scheme, &options);
            assert_eq!(reply, ("000".into(), Vec::new()), "{} answered {caller}", replica.name);
        }
        let (status, body) = call(&mesh, replica, "https", &presenting(&mesh.path("keys")));
        assert_eq!(status, "200", "{}", replica.name);
        if replica.service == "conductor" {
            assert_eq!(serde_json::from_slice::<Value>(&body).unwrap()["error"]["code"], -32601);
        } else {
            assert_eq!(body, [0, 0, 0, 0, 2, 8, 1], "{} is not SERVING", replica.name);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs mariadbd, consul, jaeger-all-in-one, haproxy and python-ironicclient"]
async fn rotating_the_key_under_load_loses_no_secret() {
    let mut mesh = Mesh::start(Setup::default()).await;
    let rack = fleet::manageable(&mesh.api, 24).await;
    let (cycling, deploying) = (&rack.servers()[..6], &rack.servers()[6..10]);

    // Their plan, config drive, token and boot manifest are sealed before, and needed after.
    let drive = "H4sIAAAAAAAAA8tIzcnJBwCGphA2BQAAAA==";
    fleet::each(deploying, async |server| {
        drop(mesh.api.provision(server.name(), "provide", "available").await)
    })
    .await;
    fleet::deploy(&mesh.api, deploying, json!({"target": "active", "configdrive": drive})).await;
    fleet::are_writing(deploying).await;

    load::during(&mut mesh, &rack, cycling, async |mesh| {
        for key in [2, 3] {
            let said = mesh.ferric(&["keys", "rotate"]).await;
            assert!(said.contains(&format!("Key {key} is active")), "{said}");
            // Values that the services themselves have sealed must be under the new key too.
            let sealed = "SELECT table_name, column_name FROM information_schema.columns \
                WHERE table_schema = DATABASE() AND column_name LIKE '%sealed'";
            let mut keys = Vec::new();
            for (table, column) in mesh.sql::<(String, String)>(sealed).await {
                let numbers = format!(
                    "SELECT ASCII(MID({column}, 5)) FROM {table} WHERE {column} IS NOT NULL"
                );
                keys.extend(mesh.sql::<u8>(&numbers).await);
            }
            assert!(keys.len() > 24 && keys.iter().all(|number| *number == key), "{keys:?}");
        }
    })
    .await;

    // Only the newest key is left, in the file and in memory.
    let file = mesh.path("keys/data-keyring.json");
    let mut keyring: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    keyring["keys"] = json!({"3": keyring["keys"]["3"]});
    fs::write(file, keyring.to_string()).unwrap();
    let holders = mesh.conductors.iter_mut().chain(&mut mesh.image_servers);
    futures_util::future::join_all(holders.map(Replica::restart)).await;
    mesh.all_registered().await;

    for server in deploying {
        let iso = server.report().inserted_cd.unwrap();
        harness::eventually("the ISO", async || {
            (crate::mesh::fetch(&iso).await.0 == 200).then_some(())
        })
        .await;
    }
    fleet::finish(&mesh.api, deploying).await;
    fleet::deploy(&mesh.api, &deploying[..1], "rebuild").await;
    fleet::set_faults(deploying, &Faults::default());
    fleet::reach(&mesh.api, deploying, "active").await;
    assert!(deploying.iter().all(|server| server.report().config_drive.as_deref() == Some(drive)));
    // Each of these logs in to a BMC.
    fleet::each(rack.servers(), async |server| {
        mesh.api
            .ok(Method::GET, &format!("nodes/{}/management/boot_device", server.name()), None)
            .await;
    })
    .await;
    mesh.assert_nothing_failed().await;
}
