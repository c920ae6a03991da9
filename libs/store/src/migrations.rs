//! Brings the schema up to date.

use std::time::Duration;

use diesel::{
    backend::Backend, connection::SimpleConnection, dsl::sql, migration::MigrationSource,
    prelude::*, sql_types::Bool,
};
use diesel_migrations::{EmbeddedMigrations, MigrationHarness, embed_migrations};
use ferric_model::{Error, ErrorClass, Result};

use crate::{connection::Db, database::Outcome};

const MYSQL: EmbeddedMigrations = embed_migrations!("migrations/mysql");
const SQLITE: EmbeddedMigrations = embed_migrations!("migrations/sqlite");

/// Altering a large table takes far longer than a query.
const DEADLINE: Duration = Duration::from_secs(3600);

pub fn upgrade(db: &mut Db) -> Outcome<()> {
    let ironic_marker = match db {
        Db::Mysql(_) => {
            "EXISTS (SELECT 1 FROM information_schema.tables \
             WHERE table_schema = DATABASE() AND table_name = 'alembic_version')"
        }
        Db::Sqlite(_) => "EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'alembic_version')",
    };
    if diesel::select(sql::<Bool>(ironic_marker)).get_result(db)? {
        let advice = "This database holds Ironic's tables, which Ferric leaves alone. \
            Set [database] connection to an empty database.";
        return Err(Error::invalid(advice).into());
    }
    match db {
        Db::Sqlite(db) => Ok(apply(db, SQLITE)?),
        Db::Mysql(db) => db.patiently(DEADLINE, |db| {
            // Replicas that start together take turns.
            db.batch_execute("DO GET_LOCK(MD5(DATABASE()), 3000)")?;
            let applied = apply(db, MYSQL);
            db.batch_execute("DO RELEASE_LOCK(MD5(DATABASE()))").ok();
            Ok(applied?)
        }),
    }
}

fn apply<B: Backend>(db: &mut impl MigrationHarness<B>, known: EmbeddedMigrations) -> Result<()> {
    let failed =
        |cause| ErrorClass::Unavailable.error(format!("The schema cannot be upgraded: {cause}"));
    let ours = MigrationSource::<B>::migrations(&known).map_err(failed)?;
    for version in db.applied_migrations().map_err(failed)? {
        if !ours.iter().any(|migration| migration.name().version() == version) {
            return Err(Error::invalid(format!(
                "The database has schema version {version}, from a newer release of Ferric. Run that release."
            )));
        }
    }
    db.run_pending_migrations(known).map(drop).map_err(failed)
}
