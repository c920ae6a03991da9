//! The pure-Rust MySQL driver as a blocking diesel connection, with a deadline on every call.

use std::time::Duration;

use diesel::{
    connection::{
        AnsiTransactionManager, CacheSize, ConnectionSealed, Instrumentation, LoadConnection,
        MultiConnectionHelper, SimpleConnection, TransactionManager,
    },
    expression::QueryMetadata,
    migration::{CREATE_MIGRATIONS_TABLE, MigrationConnection},
    mysql::Mysql,
    prelude::*,
    query_builder::{Query, QueryFragment, QueryId},
    r2d2::R2D2Connection,
    result::{DatabaseErrorKind, Error},
};
use diesel_async::{
    AsyncConnection, AsyncConnectionCore, AsyncMysqlConnection, SimpleAsyncConnection,
};
use futures_util::{StreamExt, TryStreamExt};
use tokio::{runtime::Runtime, time::timeout};

const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
const QUERY_DEADLINE: Duration = Duration::from_secs(30);

pub struct MysqlConnection {
    inner: AsyncMysqlConnection,
    driver: Driver,
    transactions: AnsiTransactionManager,
}

/// Runs one connection's futures on the calling thread.
struct Driver {
    runtime: Option<Runtime>,
    deadline: Duration,
    broken: bool,
}

impl Driver {
    fn run<T>(&mut self, call: impl Future<Output = QueryResult<T>>) -> QueryResult<T> {
        let lost = |cause: &str| {
            Error::DatabaseError(DatabaseErrorKind::ClosedConnection, Box::new(cause.to_owned()))
        };
        let runtime = self.runtime.as_ref().filter(|_| !self.broken);
        let runtime = runtime.ok_or_else(|| lost("the connection was lost"))?;
        let result = runtime
            .block_on(async { timeout(self.deadline, call).await })
            .unwrap_or_else(|_| Err(lost("the server did not answer in time")));
        // A call that ended for an unknown reason may have left half a reply on the wire.
        self.broken = matches!(
            result,
            Err(Error::DatabaseError(
                DatabaseErrorKind::ClosedConnection
                    | DatabaseErrorKind::UnableToSendCommand
                    | DatabaseErrorKind::Unknown,
                _
            ))
        );
        result
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        // A plain drop blocks, which is not allowed where the last handle on a pool may end.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl MysqlConnection {
    pub fn connect(options: mysql_async::Opts) -> Result<Self, Box<dyn std::error::Error>> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let connecting = async {
            let connection = mysql_async::Conn::new(options).await?;
            Ok::<_, Box<dyn std::error::Error>>(AsyncMysqlConnection::try_from(connection).await?)
        };
        let inner = runtime.block_on(async { timeout(CONNECT_DEADLINE, connecting).await })??;
        let driver = Driver { runtime: Some(runtime), deadline: QUERY_DEADLINE, broken: false };
        Ok(Self { inner, driver, transactions: AnsiTransactionManager::default() })
    }

    /// Runs `work` with a longer deadline on each of its calls.
    pub fn patiently<T>(&mut self, deadline: Duration, work: impl FnOnce(&mut Self) -> T) -> T {
        self.driver.deadline = deadline;
        let result = work(self);
        self.driver.deadline = QUERY_DEADLINE;
        result
    }
}

impl SimpleConnection for MysqlConnection {
    fn batch_execute(&mut self, query: &str) -> QueryResult<()> {
        self.driver.run(self.inner.batch_execute(query))
    }
}

impl ConnectionSealed for MysqlConnection {}

impl Connection for MysqlConnection {
    type Backend = Mysql;
    type TransactionManager = AnsiTransactionManager;

    fn establish(url: &str) -> ConnectionResult<Self> {
        let connect = || Self::connect(mysql_async::Opts::from_url(url)?);
        connect().map_err(|cause| ConnectionError::BadConnection(cause.to_string()))
    }

    fn execute_returning_count<T>(&mut self, source: &T) -> QueryResult<usize>
    where
        T: QueryFragment<Mysql> + QueryId,
    {
        self.driver.run(self.inner.execute_returning_count(source))
    }

    fn transaction_state(&mut self) -> &mut AnsiTransactionManager {
        &mut self.transactions
    }

    fn instrumentation(&mut self) -> &mut dyn Instrumentation {
        self.inner.instrumentation()
    }

    fn set_instrumentation(&mut self, instrumentation: impl Instrumentation) {
        self.inner.set_instrumentation(instrumentation);
    }

    fn set_prepared_statement_cache_size(&mut self, size: CacheSize) {
        self.inner.set_prepared_statement_cache_size(size);
    }
}

type Row<'c, 'q> = <AsyncMysqlConnection as AsyncConnectionCore>::Row<'c, 'q>;

impl LoadConnection for MysqlConnection {
    type Cursor<'c, 'q> = std::vec::IntoIter<QueryResult<Row<'c, 'q>>>;
    type Row<'c, 'q> = Row<'c, 'q>;

    fn load<'c, 'q, T>(&'c mut self, source: T) -> QueryResult<Self::Cursor<'c, 'q>>
    where
        T: Query + QueryFragment<Mysql> + QueryId + 'q,
        Mysql: QueryMetadata<T::SqlType>,
    {
        let rows = self.inner.load(source);
        let all = async { rows.await?.map(|row| row.map(Ok)).try_collect::<Vec<_>>().await };
        self.driver.run(all).map(Vec::into_iter)
    }
}

impl R2D2Connection for MysqlConnection {
    fn ping(&mut self) -> QueryResult<()> {
        self.batch_execute("DO 1")
    }

    fn is_broken(&mut self) -> bool {
        self.driver.broken || AnsiTransactionManager::is_broken_transaction_manager(self)
    }
}

impl MigrationConnection for MysqlConnection {
    fn setup(&mut self) -> QueryResult<usize> {
        diesel::sql_query(CREATE_MIGRATIONS_TABLE).execute(self)
    }
}

impl MultiConnectionHelper for MysqlConnection {
    fn to_any<'a>(lookup: &mut ()) -> &mut (dyn std::any::Any + 'a) {
        lookup
    }

    fn from_any(lookup: &mut dyn std::any::Any) -> Option<&mut ()> {
        lookup.downcast_mut()
    }
}
