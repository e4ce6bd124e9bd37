//! `tollbridge revoke`

use std::path::PathBuf;

use super::{Failure, terminal};
use crate::config::{Config, Flags};
use crate::identity::sign_in::People;
use crate::secrets::Secrets;
use crate::store::StoreState;
use crate::text::escape::Escaped;
use crate::text::nearest::did_you_mean;

/// Sign a person out of every client at once, and forget their tokens
#[derive(clap::Args)]
#[command(after_help = "They can sign in again for as long as the provider and `sign_in.roles` let them.\n\n\
    Example:\n  tollbridge revoke -c tollbridge.yaml ann")]
pub struct Options {
    /// Their name as the audit records have it, or their subject at the provider
    name: String,
    /// The server's configuration file
    #[arg(short, long, value_name = "FILE", env = "TOLLBRIDGE_CONFIG")]
    config: PathBuf,
}

pub async fn run(Options { name, config }: Options) -> Result<(), Failure> {
    let config = Config::load(&Flags { config: Some(config), ..Flags::default() })?;
    let settings = config.sign_in.as_ref().ok_or(Failure::Error("the configuration has no `sign_in`".to_owned()))?;
    let people = People::new(settings, StoreState::default().get(&config, &Secrets::default())?)?;
    let all = people.all().await?;
    // A name is not unique, and signing out one too many is the lesser harm.
    let meant: Vec<_> = all.iter().filter(|person| person.name == name || person.subject == name).collect();
    if meant.is_empty() {
        let hint = did_you_mean(&name, all.iter().map(|person| person.name.as_str()));
        return Err(Failure::Error(format!("nobody called `{name}` is signed in{hint}")));
    }
    for person in meant {
        people.remove(person).await?;
        let (name, subject) = (Escaped(&person.name), Escaped(&person.subject));
        let clients = terminal::counted(person.clients.len(), "client");
        terminal::show(&format!("Signed {name} (subject {subject}) out of {clients}.\n"))?;
    }
    Ok(())
}
