//! The tokens that `tollbridge login` saved, and their renewal.
//!
//! Desktop clients start several processes, and many servers take a refresh token only once. So a renewal holds a
//! lock, and first looks whether another process has done it.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::endpoint::{Issued, TokenEndpoint};
use crate::config::{Secret, file};
use crate::credentials::cache::Token;
use crate::credentials::error::{Rejection, SavedLoginError, SetupProblem, TokenError};
use crate::credentials::placement::Placement;
use crate::system::folders;
use crate::system::replace::Replacement;

const VERSION: u32 = 1;

#[derive(Clone)]
pub struct SavedLogin {
    pub path: PathBuf,
    /// What `tollbridge login` calls it.
    pub name: String,
}

#[derive(Serialize, Deserialize)]
struct LoginFile {
    version: u32,
    access_token: String,
    refresh_token: Option<String>,
    /// Seconds since 1970.
    obtained_at: u64,
    expires_in: Option<u64>,
}

impl SavedLogin {
    /// Other scopes or another server make another file, so that no token is used for what it was not issued for.
    pub fn new(name: String, endpoint: &TokenEndpoint) -> Result<Self, SetupProblem> {
        let folder = folders::state().ok_or(SetupProblem::NoStateFolder)?;
        let mut scopes = endpoint.oauth.scopes.clone();
        scopes.sort();
        let mut identity = serde_json::json!([
            name,
            endpoint.location.url().as_str(),
            endpoint.oauth.client_id,
            scopes,
            endpoint.oauth.audience
        ]);
        if let Some((fields, resource)) = identity.as_array_mut().zip(endpoint.oauth.params.get("resource")) {
            fields.push(resource.expose().into());
        }
        let hash = URL_SAFE_NO_PAD.encode(&digest(&SHA256, identity.to_string().as_bytes()).as_ref()[..12]);
        let label = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        Ok(Self { path: folder.join("logins").join(format!("{label}-{hash}.json")), name })
    }

    pub async fn token(
        &self,
        endpoint: &TokenEndpoint,
        placement: &Placement,
        refused: Option<Secret>,
    ) -> Result<Token, TokenError> {
        let usable = |saved: &LoginFile| {
            saved.token(placement).ok().filter(|token| token.is_fresh() && Some(&token.access) != refused.as_ref())
        };
        if let Some(token) = usable(&self.read(endpoint)?) {
            return Ok(token);
        }
        let _lock = self.lock(endpoint.timeout).await?;
        let old = self.read(endpoint)?;
        if let Some(token) = usable(&old) {
            return Ok(token);
        }
        let refresh = old.refresh_token.ok_or_else(|| self.needs_login(TokenError::Expired))?;
        // A folder that cannot be written must show before the refresh token is spent.
        let replacement = Replacement::of(&self.path).map_err(|error| self.file_error(error))?;
        let grant = [("grant_type", "refresh_token".to_owned()), ("refresh_token", refresh.clone())];
        let asked_at = SystemTime::now();
        let issued = endpoint.request(&grant, &endpoint.secrets).await.map_err(|error| match error.rejection() {
            Some(Rejection::Grant | Rejection::Client) => self.needs_login(error),
            _ => error,
        })?;
        let mut new = LoginFile::of(&issued, asked_at);
        endpoint.secrets.learn(new.refresh_token.get_or_insert(refresh));
        if let Err(error) = self.write(replacement, &new).await {
            tracing::warn!("the renewed login was not saved: {error}");
        }
        new.token(placement)
    }

    pub async fn save(&self, issued: &Issued, asked_at: SystemTime, timeout: Duration) -> Result<(), TokenError> {
        let _lock = self.lock(timeout).await?;
        let replacement = Replacement::of(&self.path).map_err(|error| self.file_error(error))?;
        self.write(replacement, &LoginFile::of(issued, asked_at)).await
    }

    pub fn needs_login(&self, cause: TokenError) -> TokenError {
        TokenError::NeedsLogin { cause: cause.into(), name: self.name.clone() }
    }

    fn read(&self, endpoint: &TokenEndpoint) -> Result<LoginFile, TokenError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let bytes = fs::read(&self.path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => self.needs_login(TokenError::NotLoggedIn),
            _ => self.file_error(error),
        })?;
        let damaged = || self.needs_login(self.file_error(SavedLoginError::Damaged));
        let text = file::decode(bytes, &self.path.display()).map_err(|_| damaged())?;
        let Versioned { version } = serde_json::from_str(&text).map_err(|_| damaged())?;
        if version != VERSION {
            return Err(self.needs_login(self.file_error(SavedLoginError::Version { found: version, known: VERSION })));
        }
        let saved: LoginFile = serde_json::from_str(&text).map_err(|_| damaged())?;
        saved.refresh_token.iter().for_each(|token| endpoint.secrets.learn(token));
        Ok(saved)
    }

    async fn write(&self, replacement: Replacement, saved: &LoginFile) -> Result<(), TokenError> {
        let content = serde_json::to_vec_pretty(saved).map_err(|error| self.file_error(io::Error::from(error)))?;
        let written = tokio::task::spawn_blocking(move || replacement.write(&content)).await;
        written.map_err(|error| self.file_error(io::Error::from(error)))?.map_err(|error| self.file_error(error))
    }

    /// The lock is a file of its own, since the login's file is replaced. It ends with the process.
    async fn lock(&self, timeout: Duration) -> Result<File, TokenError> {
        let mut folder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        let open = || File::options().create(true).truncate(false).write(true).open(self.path.with_extension("lock"));
        let made = folder.recursive(true).create(self.path.parent().unwrap_or(&self.path));
        let file = made.and_then(|()| open()).map_err(|error| self.file_error(error))?;
        let deadline = Instant::now() + timeout;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::Error(error)) => return Err(self.file_error(error)),
                Err(TryLockError::WouldBlock) if Instant::now() > deadline => {
                    return Err(self.file_error(SavedLoginError::Locked));
                }
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(25)).await,
            }
        }
    }

    fn file_error(&self, cause: impl Into<SavedLoginError>) -> TokenError {
        TokenError::SavedLogin { path: self.path.clone(), cause: cause.into() }
    }
}

impl LoginFile {
    fn of(issued: &Issued, asked_at: SystemTime) -> Self {
        Self {
            version: VERSION,
            access_token: issued.access.expose().to_owned(),
            refresh_token: issued.refresh.as_ref().map(|token| token.expose().to_owned()),
            obtained_at: asked_at.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs(),
            expires_in: issued.lifetime.map(|lifetime| lifetime.as_secs()),
        }
    }

    fn token(&self, placement: &Placement) -> Result<Token, TokenError> {
        let obtained_at = UNIX_EPOCH.checked_add(Duration::from_secs(self.obtained_at)).unwrap_or(UNIX_EPOCH);
        Ok(Token::new(
            Secret::new(&self.access_token),
            obtained_at,
            self.expires_in.map(Duration::from_secs),
            placement,
        )?)
    }
}
