//! The store in a SQLite file, which the processes of one machine can share.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};
use std::{fs, io};

use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Transaction, TransactionBehavior};
use tokio::sync::Mutex;

use super::backend::{Change, Condition, Id, Row};
use super::seal::Revision;
use super::{Bounds, StoreError, WhenFull};
use crate::system::{clock, folders};

/// "toll", which tells our files from other SQLite files.
const APPLICATION_ID: i32 = 0x746f_6c6c;
const VERSION: i32 = 1;
/// How long another process's write is waited for.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Database {
    /// `None` where it would be in the state folder, and there is none.
    path: Option<PathBuf>,
    connection: Arc<Mutex<Option<Connection>>>,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Database {
    pub fn at(path: Option<PathBuf>) -> Arc<Self> {
        let path = path.or_else(|| Some(folders::state()?.join("store.db")));
        Arc::new(Self { path, connection: Arc::default() })
    }

    pub fn path(&self) -> &Path {
        self.path.as_deref().unwrap_or(Path::new(""))
    }

    /// Each request of a signed-in person reads one record. That waits for no write, and costs less than a change of
    /// thread, so it is done here where the connection is free.
    pub async fn read(&self, kind: &str, id: Id) -> Result<Option<Vec<u8>>, StoreError> {
        if let Some(found) = self.connection.try_lock().ok().and_then(|open| read(open.as_ref()?, kind, id).ok()) {
            return Ok(found);
        }
        let kind = kind.to_owned();
        self.run(move |connection| Ok(read(connection, &kind, id)?)).await
    }

    pub async fn list(&self, kind: &str) -> Result<Vec<Row>, StoreError> {
        let kind = kind.to_owned();
        self.run(move |connection| {
            let mut select = connection.prepare("SELECT id, sealed FROM records WHERE kind = ?1 AND expires > ?2")?;
            let rows = select.query_map((kind, now()), |row| Ok(Row { id: Id(row.get(0)?), sealed: row.get(1)? }))?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
        .await
    }

    pub async fn kinds(&self) -> Result<Vec<String>, StoreError> {
        self.run(|connection| {
            let mut select = connection.prepare("SELECT kind FROM totals")?;
            Ok(select.query_map((), |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
        .await
    }

    pub async fn change(&self, kind: &str, id: Id, condition: Condition, change: Change) -> Result<bool, StoreError> {
        let kind = kind.to_owned();
        self.run(move |connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let found = read(&transaction, &kind, id)?.map(|sealed| Revision::of(&sealed));
            let holds = match condition {
                Condition::Always => true,
                Condition::Absent => found.is_none(),
                Condition::Is(revision) => found == Some(revision),
            };
            if holds {
                apply(&transaction, &kind, id, change)?;
                transaction.commit()?;
            }
            Ok(holds)
        })
        .await
    }

    /// Off the threads that serve calls, and on one thread at a time however many calls wait.
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, StoreError> {
        let path = self.path.clone().ok_or(StoreError::NoFolder)?;
        let mut connection = Arc::clone(&self.connection).lock_owned().await;
        let done = tokio::task::spawn_blocking(move || match &mut *connection {
            Some(connection) => work(connection),
            unopened => work(unopened.insert(open(&path)?)),
        });
        done.await.unwrap_or_else(|error| Err(Fault::Io(error.into()))).map_err(|fault| match fault {
            Fault::Store(error) => error,
            Fault::Sqlite(error) if is_torn(&error) => StoreError::Torn(self.path().to_owned()),
            fault => StoreError::File { path: self.path().to_owned(), cause: fault.into() },
        })
    }
}

fn is_torn(error: &rusqlite::Error) -> bool {
    matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

fn open(path: &Path) -> Result<Connection, Fault> {
    // SQLite would read a relative name such as `:memory:` as something other than a file.
    let absolute = std::path::absolute(path)?;
    create_private(&absolute)?;
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let mut connection = Connection::open_with_flags(absolute, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;

    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let number = |pragma| transaction.pragma_query_value(None, pragma, |row| row.get::<_, i32>(0));
    let is_whole = || transaction.pragma_query_value(None, "quick_check", |row| Ok(row.get::<_, String>(0)? == "ok"));
    match (number("application_id")?, number("user_version")?) {
        (0, 0) if number("schema_version")? == 0 => {
            transaction.execute_batch(include_str!("schema.sql"))?;
            transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
            transaction.pragma_update(None, "user_version", VERSION)?;
        }
        (APPLICATION_ID, VERSION) if is_whole()? => {}
        (APPLICATION_ID, version) if version > VERSION => return Err(StoreError::Later("tables".to_owned()).into()),
        _ => return Err(StoreError::Torn(path.to_owned()).into()),
    }
    transaction.commit()?;

    // With a write-ahead log, a read waits for no write. SQLite does not wait for the lock that the switch takes.
    let deadline = Instant::now() + BUSY_TIMEOUT;
    while let Err(error) = connection.pragma_update(None, "journal_mode", "WAL") {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || Instant::now() > deadline {
            return Err(error.into());
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(connection)
}

/// An existing file is not opened here, since closing it would drop the locks that SQLite holds on it.
fn create_private(path: &Path) -> io::Result<()> {
    let (mut folder, mut file) = (fs::DirBuilder::new(), fs::File::options());
    #[cfg(unix)]
    {
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        std::os::unix::fs::OpenOptionsExt::mode(&mut file, 0o600);
    }
    folder.recursive(true).create(path.parent().unwrap_or(path))?;
    match file.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

fn read(connection: &Connection, kind: &str, id: Id) -> rusqlite::Result<Option<Vec<u8>>> {
    let mut select =
        connection.prepare_cached("SELECT sealed FROM records WHERE kind = ?1 AND id = ?2 AND expires > ?3")?;
    select.query_row((kind, id.0, now()), |row| row.get(0)).optional()
}

fn apply(transaction: &Transaction<'_>, kind: &str, id: Id, change: Change) -> Result<(), Fault> {
    let delete = || transaction.execute("DELETE FROM records WHERE kind = ?1 AND id = ?2", (kind, id.0));
    transaction.execute("DELETE FROM records WHERE expires <= ?1", [now()])?;
    match change {
        Change::Delete => delete()?,
        Change::Reseal(sealed) => {
            transaction.execute("UPDATE records SET sealed = ?3 WHERE kind = ?1 AND id = ?2", (kind, id.0, sealed))?
        }
        Change::Put { sealed, ttl, bounds } => {
            delete()?;
            make_room(transaction, kind, sealed.len(), bounds)?;
            let expires = now().saturating_add(milliseconds(ttl));
            transaction.execute("INSERT INTO records VALUES (?1, ?2, ?3, ?4)", (kind, id.0, expires, sealed))?
        }
    };
    Ok(())
}

fn make_room(transaction: &Transaction<'_>, kind: &str, size: usize, bounds: Bounds) -> Result<(), Fault> {
    const TOTALS: &str = "SELECT count, bytes FROM totals WHERE kind = ?1";
    const EVICT: &str =
        "DELETE FROM records WHERE rowid = (SELECT rowid FROM records WHERE kind = ?1 ORDER BY expires LIMIT 1)";
    loop {
        let totals = transaction.query_row(TOTALS, [kind], |row| <(usize, usize)>::try_from(row)).optional()?;
        let (count, bytes) = totals.unwrap_or_default();
        if count < bounds.count && bytes.saturating_add(size) <= bounds.bytes {
            return Ok(());
        }
        if bounds.when_full == WhenFull::Refuse || transaction.execute(EVICT, [kind])? == 0 {
            return Err(StoreError::Full(kind.to_owned()).into());
        }
    }
}

fn now() -> i64 {
    milliseconds(clock::now().duration_since(UNIX_EPOCH).unwrap_or_default())
}

fn milliseconds(time: Duration) -> i64 {
    time.as_millis().try_into().unwrap_or(i64::MAX)
}
