//! Renews the tokens that the provider and the services have issued for a person, and asks whether they may stay.

use std::sync::Arc;

use super::SignIn;
use super::provider::ProviderError;
use super::record::{HeldTokens, Record};
use super::tokens::PersonId;
use crate::credentials::CodeClient;
use crate::store::StoreError;
use crate::text::escape::Escaped;

#[derive(Debug, thiserror::Error)]
pub enum RenewalError {
    #[error("the tokens are no longer good")]
    Ended,
    #[error(transparent)]
    Provider(#[from] ProviderError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the renewal was interrupted")]
    Interrupted,
}

impl SignIn {
    /// Renews a service's tokens, or with none the provider's. Where they are no longer `stale`, somebody else has.
    ///
    /// A refresh token may be good only once. So one process at a time spends it, under a lease, and in a task that no
    /// client can cancel between the provider's answer and the store.
    pub(super) async fn renew(
        self: &Arc<Self>,
        person: &PersonId,
        service: Option<&Arc<CodeClient>>,
        stale: Option<HeldTokens>,
    ) -> Result<(), RenewalError> {
        let (this, person, service) = (self.clone(), person.clone(), service.cloned());
        let task = tokio::spawn(async move {
            let service = service.as_deref();
            let _lease = this.people.lease(&person, service.map_or("provider", |service| &service.id)).await?;
            this.renew_alone(&person, service, stale).await
        });
        task.await.unwrap_or(Err(RenewalError::Interrupted))
    }

    async fn renew_alone(
        &self,
        person: &PersonId,
        service: Option<&CodeClient>,
        stale: Option<HeldTokens>,
    ) -> Result<(), RenewalError> {
        let record = self.people.get(person).await?.ok_or(RenewalError::Ended)?;
        let mut held = record.tokens(service).ok_or(RenewalError::Ended)?.clone();
        if stale.is_some_and(|stale| stale != held) {
            return Ok(());
        }
        let (name, issuer) = (record.profile.name(&self.settings), service.unwrap_or(&self.provider.client));
        match self.ask_issuer(person, &record, service, &mut held).await {
            Err(RenewalError::Provider(error)) if error.is_final() => {
                // A new sign-in may have brought other tokens meanwhile.
                let release =
                    |record: &mut Record| (record.tokens(service) == Some(&held)).then(|| record.release(service));
                if matches!(self.people.update(person, release).await?, Some(None)) {
                    return Ok(());
                }
                tracing::info!("{} has to sign in to {} again: {error}", Escaped(&name), issuer.name);
                Err(RenewalError::Ended)
            }
            Err(error) => {
                self.refusals.write(format_args!("no renewal by {} for {}: {error}", issuer.name, Escaped(&name)));
                Err(error)
            }
            Ok(()) => Ok(()),
        }
    }

    /// New tokens are stored before anything else can fail, and `held` follows.
    async fn ask_issuer(
        &self,
        person: &PersonId,
        record: &Record,
        service: Option<&CodeClient>,
        held: &mut HeldTokens,
    ) -> Result<(), RenewalError> {
        let mut id_token = None;
        if let Some(refresh) = &held.refresh {
            let issued =
                service.unwrap_or(&self.provider.client).refresh(refresh).await.map_err(ProviderError::from)?;
            let replace = |record: &mut Record| {
                if record.tokens(service) == Some(held) {
                    record.hold(service, &issued);
                }
                record.tokens(service).cloned()
            };
            *held = self.people.update(person, replace).await?.flatten().ok_or(RenewalError::Ended)?;
            id_token = issued.id_token;
        } else if service.is_some() || held.has_expired() || !record.profile.has_user_endpoint() {
            return Err(ProviderError::Unrenewable.into());
        }
        if service.is_none() {
            let profile = self.provider.identify_again(&record.profile, &held.access, id_token.as_ref()).await?;
            self.people.update(person, |record| record.vouch(profile.clone())).await?.ok_or(RenewalError::Ended)?;
        }
        Ok(())
    }
}
