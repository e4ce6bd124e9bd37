//! Each behaviour on both backends. `cargo test --lib store -- --ignored` runs those that need `redis-server`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::*;
use crate::config::{Config, Secret, StoreLocation};
use crate::secrets::Secrets;

const HOUR: Duration = Duration::from_secs(3600);
const KEY: &str = "the first key, which is long enough";
const NEW_KEY: &str = "the second key, which is long enough";

macro_rules! record {
    ($name:ident, $kind:expr) => {
        #[derive(Debug, PartialEq, Serialize, Deserialize)]
        struct $name(String);

        impl Record for $name {
            const KIND: Kind = $kind;
        }
    };
}

record!(Grant, Kind::secret("grant", 3, WhenFull::Refuse));
record!(LaterGrant, Kind { version: 2, ..Grant::KIND });
record!(Flow, Kind::secret("flow", 3, WhenFull::Evict));

fn grant(text: &str) -> Grant {
    Grant(text.to_owned())
}

struct Place {
    folder: TempDir,
    location: StoreLocation,
    redis: Option<Child>,
}

impl Place {
    fn file() -> Self {
        let folder = TempDir::new().unwrap();
        Self { location: StoreLocation::File(folder.path().join("new/store.db")), folder, redis: None }
    }

    #[cfg(unix)]
    fn redis() -> Self {
        let folder = TempDir::new().unwrap();
        let socket = folder.path().join("redis");
        let mut redis = Command::new("redis-server");
        redis.args(["--port", "0", "--save", "", "--unixsocket"]).arg(&socket).stdout(Stdio::null());
        let mut redis = redis.spawn().unwrap();
        while std::os::unix::net::UnixStream::connect(&socket).is_err() {
            assert_eq!(redis.try_wait().unwrap(), None);
            std::thread::yield_now();
        }
        let location = StoreLocation::Redis(Secret::new(&format!("redis+unix://{}", socket.display())));
        Self { folder, location, redis: Some(redis) }
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("new/store.db")
    }

    /// With a connection of its own, as another process would have.
    fn with_keys(&self, keys: &[&str]) -> Store {
        let mut keys = keys.iter().map(|key| Secret::new(key));
        let (store, state_key) = (Some(self.location.clone()), keys.next());
        let config = Config { store, state_key, old_state_keys: keys.collect(), ..Config::default() };
        StoreState::default().get(&config, &Secrets::default()).unwrap()
    }

    fn store(&self) -> Store {
        self.with_keys(&[KEY])
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some(redis) = &mut self.redis {
            redis.kill().and_then(|()| redis.wait()).unwrap();
        }
    }
}

macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn in_a_file() {
                super::$test(super::Place::file()).await;
            }

            #[cfg(all(unix, feature = "redis"))]
            #[tokio::test]
            #[ignore = "needs redis-server"]
            async fn on_redis() {
                super::$test(super::Place::redis()).await;
            }
        }
    )*};
}

on_both!(
    a_change_is_made_anew_where_another_process_got_in_between,
    a_full_kind_refuses_or_evicts_and_leaves_others_alone,
    an_expired_record_is_gone_and_makes_room,
    a_key_is_rotated_and_a_wrong_one_refused,
    a_later_record_is_not_misread,
    no_addition_is_lost,
    a_lease_has_one_holder_at_a_time,
);

async fn a_change_is_made_anew_where_another_process_got_in_between(place: Place) {
    let stores = [(); 8].map(|()| place.store());
    let winners = async |from: Option<&str>, to: &str| {
        let change = |found: Option<Grant>| (found == from.map(grant)).then(|| (grant(to), HOUR));
        join_all(stores.iter().map(|store| store.update("a", change)))
            .await
            .into_iter()
            .filter_map(Result::unwrap)
            .count()
    };
    assert_eq!([winners(None, "first").await, winners(Some("first"), "second").await], [1, 1]);
    assert_eq!(place.store().get("a").await.unwrap(), Some(grant("second")));
}

async fn keys<R: Record>(store: &Store) -> Vec<String> {
    let mut keys: Vec<_> = store.list::<R>().await.unwrap().into_iter().map(|stored| stored.key).collect();
    keys.sort();
    keys
}

async fn a_full_kind_refuses_or_evicts_and_leaves_others_alone(place: Place) {
    let store = place.store();
    for key in ["a", "b", "c", "c"] {
        store.put(key, &grant(key), HOUR).await.unwrap();
    }
    assert!(matches!(store.put("d", &grant("d"), HOUR).await, Err(StoreError::Full(_))));
    assert!(matches!(store.put("c", &grant(&"c".repeat(50_000)), HOUR).await, Err(StoreError::Full(_))));
    for number in 1..10 {
        store.put(&number.to_string(), &Flow(String::new()), HOUR * number).await.unwrap();
    }
    assert!(matches!(store.put("huge", &Flow("x".repeat(50_000)), HOUR).await, Err(StoreError::Full(_))));
    assert_eq!(keys::<Flow>(&store).await, ["7", "8", "9"]);
    for key in ["large", "larger"] {
        store.put(key, &Flow("x".repeat(30_000)), HOUR).await.unwrap();
    }
    assert_eq!(keys::<Flow>(&store).await, ["8", "9", "larger"]);
    assert_eq!(keys::<Grant>(&store).await, ["a", "b", "c"]);
    store.remove::<Grant>("a").await.unwrap();
    store.put("d", &grant("d"), HOUR).await.unwrap();
    assert_eq!(store.get("c").await.unwrap(), Some(grant("c")));
}

