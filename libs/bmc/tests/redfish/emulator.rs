//! The client against sushy-emulator, a Redfish service that we did not write.

use std::{process::Stdio, time::Duration};

use axum::Router;
use ferric_bmc::redfish::{Endpoint, Persistence, Pool, Reset, Retry};
use ferric_model::{BootDevice, BootMode, PowerState};
use tokio::{net::TcpListener, process::Command, time::timeout};

use crate::mock::{PASSWORD, endpoint, fails_with};

#[tokio::test]
#[ignore = "needs sushy-emulator on PATH"]
async fn drives_sushy_emulator() {
    let folder = tempfile::tempdir().unwrap();
    let (users, config) = (folder.path().join("users"), folder.path().join("config"));
    std::fs::write(&users, format!("root:{}\n", bcrypt::hash(PASSWORD, 4).unwrap())).unwrap();
    let settings = format!(
        "SUSHY_EMULATOR_AUTH_FILE = {users:?}\nSUSHY_EMULATOR_STATE_DIR = {:?}\n",
        folder.path()
    );
    std::fs::write(&config, settings).unwrap();
    let address = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap();
    let _emulator = Command::new("sushy-emulator")
        .args(["--fake", "-i", "127.0.0.1", "-p", &address.port().to_string(), "--config"])
        .arg(&config)
        .env("TMPDIR", folder.path())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let files = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let iso = format!("http://{}/boot.iso", files.local_addr().unwrap());
    let router = Router::new().route("/boot.iso", axum::routing::get(async || "An ISO"));
    tokio::spawn(ferric_mesh::http::serve(files, router, Default::default()));

    let endpoint = Endpoint { system_id: None, ..endpoint(&format!("http://{address}")) };
    let starting = Pool::new(Retry { attempts: 300, interval: Duration::from_millis(200) });
    let status = starting.system(&endpoint).unwrap().status().await.unwrap();
    assert_eq!(status.power, Some(PowerState::Off));

    let pool = crate::mock::pool();
    let system = pool.system(&endpoint).unwrap();
    let persistence = system.set_boot_device(BootDevice::Cdrom, true).await.unwrap();
    system.set_boot_mode(BootMode::Bios).await.unwrap();
    let status = system.status().await.unwrap();
    assert_eq!(persistence, Persistence::AsAsked);
    assert_eq!(
        (status.boot_device, status.boot_mode),
        (Some(BootDevice::Cdrom), Some(BootMode::Bios))
    );

    let client = ferric_mesh::http::client(endpoint.trust.clone()).unwrap().build().unwrap();
    let uuid = "27946b59-9e44-4fa7-8e91-f3527a1ef094";
    let is_inserted = async || {
        let url = format!("http://{address}/redfish/v1/Systems/{uuid}/VirtualMedia/Cd");
        let reply = client.get(url).basic_auth("root", Some(PASSWORD)).send().await.unwrap();
        reply.json::<serde_json::Value>().await.unwrap()["Inserted"].as_bool().unwrap()
    };
    for _ in 0..2 {
        system.insert_cd(&iso.as_str().into()).await.unwrap();
        assert!(is_inserted().await);
    }
    for _ in 0..2 {
        system.eject_cd().await.unwrap();
        assert!(!is_inserted().await);
    }
    let absent = iso.replace("boot", "Zk3vQ8pL0aXw");
    assert!(
        !fails_with(system.insert_cd(&absent.as_str().into()).await, &["ISO"]).contains("Zk3v")
    );

    for (reset, goal) in [(Reset::On, PowerState::On), (Reset::ForceOff, PowerState::Off)] {
        system.reset(reset).await.unwrap();
        let settled = async {
            while system.status().await.unwrap().power != Some(goal) {
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        };
        timeout(Duration::from_secs(60), settled).await.unwrap();
    }

    let status = async |endpoint| pool.system(&endpoint).unwrap().status().await;
    let by_name = Some("/redfish/v1/Systems/fake".into());
    status(Endpoint { system_id: by_name, ..endpoint.clone() }).await.unwrap();
    let unknown = Endpoint { system_id: Some("/redfish/v1/Systems/1".into()), ..endpoint.clone() };
    fails_with(status(unknown).await, &["redfish_system_id", uuid]);
    let wrong = Endpoint { password: Some("wrong".into()), ..endpoint };
    fails_with(status(wrong).await, &["redfish_password"]);
}
