//! Tokens, each fetched once for all who wait for it, renewed before it expires and kept across reloads.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use ring::digest::{SHA256, digest};
use tokio::sync::watch;
use url::Url;

use super::error::{SetupProblem, TokenError};
use super::file::CredentialFile;
use super::placement::{Placed, Placement};
use crate::config::{Credential, Secret};
use crate::system::shared::SharedBySettings;

/// The most by which a renewal comes early.
const RENEWAL_MARGIN: Duration = Duration::from_secs(60);
/// How long a call that could use the old token waits for the new one.
const RENEWAL_WAIT: Duration = Duration::from_secs(2);
/// How long the old token is used without another try, once a renewal has failed.
const RENEWAL_BACKOFF: Duration = Duration::from_secs(5);
/// How many callers' exchanged tokens are kept.
const MAX_EXCHANGED: usize = 4096;

/// What credentials keep across a reload, for as long as their settings stay the same.
#[derive(Default)]
pub struct CredentialCache {
    tokens: SharedBySettings<TokenSettings, Tokens>,
    files: SharedBySettings<(PathBuf, Placement), CredentialFile>,
}

/// All that a token depends on.
#[derive(Clone, PartialEq)]
pub struct TokenSettings {
    pub api: String,
    pub origin: String,
    pub credential: Credential,
    pub placement: Placement,
    /// The token endpoint, where it is the description that names it.
    pub described_url: Option<Url>,
}

impl CredentialCache {
    pub(super) fn tokens(&self, settings: &TokenSettings) -> Result<Arc<Tokens>, SetupProblem> {
        let mut running = self.tokens.settings_in_use();
        running.retain(|old| (&old.api, &old.origin) == (&settings.api, &settings.origin));
        // A changed description must not send the client's secret elsewhere.
        if let Some(url) = &settings.described_url
            && running.iter().flat_map(|old| &old.described_url).any(|old| old.origin() != url.origin())
        {
            return Err(SetupProblem::MovedTokenUrl(url.clone()));
        }
        self.tokens.get_or_open(settings, || Ok(Tokens::default()))
    }

    /// The file may be a pipe, which can be read only once.
    pub(super) fn file(&self, path: &Path, placement: &Placement) -> Result<Arc<CredentialFile>, SetupProblem> {
        self.files.get_or_open(&(path.to_owned(), placement.clone()), || CredentialFile::open(path, placement.clone()))
    }
}

/// The tokens of one credential.
#[derive(Default)]
pub struct Tokens {
    shared: TokenSlot,
    /// By the hash of the caller's token.
    exchanged: Mutex<HashMap<Box<[u8]>, TokenSlot>>,
}

impl Tokens {
    /// `subject` is the caller's own token, where that is exchanged.
    pub fn slot(&self, subject: Option<&str>) -> TokenSlot {
        let Some(subject) = subject else { return self.shared.clone() };
        let hash = digest(&SHA256, subject.as_bytes());
        let mut slots = self.exchanged.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(slot) = slots.get(hash.as_ref()) {
            return slot.clone();
        }
        if slots.len() >= MAX_EXCHANGED {
            // A quarter goes at least, so that the sweep is rare. Whoever loses a token only exchanges again.
            let mut kept = 0..MAX_EXCHANGED / 4 * 3;
            slots.retain(|_, slot| !slot.is_idle() && kept.next().is_some());
        }
        slots.entry(hash.as_ref().into()).or_default().clone()
    }
}

/// Times are the wall clock's, which goes on while a laptop sleeps.
#[derive(Clone)]
pub struct Token {
    pub access: Secret,
    pub placed: Arc<Placed>,
    renew_at: Option<SystemTime>,
    expires_at: Option<SystemTime>,
}

impl Token {
    pub fn new(
        access: Secret,
        asked_at: SystemTime,
        lifetime: Option<Duration>,
        placement: &Placement,
    ) -> Result<Self, TokenError> {
        let placed = placement.place(access.expose())?;
        let after = |time| asked_at.checked_add(time);
        let renew_at = lifetime.and_then(|lifetime| after(lifetime.saturating_sub(RENEWAL_MARGIN.min(lifetime / 4))));
        Ok(Self { access, placed: Arc::new(placed), renew_at, expires_at: lifetime.and_then(after) })
    }

    pub fn is_fresh(&self) -> bool {
        self.renew_at.is_none_or(|time| SystemTime::now() < time)
    }

    fn is_valid(&self) -> bool {
        self.expires_at.is_none_or(|time| SystemTime::now() < time)
    }
}

type Fetched = Result<Arc<Placed>, Arc<TokenError>>;

#[derive(Clone, Default)]
pub struct TokenSlot(Arc<Mutex<SlotState>>);

#[derive(Default)]
struct SlotState {
    token: Option<Token>,
    /// The last token that the service refused.
    refused: Option<Secret>,
    fetching: Option<watch::Receiver<Option<Fetched>>>,
}

