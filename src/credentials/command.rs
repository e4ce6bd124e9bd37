//! A credential that a program prints, such as `gh auth token`.

use std::process::Stdio;
use std::time::{Duration, SystemTime};

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use super::cache::Token;
use super::error::{CommandFailure, TokenError, explanation};
use super::placement::Placement;
use crate::config::{self, Secret};
use crate::secrets::Secrets;
use crate::text::encoding;

const MAX_OUTPUT: u64 = 64 << 10;

pub struct TokenCommand {
    pub settings: config::Command,
    pub timeout: Duration,
    pub secrets: Secrets,
}

impl TokenCommand {
    pub async fn fetch(&self, placement: &Placement) -> Result<Token, TokenError> {
        let outcome = tokio::time::timeout(self.timeout, self.run(placement)).await;
        outcome
            .unwrap_or(Err(CommandFailure::Timeout(self.timeout)))
            .map_err(|cause| TokenError::Command { program: self.settings.program.clone(), cause })
    }

    async fn run(&self, placement: &Placement) -> Result<Token, CommandFailure> {
        let started_at = SystemTime::now();
        // On stdio, our own input and output carry the protocol.
        let mut child = Command::new(&self.settings.program)
            .args(&self.settings.arguments)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let stderr = tokio::spawn(read(child.stderr.take()));
        let printed = read(child.stdout.take()).await?;
        let status = child.wait().await?;
        let printed = encoding::decode(printed, None).text;
        if status.success() {
            // A helper that it left running may hold its standard error open.
            stderr.abort();
            return Ok(Token::new(Secret::new(&printed), started_at, self.settings.every, placement)?);
        }
        let mut secrets = self.secrets.clone();
        secrets.add_private(printed.trim());
        let complaint = stderr.await.ok().and_then(Result::ok).unwrap_or_default();
        Err(CommandFailure::Failed { status, explanation: explanation(&complaint, &secrets) })
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> Result<Vec<u8>, CommandFailure> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        pipe.take(MAX_OUTPUT + 1).read_to_end(&mut bytes).await?;
    }
    if bytes.len() as u64 > MAX_OUTPUT { Err(CommandFailure::TooLong(MAX_OUTPUT)) } else { Ok(bytes) }
}