async fn an_expired_record_is_gone_and_makes_room(place: Place) {
    let store = place.store();
    for key in ["a", "b", "c", "d", "a"] {
        store.put(key, &grant(key), Duration::from_millis(1)).await.unwrap();
        while store.get::<Grant>(key).await.unwrap().is_some() {}
    }
    assert!(keys::<Grant>(&store).await.is_empty());
}

async fn a_key_is_rotated_and_a_wrong_one_refused(place: Place) {
    let before = place.store();
    before.put("a", &grant("kept"), HOUR).await.unwrap();
    let seen = Condition::Is(Revision::of(&before.row(&Grant::KIND, "a").await.unwrap().unwrap().sealed));
    assert!(matches!(place.with_keys(&[NEW_KEY]).get::<Grant>("a").await, Err(StoreError::WrongKey(_))));
    let during = place.with_keys(&[NEW_KEY, KEY]);
    during.require();
    during.open_if_required().await.unwrap();
    let after = place.with_keys(&[NEW_KEY]);
    assert_eq!(after.get("a").await.unwrap(), Some(grant("kept")));
    assert!(
        after.write("a", &grant("changed"), HOUR, seen).await.unwrap().is_some(),
        "rotation is no change of the record"
    );
    assert!(matches!(place.store().get::<Grant>("a").await, Err(StoreError::WrongKey(_))));
}

async fn a_later_record_is_not_misread(place: Place) {
    let store = place.store();
    store.put("earlier", &grant("a"), HOUR).await.unwrap();
    store.put("later", &LaterGrant("b".into()), HOUR).await.unwrap();
    assert_eq!(store.get("earlier").await.unwrap(), Some(LaterGrant("a".into())));
    assert!(matches!(store.get::<Grant>("later").await, Err(StoreError::Later(_))));
}

async fn no_addition_is_lost(place: Place) {
    let stores = [place.store(), place.store()];
    let counts = join_all(stores.iter().cycle().take(40).map(|store| store.add("calls", 1, HOUR))).await;
    let mut values: Vec<_> = counts.into_iter().map(|count| count.unwrap().value).collect();
    values.sort_unstable();
    assert_eq!(values, (1..=40).collect::<Vec<_>>());
    assert_eq!(place.store().add("calls", -50, HOUR).await.unwrap().value, 0);
}

async fn a_lease_has_one_holder_at_a_time(place: Place) {
    let append = async |store: Store| {
        let _lease = store.lease("refresh", HOUR).await.unwrap();
        let Grant(text) = store.get("a").await.unwrap().unwrap_or(grant(""));
        store.put("a", &Grant(text + "x"), HOUR).await.unwrap();
    };
    join_all([(); 4].map(|()| append(place.store()))).await;
    assert_eq!(place.store().get("a").await.unwrap(), Some(grant("xxxx")));

    let abandoned = place.store().lease("other", Duration::from_millis(50)).await.unwrap();
    drop((place.store().lease("other", HOUR).await.unwrap(), abandoned));
}

#[tokio::test]
async fn no_file_is_made_until_it_is_needed_and_none_holds_a_secret() {
    let place = Place::file();
    let store = place.store();
    store.open_if_required().await.unwrap();
    assert_eq!(fs::read_dir(place.folder.path()).unwrap().count(), 0);
    store.put("secret-key", &grant("secret-value"), HOUR).await.unwrap();
    for file in fs::read_dir(place.path().parent().unwrap()).unwrap().map(Result::unwrap) {
        assert!(!String::from_utf8_lossy(&fs::read(file.path()).unwrap()).contains("secret-"));
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777, 0o600);
    }
}

#[tokio::test]
async fn only_secrets_need_a_long_key() {
    let place = Place::file();
    for store in [place.with_keys(&[]), place.with_keys(&["short"])] {
        assert!(matches!(store.require_with_key(), Err(StoreError::NoKey)));
        assert!(matches!(store.put("a", &grant("a"), HOUR).await, Err(StoreError::NoKey)));
        store.add("calls", 1, HOUR).await.unwrap();
    }
    assert_eq!(place.store().add("calls", 1, HOUR).await.unwrap().value, 3);
}

/// What reading gives once `harm` has come to the file. A file that is refused has to stay as it is.
async fn error_after(harm: impl FnOnce(&Path)) -> StoreError {
    let place = Place::file();
    for key in ["a", "b"] {
        place.store().put(key, &grant(key), HOUR).await.unwrap();
    }
    harm(&place.path());
    let harmed = fs::read(place.path()).unwrap();
    let error = place.store().list::<Grant>().await.unwrap_err();
    assert!(matches!(error, StoreError::Damaged(_)) || fs::read(place.path()).unwrap() == harmed, "{error}");
    error
}

fn sql(statement: &str) -> impl FnOnce(&Path) {
    move |path| rusqlite::Connection::open(path).unwrap().execute_batch(statement).unwrap()
}

#[tokio::test]
async fn a_torn_foreign_or_later_file_is_refused_and_left_alone() {
    let cut = |path: &Path| fs::File::options().write(true).open(path).unwrap().set_len(9000).unwrap();
    assert!(matches!(error_after(cut).await, StoreError::Torn(_)));
    assert!(matches!(error_after(|path| fs::write(path, "apis: {}\n").unwrap()).await, StoreError::Torn(_)));
    assert!(matches!(
        error_after(sql("PRAGMA application_id = 0; PRAGMA user_version = 0")).await,
        StoreError::Torn(_)
    ));
    assert!(matches!(error_after(sql("PRAGMA user_version = 2")).await, StoreError::Later(_)));
}

#[tokio::test]
async fn one_record_cannot_pass_for_another() {
    let copy =
        "UPDATE records SET sealed = (SELECT max(sealed) FROM records WHERE kind = 'grant') WHERE kind = 'grant'";
    assert!(matches!(error_after(sql(copy)).await, StoreError::Damaged(_)));
}
