//! The file format, which is oslo.config's.

use std::{path::Path, time::Duration};

use ferric_mesh::{
    config::{AuthStrategy, Config},
    http::Trust,
};
use ferric_model::InterfaceKind;
use proptest::{prelude::*, test_runner::TestRunner};

fn load(text: &str) -> Config {
    Config::from_text(text).unwrap_or_else(|mistakes| panic!("{mistakes}"))
}

#[test]
fn defaults_are_safe() {
    let config = Config::default();
    assert_eq!(config.default.auth_strategy, AuthStrategy::HttpBasic);
    assert!(config.api.host_ip.is_loopback() && config.image_server.host_ip.is_loopback());
    assert_eq!(config.default.webserver_verify_ca, Trust::System);
    assert!(config.agent.require_tls && config.conductor.automated_clean);
}

#[test]
fn text_values() {
    for (line, value) in [
        ("extra_kernel_params = a=b c:d", "a=b c:d"),
        ("extra_kernel_params:a=b", "a=b"),
        ("extra_kernel_params\t=\t' a '  ", " a "),
        ("extra_kernel_params = \"a\" \"b\"", "a\" \"b"),
        ("extra_kernel_params = \"a'", "\"a'"),
        ("extra_kernel_params = '", ""),
        ("extra_kernel_params = a # b", "a # b"),
        ("extra_kernel_params = a\n; c\n# c\nextra_kernel_params = b", "b"),
        ("extra_kernel_params = $host/${host}x/${api.port}/$api.port", "h/hx/6385/6385"),
        ("extra_kernel_params = $add_ports<$default_resource_class>", "pxe<>"),
        ("extra_kernel_params = $$host \\$host $1 ${host ${} $", "$host $host $1 ${host ${} $"),
        ("extra_kernel_params = $tempdir", "/t/$h"),
    ] {
        let text = format!("[DEFAULT]\nhost = h\ntempdir = /t/$$h\n[Inspector]\n{line}");
        assert_eq!(load(&text).inspector.extra_kernel_params, value, "{line}");
    }
}

#[test]
fn lists_and_maps() {
    let config = load(
        "[DEFAULT]\nenabled_boot_interfaces = fake , pxe,\n\tipxe,\ndefault_raid_interface = agent\n\
         [inspector]\nhooks = $default_hooks,memory\ndefault_hooks = ports\n\
         [conductor]\nfile_url_allowed_paths =\nbootloader_by_arch = x86_64 : http://h:1/a,\n aarch64:b\n\
         clean_step_priority_override = deploy.a:1,deploy.b:2\n\
         clean_step_priority_override = deploy.a:0",
    );
    assert_eq!(
        config.default.enabled_interfaces(InterfaceKind::Boot).unwrap(),
        ["fake", "pxe", "ipxe"]
    );
    assert_eq!(config.default.enabled_interfaces(InterfaceKind::Raid), None);
    assert_eq!(config.default.default_interface(InterfaceKind::Raid), Some("agent"));
    assert_eq!(config.inspector.hooks, ["ports", "memory"]);
    assert!(config.conductor.file_url_allowed_paths.is_empty());
    assert_eq!(config.conductor.bootloader_by_arch["x86_64"], "http://h:1/a");
    assert_eq!(config.conductor.bootloader_by_arch["aarch64"], "b");
    assert_eq!(
        config.conductor.clean_step_priority_override,
        [("deploy.a".to_owned(), 0), ("deploy.b".to_owned(), 2)]
    );
}

#[test]
fn each_interface_reads_its_own_options() {
    for &kind in InterfaceKind::ALL {
        let config = load(&format!(
            "[DEFAULT]\nenabled_{kind}_interfaces = a\ndefault_{kind}_interface = b\n\
             [fake]\n{kind}_delay = 1,2"
        ));
        assert_eq!(config.default.enabled_interfaces(kind).unwrap(), ["a"]);
        assert_eq!(config.default.default_interface(kind), Some("b"));
        let has_delay = !matches!(kind, InterfaceKind::Console | InterfaceKind::Network);
        assert_eq!(config.fake.delay(kind).1.as_secs(), if has_delay { 2 } else { 0 });
    }
}

#[test]
fn booleans_times_and_trust() {
    let config = load(
        "[DEFAULT]\ndebug = YES\nwebserver_verify_ca = False\n[agent]\nrequire_tls = 0\n\
         verify_ca = /etc/ca.pem\n[conductor]\nclean_callback_timeout = 0\n\
         inspect_wait_timeout = 0.25\n[fake]\npower_delay = 3\n[deploy]\nerase_devices_priority = 0",
    );
    assert!(config.default.debug && !config.agent.require_tls);
    assert_eq!(config.default.webserver_verify_ca, Trust::Insecure);
    assert_eq!(config.agent.verify_ca, Trust::CaFile("/etc/ca.pem".into()));
    assert_eq!(config.conductor.clean_callback_timeout, None);
    assert_eq!(config.conductor.inspect_wait_timeout, Some(Duration::from_millis(250)));
    assert_eq!(config.fake.power_delay, (Duration::from_secs(3), Duration::from_secs(3)));
    assert_eq!(config.deploy.erase_devices_priority, Some(0));
    assert_eq!(config.deploy.erase_devices_metadata_priority, None);
}

#[test]
fn defaults_follow_the_options_that_they_name() {
    let config = load("[DEFAULT]\nstate_path = /srv/f\nmy_ip = 2001:db8::1");
    assert_eq!(config.database.connection.expose(), "sqlite:////srv/f/ferric.sqlite");
    assert_eq!(config.secrets.key_dir, Path::new("/srv/f/keys"));
    assert_eq!(config.image_server.host_ip.to_string(), "2001:db8::1");
}

/// oslo.config refuses the byte order mark.
#[test]
fn files_from_other_editors_read_the_same() {
    let clean = "[api]\nport = 1\n\n# c\n[inspector]\nhooks = a,\n  b\n";
    for saved in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        clean.replace('\n', " \t\n"),
    ] {
        assert_eq!(load(&saved), load(clean), "{saved:?}");
    }
}

#[test]
fn any_text_loads_or_is_refused() {
    let pieces = "[DEFAULT]\n|[conductor]\n|[|]|\n|\r| |=|:|,|'|$|${|}|\\|.|é|1e99|-1|nan|host|my_ip\
                  |heartbeat_interval=|bootloader_by_arch=|state_path=|#";
    let pieces = prop::sample::select(pieces.split('|').collect::<Vec<_>>());
    TestRunner::deterministic()
        .run(&prop::collection::vec(pieces, 0..16), |pieces| {
            let refusal = Config::from_text(&format!("[DEFAULT]\n{}", pieces.concat())).err();
            prop_assert!(refusal.is_none_or(|mistakes| !mistakes.0.is_empty()));
            Ok(())
        })
        .unwrap();
}

#[test]
fn any_quoted_and_escaped_password_survives() {
    let characters = prop::sample::select("ab$${}'\" #;=:é".chars().collect::<Vec<_>>());
    TestRunner::deterministic()
        .run(&prop::collection::vec(characters, 1..12), |characters| {
            let password = String::from_iter(characters);
            let text = format!("[database]\nconnection = '{}'", password.replace('$', "$$"));
            prop_assert_eq!(load(&text).database.connection.into_exposed(), password);
            Ok(())
        })
        .unwrap();
}
