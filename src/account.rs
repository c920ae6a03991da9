//! The first account of an installation whose operator has set up none.

use std::{
    fs::DirBuilder,
    io::Write,
    net::SocketAddr,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use ferric_mesh::config::{AuthStrategy, Config};
use ferric_model::Secret;

pub const USER: &str = "admin";
pub const CLOUD: &str = "ferric";

/// The password is 256 random bits, so a slow hash would add nothing.
const HASH_COST: u32 = 5;

#[derive(Clone)]
pub struct Account {
    pub password: Secret,
    pub clouds_file: PathBuf,
}

pub fn create_if_missing(config: &Config) -> Result<Option<Account>> {
    let (general, users_file) = (&config.default, &config.default.http_basic_auth_user_file);
    let ours = general.auth_strategy == AuthStrategy::HttpBasic
        && !config.is_set("DEFAULT", "http_basic_auth_user_file");
    if !ours || users_file.exists() {
        return Ok(None);
    }
    let account =
        Account { password: Secret::random(), clouds_file: general.state_path.join("clouds.yaml") };
    let password = account.password.expose();
    let host = if config.api.host_ip.is_unspecified() { general.my_ip } else { config.api.host_ip };
    let endpoint = SocketAddr::new(host, config.api.port);
    let clouds = format!(
        "clouds:\n  {CLOUD}:\n    auth_type: http_basic\n    auth:\n      username: {USER}\n      \
         password: \"{password}\"\n      endpoint: \"http://{endpoint}\"\n    baremetal_endpoint_override: \"http://{endpoint}\"\n"
    );
    // The password goes first: a start that is cut off here makes both files anew.
    write_private(&account.clouds_file, &clouds)?;
    write_private(users_file, &format!("{USER}:{}\n", bcrypt::hash(password, HASH_COST)?))?;
    tracing::info!("made the account {USER}; its password is in {}", account.clouds_file.display());
    Ok(Some(account))
}

fn write_private(path: &Path, text: &str) -> Result<()> {
    let attempt = || -> std::io::Result<()> {
        let folder = path.parent().unwrap_or(path);
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    attempt().with_context(|| format!("Cannot write {}", path.display()))
}
