use std::{env, fs};

use ferric_mesh::config::{self, Config};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/configuration.md");

#[test]
fn the_manuals_tables_are_current() {
    let page = fs::read_to_string(PAGE).unwrap();
    let mut current = page.clone();
    for (name, table) in [
        ("differences", config::differences()),
        ("refusals", config::refusals()),
        ("reference", config::reference()),
    ] {
        let (open, close) = (format!("<!-- generated: {name} -->\n"), "<!-- end -->");
        let (before, rest) = current.split_once(&open).unwrap();
        current = format!("{before}{open}{table}{close}{}", rest.split_once(close).unwrap().1);
    }
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, &current).unwrap();
    } else {
        assert!(page == current, "run: UPDATE_DOCS=1 cargo test -p ferric-mesh manual");
    }
}

#[test]
fn the_sample_shows_the_real_defaults() {
    let sample = config::sample();
    assert_eq!(Config::from_text(&sample).unwrap(), Config::default());

    // Leaves out the help, the unset options and the defaults that depend on the machine.
    let shown = sample.lines().filter(|line| !line.starts_with("# ") && !line.ends_with('='));
    let lines: Vec<_> =
        shown.filter(|line| !line.contains('<')).map(|line| line.trim_start_matches('#')).collect();
    let config = Config::from_text(&lines.join("\n")).unwrap();
    assert!(config.is_set("api", "port"));
    let values =
        |config: Config| format!("{config:?}").split("written:").next().unwrap().to_owned();
    assert_eq!(values(config), values(Config::default()));
}
