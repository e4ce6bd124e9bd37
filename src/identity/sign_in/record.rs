//! All that is kept about one person. It is one record, so that each change of it is atomic, a request reads the store
//! once, and nothing that one person does can take another's room.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::clients::ClientLabel;
use super::provider::Profile;
use super::tokens::{Digest, Token, now};
use crate::credentials::{CodeClient, Issued};

const CODE_TTL: u64 = 120;
/// How long a grant lasts without a refresh.
const GRANT_TTL: u64 = 30 * 24 * 3600;
/// How long a record lasts that has no grant and no service's token.
const UNUSED_TTL: u64 = 600;
const MAX_CODES: usize = 8;
const MAX_GRANTS: usize = 32;
/// A client may still be using its last token as it fetches the next.
const MAX_ACCESS_TOKENS: usize = 2;
const MAX_FINISHED_FLOWS: usize = 16;
/// So long before its end, another's token is renewed.
const RENEWAL_MARGIN: u64 = 30;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub profile: Profile,
    /// When the provider last said that the person may be here.
    pub vouched_at: u64,
    /// `None` once the person is signed out.
    provider: Option<HeldTokens>,
    /// By the id of the service's client.
    services: BTreeMap<String, HeldTokens>,
    /// The oldest first, as in the lists below.
    codes: Vec<Code>,
    pub grants: Vec<Grant>,
    /// The `state` of the latest flows, each of which is good once.
    finished: Vec<String>,
}

/// What the provider or a service has issued for the person.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct HeldTokens {
    pub access: String,
    pub refresh: Option<String>,
    pub renew_at: Option<u64>,
    expires_at: Option<u64>,
}

/// What a client has to show to redeem a code.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Code {
    pub digest: Digest,
    pub client: ClientLabel,
    pub redirect: Digest,
    pub challenge: Digest,
    pub issued_at: u64,
}

/// One client that the person has let in.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    /// The code that it began with.
    pub code: Code,
    family: Digest,
    pub refresh: Digest,
    /// Each with its expiry.
    access: Vec<(Digest, u64)>,
    pub refreshed_at: u64,
}

impl Record {
    pub fn new(profile: Profile) -> Self {
        let (services, codes, grants, finished) = Default::default();
        Self { profile, vouched_at: now(), provider: None, services, codes, grants, finished }
    }

    /// How long the store has to keep it.
    pub fn ttl(&self) -> Duration {
        Duration::from_secs(if self.grants.is_empty() && self.services.is_empty() { UNUSED_TTL } else { GRANT_TTL })
    }

    pub fn drop_expired(&mut self) {
        let now = now();
        self.codes.retain(|code| now < code.issued_at + CODE_TTL);
        self.grants.retain(|grant| now < grant.refreshed_at + GRANT_TTL);
    }

    pub fn vouch(&mut self, profile: Profile) {
        (self.profile, self.vouched_at) = (profile, now());
    }

    /// The tokens of a service, or with none those of the provider.
    pub fn tokens(&self, service: Option<&CodeClient>) -> Option<&HeldTokens> {
        service.map_or(self.provider.as_ref(), |service| self.services.get(&service.id))
    }

    /// Some providers give a refresh token only the first time, so the earlier one stays until there is another.
    pub fn hold(&mut self, service: Option<&CodeClient>, issued: &Issued) {
        let lifetime = issued.lifetime.map(|lifetime| lifetime.as_secs());
        let refresh = issued.refresh.as_ref().map(|refresh| refresh.expose().to_owned());
        let tokens = HeldTokens {
            access: issued.access.expose().to_owned(),
            refresh: refresh.or_else(|| self.tokens(service)?.refresh.clone()),
            renew_at: lifetime.map(|lifetime| now() + lifetime - RENEWAL_MARGIN.min(lifetime / 4)),
            expires_at: lifetime.map(|lifetime| now() + lifetime),
        };
        match service {
            Some(service) => drop(self.services.insert(service.id.clone(), tokens)),
            None => self.provider = Some(tokens),
        }
    }

