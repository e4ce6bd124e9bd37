//! Tokens, each fetched once for all who wait for it, renewed before it expires and kept across reloads.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use crate::upstream::Session;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::digest::{SHA256, digest};
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::Instant;
use url::Url;

use super::error::{InvalidCredential, SetupProblem, TokenError};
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
/// How long a password that was refused is not tried again. It doubles with each refusal, up to the second.
const LOGIN_PAUSE: Duration = Duration::from_secs(60);
const MAX_LOGIN_PAUSE: Duration = Duration::from_secs(3600);
/// A lifetime beyond this is as good as none, and could overflow a clock.
const MAX_LIFETIME: Duration = Duration::from_secs(365 * 24 * 3600);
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
    ) -> Result<Self, InvalidCredential> {
        let placed = placement.place(access.expose())?;
        let lifetime = lifetime.or_else(|| jwt_lifetime(access.expose(), asked_at));
        let after = |time| asked_at.checked_add(time);
        let renew_at = lifetime.and_then(|lifetime| after(lifetime.saturating_sub(RENEWAL_MARGIN.min(lifetime / 4))));
        Ok(Self { access, placed: Arc::new(placed), renew_at, expires_at: lifetime.and_then(after) })
    }

    /// A login that has no token. It lasts until the service refuses it.
    pub fn of_cookies(session: Arc<Session>) -> Self {
        Self { access: Secret::new(""), placed: Arc::default(), renew_at: None, expires_at: None }.in_session(session)
    }

    pub fn in_session(self, session: Arc<Session>) -> Self {
        let Placed { field, secrets, .. } = &*self.placed;
        let placed = Arc::new(Placed { field: field.clone(), session: Some(session), secrets: secrets.clone() });
        Self { placed, ..self }
    }

    pub fn renewed_within(self, time: Duration) -> Self {
        let latest = SystemTime::now() + time;
        Self { renew_at: Some(self.renew_at.map_or(latest, |planned| planned.min(latest))), ..self }
    }

    pub fn is_fresh(&self) -> bool {
        self.renew_at.is_none_or(|time| SystemTime::now() < time)
    }

    fn is_valid(&self) -> bool {
        self.expires_at.is_none_or(|time| SystemTime::now() < time)
    }
}

/// `expires_in`, which is a number or with some servers a string. Zero means no expiry to those that send it.
pub fn lifetime_of(seconds: &Value) -> Option<Duration> {
    let seconds = seconds.as_f64().or_else(|| seconds.as_str()?.trim().parse().ok())?;
    let lifetime = Duration::try_from_secs_f64(seconds).ok().filter(|lifetime| !lifetime.is_zero())?;
    Some(lifetime.min(MAX_LIFETIME))
}

/// One that has expired by our clock is left for the service to judge.
fn jwt_lifetime(token: &str, now: SystemTime) -> Option<Duration> {
    let claims: Value = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok()?;
    let expires_at = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(claims["exp"].as_u64()?))?;
    expires_at.duration_since(now).ok()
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
    /// How many logins in a row were refused, or gave a session that the service never accepted.
    failed_logins: u32,
    /// No login is made before this.
    paused_until: Option<Instant>,
    /// Why the last login was refused.
    login_error: Option<Arc<TokenError>>,
}

impl SlotState {
    fn is_paused(&self) -> bool {
        self.paused_until.is_some_and(|until| Instant::now() < until)
    }

    fn pause(&mut self) -> Duration {
        let pause =
            LOGIN_PAUSE.saturating_mul(2_u32.saturating_pow(self.failed_logins.saturating_sub(1))).min(MAX_LOGIN_PAUSE);
        self.paused_until = Some(Instant::now() + pause);
        pause
    }
}

