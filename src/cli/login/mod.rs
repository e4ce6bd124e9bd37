//! `tollbridge login`

mod redirect;

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use url::Url;

use self::redirect::Redirect;
use super::{Failure, Loading, terminal};
use crate::app;
use crate::config::Config;
use crate::credentials::{BrowserLogin, CredentialCache, Credentials, LoginError, SetupError};
use crate::openapi::Description;
use crate::secrets::Secrets;

const BROWSER_TIMEOUT: Duration = Duration::from_secs(300);

/// Log in to a service with OAuth in the browser, and keep the tokens
#[derive(clap::Args)]
#[command(after_help = "The configuration names the client:\n  \
    auth: {default: {client_id: ID, login: true, scopes: [read]}}\n\n\
    Examples:\n  \
    tollbridge login -c tollbridge.yaml\n  \
    tollbridge login -c tollbridge.yaml --name files --redirect-url http://localhost:8765/back")]
pub struct Options {
    /// Which of several logins: API, API.SCHEME or CALLER@API
    #[arg(long)]
    name: Option<String>,
    /// The redirect that the client is registered with; port 0 is any free one
    #[arg(long, value_name = "URL")]
    #[arg(default_value = "http://127.0.0.1:0/callback")]
    redirect_url: String,
    /// Paste the address that the browser ends on; implied by a redirect that is not plain HTTP on loopback
    #[arg(long)]
    paste: bool,
    /// Only print the address to open
    #[arg(long)]
    no_browser: bool,
    #[command(flatten)]
    loading: Loading,
}

#[derive(Debug, thiserror::Error)]
enum CommandError {
    #[error(
        "no credential takes a login; give the API `auth: {{default: {{client_id: ID, login: true}}}}` \
         in a configuration (-c)"
    )]
    NoLogin,
    #[error("choose one of these with --name: {names}")]
    Ambiguous { names: String },
    #[error("--redirect-url is no URL: {0}")]
    RedirectUrl(url::ParseError),
    #[error("no address was pasted")]
    NothingPasted,
    #[error("cannot listen at {url}: {cause}; choose another port with --redirect-url")]
    Listen { url: String, cause: std::io::Error },
    #[error("the browser did not come back within five minutes")]
    Timeout,
    #[error(transparent)]
    Login(#[from] Arc<LoginError>),
}

pub async fn run(options: Options) -> Result<(), Failure> {
    let config = Config::load(&options.loading.into_flags()?)?;
    let login = choose(logins(&config).await?, options.name.as_deref())?;
    let redirect = Redirect::new(options.redirect_url, options.paste).await?;
    let attempt = login.begin(&redirect.url).await?;
    writeln!(std::io::stderr(), "Log in to {} at this address:\n\n{}\n", login.name(), attempt.url)?;
    if !options.no_browser {
        open_browser(&attempt.url);
    }
    let done = format!("Logged in to {}. The tokens are in {}", login.name(), login.file().display());
    let outcome = tokio::time::timeout(BROWSER_TIMEOUT, redirect.complete(login, attempt)).await;
    let outcome = outcome.unwrap_or_else(|_| Err(CommandError::Timeout));
    if !outcome? {
        tracing::warn!(
            "the server gave no refresh token, so this login will expire; the scope offline_access may help"
        );
    }
    Ok(terminal::pass_on(&done)?)
}

async fn logins(config: &Config) -> Result<Vec<BrowserLogin>, Failure> {
    let secrets = Secrets::default();
    let of = |descriptions: Vec<&Description>| {
        let mut logins = Vec::new();
        for (api, description) in config.apis.values().zip(descriptions) {
            logins.extend(Credentials::new(config, api, description, &secrets, &CredentialCache::default())?.logins());
        }
        Ok::<_, SetupError>(logins)
    };
    match app::describe_all(config, &secrets).await {
        Ok(descriptions) => Ok(of(descriptions.iter().map(AsRef::as_ref).collect())?),
        // A description may itself be behind the login, and is not needed where the configuration has the addresses.
        Err(error) => of(vec![&Description::default(); config.apis.len()]).map_err(|_| error.into()),
    }
}

fn choose(mut logins: Vec<BrowserLogin>, name: Option<&str>) -> Result<BrowserLogin, CommandError> {
    if logins.is_empty() {
        return Err(CommandError::NoLogin);
    }
    let names = logins.iter().map(BrowserLogin::name).collect::<Vec<_>>().join(", ");
    logins.retain(|login| name.is_none_or(|name| login.name() == name));
    logins.pop().filter(|_| logins.is_empty()).ok_or(CommandError::Ambiguous { names })
}

/// No shell is involved, so the address stays one argument.
fn open_browser(url: &Url) {
    let mut command = match std::env::var_os("BROWSER").filter(|browser| !browser.is_empty()) {
        Some(browser) => Command::new(browser),
        None if cfg!(windows) => {
            let mut command = Command::new("rundll32");
            command.arg("url.dll,FileProtocolHandler");
            command
        }
        None => Command::new(if cfg!(target_os = "macos") { "open" } else { "xdg-open" }),
    };
    if let Err(error) =
        command.arg(url.as_str()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    {
        tracing::info!("no browser could be started ({error}); open the address yourself");
    }
}
