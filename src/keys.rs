//! `ferric keys`.

use anyhow::{Context, Result};
use ferric_mesh::{config::Config, keys::create_mesh_key};
use ferric_store::Store;

use crate::say;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make the mesh key and the data keyring, unless they exist
    Init,
    /// Encrypt the database's secrets with a new key, while services run
    Rotate,
}

pub async fn run(command: Command, config: &Config) -> Result<()> {
    let options = &config.secrets;
    match command {
        Command::Init => {
            let verb = |made| if made { "Made" } else { "Kept" };
            let mesh = verb(create_mesh_key(options)?);
            let data = verb(ferric_store::create_keyring(&options.key_dir)?);
            say(&format!(
                "{mesh} the mesh key. Every service needs {}, {} and {}.\n\
                 {data} the data keyring in {}. Conductors and image servers need it. Back it up.",
                options.mesh_ca_file.display(),
                options.mesh_cert_file.display(),
                options.mesh_key_file.display(),
                options.key_dir.display(),
            ))
        }
        Command::Rotate => {
            let store = Store::open(&config.database.connection, 1).await?;
            let database = ferric_store::describe(&config.database.connection)?;
            let rotated = store
                .rotate_key(&options.key_dir)
                .await
                .with_context(|| format!("The key of {database} was not rotated"))?;
            say(&format!(
                "Key {} is active in {database}, and {} values were encrypted anew. Back the keyring up again.",
                rotated.key, rotated.values
            ))
        }
    }
}