impl TokenSlot {
    /// `fetch` is told which token the service refused last, so that it does not bring that one again.
    /// Where it `spends_password`, a refusal pauses the attempts.
    pub async fn get<F>(&self, spends_password: bool, fetch: impl FnOnce(Option<Secret>) -> F) -> Fetched
    where
        F: Future<Output = Result<Token, TokenError>> + Send + 'static,
    {
        let (mut fetching, has_old) = {
            let mut state = self.state();
            if let Some(token) = state.token.as_ref().filter(|token| token.is_fresh() && token.is_valid()) {
                return Ok(token.placed.clone());
            }
            if let Some(error) = state.login_error.clone().filter(|_| state.is_paused()) {
                return state.token.as_ref().filter(|old| old.is_valid()).map(|old| old.placed.clone()).ok_or(error);
            }
            let refused = state.refused.clone();
            let fetching = state.fetching.get_or_insert_with(|| self.start(spends_password, fetch(refused))).clone();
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
        let Some(token) = state.token.as_ref().filter(|token| was_sent(&token.placed)) else { return };
        // Some services answer a wrong password with a session too, so one that never worked counts as a failed login.
        if token.placed.session.as_ref().is_none_or(|session| session.has_succeeded()) {
            (state.failed_logins, state.paused_until) = (0, None);
        } else if state.is_paused() {
            return;
        } else {
            state.pause();
            state.failed_logins += 1;
        }
        state.refused = state.token.take().map(|token| token.access);
    }

    pub fn is_idle(&self) -> bool {
        let state = self.state();
        state.fetching.is_none() && !state.token.as_ref().is_some_and(Token::is_valid)
    }

    /// The fetch is a task of its own, since a cancelled call must not abandon a refresh token that is being rotated.
    fn start(
        &self,
        spends_password: bool,
        fetch: impl Future<Output = Result<Token, TokenError>> + Send + 'static,
    ) -> watch::Receiver<Option<Fetched>> {
        let (slot, (done, fetching)) = (self.clone(), watch::channel(None));
        tokio::spawn(async move {
            let fetched = fetch.await;
            let mut state = slot.state();
            (state.fetching, state.login_error) = (None, None);
            let fetched = fetched.map_err(|error| {
                if !spends_password || !error.is_refused_login() {
                    return Arc::new(error);
                }
                state.failed_logins += 1;
                let paused = TokenError::Paused { cause: error.into(), pause: state.pause() };
                state.login_error.insert(paused.into()).clone()
            });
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
    use crate::credentials::error::LoginFailure;

    /// A token that lasts an hour, of which `age` seconds are gone.
    fn token(access: &str, age: u64) -> Result<Token, TokenError> {
        let asked_at = SystemTime::now() - Duration::from_secs(age);
        Ok(Token::new(Secret::new(access), asked_at, Some(Duration::from_secs(3600)), &Placement::bearer())?)
    }

    async fn holding(age: u64) -> TokenSlot {
        let slot = TokenSlot::default();
        slot.get(false, |_| ready(token("old", age))).await.unwrap();
        slot
    }

    async fn got(slot: &TokenSlot, fetched: Result<Token, TokenError>) -> Result<String, Arc<TokenError>> {
        slot.get(false, |_| ready(fetched)).await.map(|placed| placed.secrets[0].clone())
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
        assert_eq!(holding(3550).await.get(false, |_| pending()).await.unwrap().secrets[0], "old");
    }

    #[tokio::test(start_paused = true)]
    async fn a_refused_password_is_tried_again_after_ever_longer_pauses() {
        let (slot, mut tries) = (TokenSlot::default(), 0);
        for _ in 0..10 {
            let refuse = |_| {
                tries += 1;
                ready(Err(TokenError::Login { operation: "login".to_owned(), cause: LoginFailure::LoginPage }))
            };
            assert!(matches!(slot.get(true, refuse).await.err().as_deref(), Some(TokenError::Paused { .. })));
            tokio::time::advance(LOGIN_PAUSE).await;
        }
        // In minutes 0, 1, 3 and 7.
        assert_eq!(tries, 4);
    }

    #[test]
    fn a_jwt_is_renewed_by_its_own_expiry() {
        let jwt = format!("e30.{}.c2ln", URL_SAFE_NO_PAD.encode(r#"{"exp":300}"#));
        let token = Token::new(Secret::new(&jwt), SystemTime::UNIX_EPOCH, None, &Placement::bearer()).unwrap();
        assert_eq!(token.renew_at, Some(SystemTime::UNIX_EPOCH + Duration::from_secs(240)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_fetch_outlives_the_call_that_began_it() {
        let (slot, (issue, issued)) = (TokenSlot::default(), tokio::sync::oneshot::channel());
        let cancelled =
            tokio::time::timeout(RENEWAL_BACKOFF, slot.get(false, |_| async { issued.await.unwrap() })).await;
        assert!(cancelled.is_err() && issue.send(token("first", 0)).is_ok());
        assert_eq!(got(&slot, token("second", 0)).await.unwrap(), "first");
    }
}
