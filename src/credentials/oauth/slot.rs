//! One access token, fetched once for all who wait for it and renewed before it expires.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use tokio::sync::watch;

use crate::config::Secret;
use crate::credentials::placement::{Placed, Placement};

/// The most by which a renewal comes early.
const MARGIN: Duration = Duration::from_secs(60);
/// How long a call that could use the old token waits for the new one.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long the old token is used without another try, once a renewal has failed.
const PAUSE: Duration = Duration::from_secs(5);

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
    ) -> Result<Self, String> {
        let placed = placement.place(access.expose()).map_err(|fault| format!("the access token {fault}"))?;
        let after = |time| asked_at.checked_add(time);
        let renew_at = lifetime.and_then(|lifetime| after(lifetime.saturating_sub(MARGIN.min(lifetime / 4))));
        Ok(Self { access, placed: Arc::new(placed), renew_at, expires_at: lifetime.and_then(after) })
    }

    pub fn is_fresh(&self) -> bool {
        self.renew_at.is_none_or(|time| SystemTime::now() < time)
    }

    fn is_valid(&self) -> bool {
        self.expires_at.is_none_or(|time| SystemTime::now() < time)
    }
}

type Outcome = Result<Arc<Placed>, String>;

#[derive(Clone, Default)]
pub struct Slot(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    token: Option<Token>,
    /// The last token that the service refused.
    refused: Option<Secret>,
    fetching: Option<watch::Receiver<Option<Outcome>>>,
}

impl Slot {
    /// `fetch` is told which token the service refused last, so that it does not bring that one again.
    pub async fn get<F>(&self, fetch: impl FnOnce(Option<Secret>) -> F) -> Outcome
    where
        F: Future<Output = Result<Token, String>> + Send + 'static,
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
            outcome.unwrap_or_else(|| Err("the request for a token was interrupted".to_owned()))
        };
        if has_old {
            if let Ok(Ok(placed)) = tokio::time::timeout(PATIENCE, fetched()).await {
                return Ok(placed);
            }
            if let Some(old) = self.state().token.as_mut().filter(|token| token.is_valid()) {
                old.renew_at = old.renew_at.max(Some(SystemTime::now() + PAUSE));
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
        fetch: impl Future<Output = Result<Token, String>> + Send + 'static,
    ) -> watch::Receiver<Option<Outcome>> {
        let (slot, (done, fetching)) = (self.clone(), watch::channel(None));
        tokio::spawn(async move {
            let fetched = fetch.await;
            let mut state = slot.state();
            state.fetching = None;
            if let (Err(error), Some(_)) = (&fetched, &state.token) {
                tracing::warn!("an OAuth token could not be renewed: {error}");
            }
            done.send_replace(Some(fetched.map(|token| state.token.insert(token).placed.clone())));
        });
        fetching
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use super::*;

    /// A token that lasts an hour, of which `age` seconds are gone.
    fn token(access: &str, age: u64) -> Result<Token, String> {
        let asked_at = SystemTime::now() - Duration::from_secs(age);
        Token::new(Secret::new(access), asked_at, Some(Duration::from_secs(3600)), &Placement::bearer())
    }

    async fn holding(age: u64) -> Slot {
        let slot = Slot::default();
        slot.get(|_| ready(token("old", age))).await.unwrap();
        slot
    }

    async fn got(slot: &Slot, fetched: Result<Token, String>) -> Result<String, String> {
        slot.get(|_| ready(fetched)).await.map(|placed| placed.secrets[0].clone())
    }

    #[tokio::test]
    async fn a_token_is_kept_until_its_last_minute() {
        assert_eq!(got(&holding(3000).await, token("new", 0)).await.unwrap(), "old");
        assert_eq!(got(&holding(3550).await, token("new", 0)).await.unwrap(), "new");
    }

    #[tokio::test]
    async fn a_failed_renewal_matters_only_once_the_token_has_expired() {
        assert_eq!(got(&holding(3550).await, Err("down".to_owned())).await.unwrap(), "old");
        assert_eq!(got(&holding(3601).await, Err("down".to_owned())).await.unwrap_err(), "down");
    }

    #[tokio::test(start_paused = true)]
    async fn a_renewal_that_hangs_does_not_hold_up_a_call() {
        assert_eq!(holding(3550).await.get(|_| pending()).await.unwrap().secrets[0], "old");
    }

    #[tokio::test(start_paused = true)]
    async fn a_fetch_outlives_the_call_that_began_it() {
        let (slot, (issue, issued)) = (Slot::default(), tokio::sync::oneshot::channel());
        let cancelled = tokio::time::timeout(PAUSE, slot.get(|_| async { issued.await.unwrap() })).await;
        assert!(cancelled.is_err() && issue.send(token("first", 0)).is_ok());
        assert_eq!(got(&slot, token("second", 0)).await.unwrap(), "first");
    }
}
