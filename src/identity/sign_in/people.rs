//! The people who have signed in, as the store keeps them.

use std::time::Duration;

use serde::Serialize;

use super::provider::Profile;
use super::record::Record;
use super::tokens::PersonId;
use crate::config;
use crate::store::{self, Kind, Lease, Revision, Store, StoreError, WhenFull};

/// Longer than a renewal can take: discovery, two tries of the token endpoint, and the user endpoint.
const LEASE_TTL: Duration = Duration::from_secs(60);

/// Only somebody whom the provider has named, and who has a role, gets a record. Nobody is pushed out for a newcomer.
impl store::Record for Record {
    const KIND: Kind = Kind::secret("person", 100_000, WhenFull::Refuse);
}

pub struct People {
    store: Store,
    /// This server and its provider. What was issued under another of either is unknown here, even in the same store.
    realm: String,
    settings: config::SignIn,
}

/// A person as the operator sees them.
#[derive(Serialize)]
pub struct PersonSummary {
    pub name: String,
    pub subject: String,
    /// The names of the clients that they have let in.
    pub clients: Vec<String>,
    /// When the provider last vouched for them, in seconds since 1970.
    pub vouched_at: u64,
    #[serde(skip)]
    id: PersonId,
}

impl People {
    pub fn new(settings: &config::SignIn, store: Store) -> Result<Self, StoreError> {
        store.require_with_key()?;
        let provider = settings.issuer.as_ref().or(settings.token_url.as_ref()).map_or("", url::Url::as_str);
        let realm = [&settings.base_url(), provider.trim_end_matches('/'), &settings.client_id].join(" ");
        Ok(Self { store, realm, settings: settings.clone() })
    }

    /// Sorted by name.
    pub async fn all(&self) -> Result<Vec<PersonSummary>, StoreError> {
        let summary = |stored: store::Stored<Record>| {
            let id = PersonId::parse(&stored.key)?;
            let Record { profile, grants, vouched_at, .. } = self.current(&id, Some(stored.value))?;
            let clients = grants.into_iter().map(|grant| grant.code.client.name).collect();
            Some(PersonSummary {
                name: profile.name(&self.settings),
                subject: profile.subject,
                clients,
                vouched_at,
                id,
            })
        };
        let mut people: Vec<_> = self.store.list().await?.into_iter().filter_map(summary).collect();
        people.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(people)
    }

    /// Ends all their grants, and forgets every token of theirs.
    pub async fn remove(&self, person: &PersonSummary) -> Result<(), StoreError> {
        self.store.remove::<Record>(person.id.as_str()).await
    }

    pub(super) fn id_of(&self, profile: &Profile) -> PersonId {
        PersonId::of(&self.realm, &profile.subject)
    }

    pub(super) async fn get(&self, id: &PersonId) -> Result<Option<Record>, StoreError> {
        Ok(self.current(id, self.store.get(id.as_str()).await?))
    }

    pub(super) async fn revision(&self, id: &PersonId) -> Result<Option<Revision>, StoreError> {
        self.store.revision::<Record>(id.as_str()).await
    }

    /// What `change` gives, or `None` for an unknown person. It runs again if another process gets in between.
    pub(super) async fn update<T>(
        &self,
        id: &PersonId,
        mut change: impl FnMut(&mut Record) -> T,
    ) -> Result<Option<T>, StoreError> {
        let mut outcome = None;
        let write = |stored| {
            outcome = None;
            let before = self.current(id, stored)?;
            let mut after = before.clone();
            outcome = Some(change(&mut after));
            let ttl = after.ttl();
            (after != before).then_some((after, ttl))
        };
        self.store.update(id.as_str(), write).await?;
        Ok(outcome)
    }

    /// Writes what `change` makes of the person's record, or of a new one, unless it says no. Says whether it wrote.
    pub(super) async fn update_or_add(
        &self,
        profile: &Profile,
        mut change: impl FnMut(&mut Record) -> bool,
    ) -> Result<bool, StoreError> {
        let id = self.id_of(profile);
        let write = |stored| {
            let mut record = self.current(&id, stored).unwrap_or_else(|| Record::new(profile.clone()));
            let ttl = change(&mut record).then(|| record.ttl())?;
            Some((record, ttl))
        };
        Ok(self.store.update(id.as_str(), write).await?.is_some())
    }

    fn current(&self, id: &PersonId, stored: Option<Record>) -> Option<Record> {
        let mut record = stored.filter(|record| self.id_of(&record.profile) == *id)?;
        record.drop_expired();
        Some(record)
    }

    pub(super) async fn lease(&self, id: &PersonId, issuer: &str) -> Result<Lease, StoreError> {
        self.store.lease(&format!("renew {} {issuer}", id.as_str()), LEASE_TTL).await
    }

    pub(super) fn seal(&self, context: &str, plain: &[u8]) -> Result<String, StoreError> {
        self.store.seal(&format!("{context} {}", self.realm), plain)
    }

    pub(super) fn open(&self, context: &str, sealed: &str) -> Option<Vec<u8>> {
        self.store.unseal(&format!("{context} {}", self.realm), sealed)
    }
}