    /// Without the provider's tokens the person is signed out of every client. Their services wait for their return.
    pub fn release(&mut self, service: Option<&CodeClient>) {
        if let Some(service) = service {
            self.services.remove(&service.id);
        } else {
            (self.provider, self.codes, self.grants) = (None, Vec::new(), Vec::new());
        }
    }

    /// Whether this is the first end of the flow with this `state`.
    pub fn finish_flow(&mut self, state: &str) -> bool {
        let is_first = self.finished.iter().all(|known| known != state);
        push_within(&mut self.finished, state.to_owned(), MAX_FINISHED_FLOWS);
        is_first
    }

    pub fn add_code(&mut self, code: Code) {
        push_within(&mut self.codes, code, MAX_CODES);
    }

    pub fn take_code(&mut self, digest: &Digest) -> Option<Code> {
        self.codes.extract_if(.., |code| code.digest == *digest).next()
    }

    /// Past the bound, the grant that has gone longest without a refresh ends.
    pub fn add_grant(&mut self, grant: Grant) {
        push_within(&mut self.grants, grant, MAX_GRANTS);
    }

    pub fn take_grant(&mut self, is_meant: impl Fn(&Grant) -> bool) -> Option<Grant> {
        self.grants.extract_if(.., |grant| is_meant(grant)).next()
    }
}

impl HeldTokens {
    pub fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|time| time <= now())
    }

    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|time| time <= now())
    }
}

impl Grant {
    pub fn new(code: Code, refresh: &Token) -> Self {
        let family = Digest::of(&refresh.family);
        Self { code, family, refresh: refresh.digest(), access: Vec::new(), refreshed_at: now() }
    }

    pub fn rotated(mut self, refresh: &Token, access: &Token, expires_at: u64) -> Self {
        push_within(&mut self.access, (access.digest(), expires_at), MAX_ACCESS_TOKENS);
        Self { refresh: refresh.digest(), refreshed_at: now(), ..self }
    }

    /// Whether this is one of its refresh tokens, spent or not.
    pub fn has_issued(&self, refresh: &Token) -> bool {
        self.family == Digest::of(&refresh.family)
    }

    pub fn expiry_of(&self, access: &Digest) -> Option<u64> {
        let (_, expiry) = self.access.iter().find(|(known, _)| known == access)?;
        Some((*expiry).min(self.refreshed_at + GRANT_TTL))
    }
}

fn push_within<T>(list: &mut Vec<T>, item: T, bound: usize) {
    list.push(item);
    list.drain(..list.len().saturating_sub(bound));
}

#[cfg(test)]
mod tests {
    use super::super::tokens::{PersonId, TokenKind};
    use super::*;

    fn code(text: &str, age: u64) -> Code {
        let digest = Digest::of(text);
        let client = ClientLabel { id: digest.clone(), name: text.to_owned() };
        Code { client, redirect: digest.clone(), challenge: digest.clone(), digest, issued_at: now() - age }
    }

    fn grant(client: &str, age: u64) -> Grant {
        let refresh = Token::new(TokenKind::Refresh, &PersonId::of("", "")).unwrap();
        Grant { refreshed_at: now() - age, ..Grant::new(code(client, 0), &refresh) }
    }

    fn clients(record: &Record) -> Vec<&str> {
        record.grants.iter().map(|grant| grant.code.client.name.as_str()).collect()
    }

    #[test]
    fn old_codes_and_idle_grants_expire() {
        let mut record = Record::new(Profile::imagined(serde_json::Map::new()));
        record.add_code(code("old", CODE_TTL));
        record.add_code(code("new", 0));
        record.add_grant(grant("idle", GRANT_TTL));
        record.add_grant(grant("busy", CODE_TTL));
        record.drop_expired();
        assert_eq!(["old", "new"].map(|text| record.take_code(&Digest::of(text)).is_some()), [false, true]);
        assert_eq!(clients(&record), ["busy"]);
    }

    #[test]
    fn past_the_bound_the_oldest_grant_ends() {
        let mut record = Record::new(Profile::imagined(serde_json::Map::new()));
        (0..=MAX_GRANTS).for_each(|number| record.add_grant(grant(&number.to_string(), 0)));
        assert_eq!((clients(&record).len(), clients(&record)[0]), (MAX_GRANTS, "1"));
    }
}
