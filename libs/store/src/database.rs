//! Runs queries off the async threads, with bounded waits and retried deadlocks.

use std::{
    fs::{DirBuilder, File, TryLockError},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
    sync::Arc,
    time::Duration,
};

use diesel::{
    Connection,
    r2d2::{NopErrorHandler, Pool},
    result::{DatabaseErrorKind, Error as QueryError},
};
use ferric_model::{Error, ErrorClass, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{address::Address, connection::Db};

const QUEUE_DEADLINE: Duration = Duration::from_secs(30);
const CHECKOUT_DEADLINE: Duration = Duration::from_secs(5);
const DEADLOCK_ATTEMPTS: u32 = 8;

/// Why a piece of database work stopped. Either kind rolls its transaction back.
pub enum Failure {
    Query(QueryError),
    Refused(Error),
}

pub type Outcome<T> = Result<T, Failure>;

pub struct Database {
    address: Address,
    pool: Pool<Address>,
    /// One permit for each connection, so that callers queue as tasks and not as threads.
    connections: Arc<Semaphore>,
    sqlite: Option<Arc<Sqlite>>,
}

struct Sqlite {
    /// SQLite has one writer, and its own way of waiting is to sleep and try again.
    writer: Arc<Semaphore>,
    _process_lock: File,
}

impl Database {
    pub fn connect(address: Address, connections: u32) -> Result<Self> {
        let sqlite = match &address {
            Address::Sqlite(path) => Some(Arc::new(Sqlite {
                writer: Arc::new(Semaphore::new(1)),
                _process_lock: claim(path)?,
            })),
            Address::Mysql(_) => None,
        };
        Ok(Self::pooled(address, connections.max(1), sqlite))
    }

    pub fn dedicated(&self) -> Self {
        Self::pooled(self.address.clone(), 1, self.sqlite.clone())
    }

    fn pooled(address: Address, connections: u32, sqlite: Option<Arc<Sqlite>>) -> Self {
        let pool = Pool::builder()
            .max_size(connections)
            .min_idle(Some(0))
            .connection_timeout(CHECKOUT_DEADLINE)
            .error_handler(Box::new(NopErrorHandler))
            .build_unchecked(address.clone());
        Self { address, pool, connections: Arc::new(Semaphore::new(connections as usize)), sqlite }
    }

    pub fn is_exclusive(&self) -> bool {
        self.sqlite.is_some()
    }

    /// Runs `work` outside a transaction.
    pub async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Db) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        let turn = queue(&self.connections).await?;
        let pool = self.pool.clone();
        let job = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            let mut pooled = pool.get().map_err(unavailable)?;
            work(&mut pooled.db).map_err(Error::from)
        });
        job.await.map_err(Error::internal)?
    }

    /// Runs `work` in a transaction, again if it loses a deadlock. After an `Unavailable` error the
    /// commit may or may not have happened.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl Fn(&mut Db) -> Outcome<T> + Send + 'static,
    ) -> Result<T> {
        let turn = match &self.sqlite {
            Some(sqlite) => Some(queue(&sqlite.writer).await?),
            None => None,
        };
        self.read(move |db| {
            let _turn = turn;
            let mut attempt = 1;
            loop {
                match db.transaction(&work) {
                    Err(Failure::Query(QueryError::DatabaseError(
                        DatabaseErrorKind::SerializationFailure,
                        _,
                    ))) if attempt < DEADLOCK_ATTEMPTS => attempt += 1,
                    outcome => return outcome,
                }
                std::thread::sleep(Duration::from_millis(rand::random_range(0..1 << attempt)));
            }
        })
        .await
    }
}

async fn queue(semaphore: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit> {
    let turn = tokio::time::timeout(QUEUE_DEADLINE, semaphore.clone().acquire_owned()).await;
    turn.map_err(|_| unavailable("too many queries are waiting"))?.map_err(unavailable)
}

/// Creates the database file, private to its owner, and shuts other processes out.
fn claim(path: &Path) -> Result<File> {
    let failed = |cause| {
        Error::invalid(format!("The database {} cannot be opened: {cause}", path.display()))
    };
    let open = |path: &Path| File::options().create(true).append(true).mode(0o600).open(path);
    if let Some(folder) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(failed)?;
    }
    // Closing a file drops this process's SQLite locks on it, so one that exists is left alone.
    if !path.exists() {
        open(path).map_err(failed)?;
    }
    let lock = path.canonicalize().map_err(failed)?.with_added_extension("lock");
    let lock = open(&lock).map_err(failed)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::Error(cause)) => Err(failed(cause)),
        Err(TryLockError::WouldBlock) => Err(ErrorClass::Conflict.error(format!(
            "Another Ferric process is using {}. SQLite serves one process; share a MySQL database instead.",
            path.display()
        ))),
    }
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    ErrorClass::Unavailable.error(format!("The database is unavailable: {cause}"))
}

impl Failure {
    /// Turns the breach of a unique key into the conflict that `describe` words for that column.
    pub fn or_duplicate(cause: QueryError, describe: impl FnOnce(&str) -> String) -> Self {
        let QueryError::DatabaseError(DatabaseErrorKind::UniqueViolation, details) = &cause else {
            return cause.into();
        };
        // Keys are named after their column, and every dialect's message ends with the key.
        let column = details.message().trim_end_matches('\'').rsplit(['.', '\'']).next();
        ErrorClass::Conflict.error(describe(column.unwrap_or_default())).into()
    }
}

impl From<QueryError> for Failure {
    fn from(cause: QueryError) -> Self {
        Self::Query(cause)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(error) => error,
            Failure::Query(QueryError::DatabaseError(
                DatabaseErrorKind::ForeignKeyViolation,
                _,
            )) => ErrorClass::NotFound.error("The node could not be found."),
            Failure::Query(cause) => unavailable(cause),
        }
    }
}