impl TokenSlot {
    /// `fetch` is told which token the service refused last, so that it does not bring that one again.
    pub async fn get<F>(&self, fetch: impl FnOnce(Option<Secret>) -> F) -> Fetched
    where
        F: Future<Output = Result<Token, TokenError>> + Send + 'static,
    {
        let (mut fetching, has_old) = {
            let mut state = self.state();
            if let Some(token) = state.token.as_ref().filter(|token| token.is_fresh() && token.is_valid()) {
                return Ok(token.placed.clone());
            }
            let refused = state.refused.clone();
            let fetching = state.fetching.get_or_insert_with(|| self.start(fetch(refused))).clone();
            (fetching, state.token.as_ref().is_some_and(Token::is_valid))
        };
        let mut fetched = async || {
            let outcome = fetching.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
            outcome.unwrap_or_else(|| Err(TokenError::Interrupted.into()))
        };
        if has_old {
            if let Ok(Ok(placed)) = tokio::time::timeout(RENEWAL_WAIT, fetched()).await {
                return Ok(placed);
            }
            if let Some(old) = self.state().token.as_mut().filter(|token| token.is_valid()) {
                old.renew_at = old.renew_at.max(Some(SystemTime::now() + RENEWAL_BACKOFF));
                return Ok(old.placed.clone());
            }
        }
        fetched().await
    }

    /// Drops the token if it is the one that was refused. Of many calls that were refused together, only the first does.
    pub fn refuse(&self, was_sent: impl FnOnce(&Placed) -> bool) {
        let mut state = self.state();
        if let Some(token) = state.token.take_if(|token| was_sent(&token.placed)) {
            state.refused = Some(token.access);
        }
    }

    pub fn is_idle(&self) -> bool {
        let state = self.state();
        state.fetching.is_none() && !state.token.as_ref().is_some_and(Token::is_valid)
    }

    /// The fetch is a task of its own, since a cancelled call must not abandon a refresh token that is being rotated.
    fn start(
        &self,
        fetch: impl Future<Output = Result<Token, TokenError>> + Send + 'static,
    ) -> watch::Receiver<Option<Fetched>> {
        let (slot, (done, fetching)) = (self.clone(), watch::channel(None));
        tokio::spawn(async move {
            let fetched = fetch.await.map_err(Arc::new);
            let mut state = slot.state();
            state.fetching = None;
            if let (Err(error), Some(_)) = (&fetched, &state.token) {
                tracing::warn!("a token could not be renewed: {error}");
            }
            done.send_replace(Some(fetched.map(|token| state.token.insert(token).placed.clone())));
        });
        fetching
    }

    fn state(&self) -> MutexGuard<'_, SlotState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use super::*;

    /// A token that lasts an hour, of which `age` seconds are gone.
    fn token(access: &str, age: u64) -> Result<Token, TokenError> {
        let asked_at = SystemTime::now() - Duration::from_secs(age);
        Token::new(Secret::new(access), asked_at, Some(Duration::from_secs(3600)), &Placement::bearer())
    }

    async fn holding(age: u64) -> TokenSlot {
        let slot = TokenSlot::default();
        slot.get(|_| ready(token("old", age))).await.unwrap();
        slot
    }

    async fn got(slot: &TokenSlot, fetched: Result<Token, TokenError>) -> Result<String, Arc<TokenError>> {
        slot.get(|_| ready(fetched)).await.map(|placed| placed.secrets[0].clone())
    }

    #[tokio::test]
    async fn a_token_is_kept_until_its_last_minute() {
        assert_eq!(got(&holding(3000).await, token("new", 0)).await.unwrap(), "old");
        assert_eq!(got(&holding(3550).await, token("new", 0)).await.unwrap(), "new");
    }

    #[tokio::test]
    async fn a_failed_renewal_matters_only_once_the_token_has_expired() {
        assert_eq!(got(&holding(3550).await, Err(TokenError::Expired)).await.unwrap(), "old");
        assert!(got(&holding(3601).await, Err(TokenError::Expired)).await.is_err());
    }

    #[tokio::test(start_paused = true)]
    async fn a_renewal_that_hangs_does_not_hold_up_a_call() {
        assert_eq!(holding(3550).await.get(|_| pending()).await.unwrap().secrets[0], "old");
    }

    #[tokio::test(start_paused = true)]
    async fn a_fetch_outlives_the_call_that_began_it() {
        let (slot, (issue, issued)) = (TokenSlot::default(), tokio::sync::oneshot::channel());
        let cancelled = tokio::time::timeout(RENEWAL_BACKOFF, slot.get(|_| async { issued.await.unwrap() })).await;
        assert!(cancelled.is_err() && issue.send(token("first", 0)).is_ok());
        assert_eq!(got(&slot, token("second", 0)).await.unwrap(), "first");
    }
}
