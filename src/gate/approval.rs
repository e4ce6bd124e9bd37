//! The `requestState` that carries a question to a stateless client and back.
//!
//! Nothing is stored when one is issued, so any replica with the key can redeem it. It holds a version, an expiry, a
//! nonce, and an HMAC of those and of the call that it was issued for. Only spent ones are remembered.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::hmac;
use serde_json::{Map, Value};

use super::{Caller, GateError, fingerprint};
use crate::config::Secret;
use crate::store::Redis;
use crate::system::random;

const VERSION: u8 = 1;
pub const APPROVAL_TTL: Duration = Duration::from_secs(600);

/// The call that an approval is for: this caller, this tool, these arguments.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Subject([u8; 32]);

impl Subject {
    pub fn of(caller: &Caller, tool: &str, arguments: &Map<String, Value>) -> Self {
        // A client may write the same arguments in another order when it repeats the call.
        let mut arguments = Value::Object(arguments.clone());
        arguments.sort_all_objects();
        Self(fingerprint([caller.owner().as_str(), tool, &arguments.to_string()].map(str::as_bytes)))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadApproval {
    #[error("this requestState was not issued for this caller, tool and arguments; call again without it")]
    Foreign,
    #[error("this approval has expired; call again without requestState")]
    Expired,
    #[error("this approval has been used; call again without requestState")]
    Spent,
    #[error("Redis cannot be reached to check that this approval is unused, so the call was not made; retry later")]
    Unchecked,
}

pub struct Approvals {
    key: hmac::Key,
    old_keys: Vec<hmac::Key>,
    /// With the count of those issued, this makes a nonce that no other process makes.
    process: u64,
    book: Arc<ApprovalBook>,
}

/// What a process knows of its approvals, across reloads.
pub struct ApprovalBook {
    /// The key where none is configured, and the process's id. `None` where the system gives no random numbers.
    random: Option<([u8; 32], u64)>,
    issued: AtomicU64,
    spent: Mutex<BTreeSet<Ticket>>,
}

impl Default for ApprovalBook {
    fn default() -> Self {
        let random = random::bytes().zip(random::bytes().map(u64::from_be_bytes));
        Self { random, issued: AtomicU64::new(0), spent: Mutex::default() }
    }
}

/// Ordered by expiry.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Ticket {
    /// Seconds since 1970.
    expires: u64,
    nonce: u128,
}

impl Ticket {
    fn bytes(self) -> Vec<u8> {
        [&[VERSION][..], &self.expires.to_be_bytes(), &self.nonce.to_be_bytes()].concat()
    }

    /// The ticket, and the signature after it.
    fn read(state: &[u8]) -> Option<(Self, &[u8])> {
        let (expires, rest) = state.strip_prefix(&[VERSION])?.split_first_chunk()?;
        let (nonce, signature) = rest.split_first_chunk()?;
        Some((Self { expires: u64::from_be_bytes(*expires), nonce: u128::from_be_bytes(*nonce) }, signature))
    }

    fn signed_text(self, subject: &Subject) -> Vec<u8> {
        [b"tollbridge approval".as_slice(), &self.bytes(), &subject.0].concat()
    }
}

impl Approvals {
    pub fn new(key: Option<&Secret>, book: Arc<ApprovalBook>) -> Result<Self, GateError> {
        let (own_key, process) = book.random.ok_or(GateError::NoRandomness)?;
        let key = key.map_or(own_key.as_slice(), |key| key.expose().as_bytes());
        Ok(Self { key: hmac::Key::new(hmac::HMAC_SHA256, key), old_keys: Vec::new(), process, book })
    }

    /// Also redeems what a replica with one of these keys has issued.
    pub fn accepting(self, old_keys: &[Secret]) -> Self {
        let old_keys = old_keys.iter().map(|key| hmac::Key::new(hmac::HMAC_SHA256, key.expose().as_bytes()));
        Self { old_keys: old_keys.collect(), ..self }
    }

    pub fn issue(&self, subject: &Subject) -> String {
        self.issue_until(subject, now() + APPROVAL_TTL.as_secs())
    }

    fn issue_until(&self, subject: &Subject, expires: u64) -> String {
        let number = self.book.issued.fetch_add(1, Ordering::Relaxed);
        let ticket = Ticket { expires, nonce: u128::from(self.process) << 64 | u128::from(number) };
        let signature = hmac::sign(&self.key, &ticket.signed_text(subject));
        URL_SAFE_NO_PAD.encode([&ticket.bytes(), signature.as_ref()].concat())
    }

    pub async fn redeem(&self, subject: &Subject, state: &str, redis: Option<&Redis>) -> Result<(), BadApproval> {
        let state = URL_SAFE_NO_PAD.decode(state).map_err(|_| BadApproval::Foreign)?;
        let (ticket, signature) = Ticket::read(&state).ok_or(BadApproval::Foreign)?;
        let is_signed_by = |key| hmac::verify(key, &ticket.signed_text(subject), signature).is_ok();
        if !is_signed_by(&self.key) && !self.old_keys.iter().any(is_signed_by) {
            return Err(BadApproval::Foreign);
        }
        if ticket.expires <= now() {
            return Err(BadApproval::Expired);
        }
        if let Some(redis) = redis {
            // It is remembered for twice its life, since replicas' clocks differ.
            let name = format!("approval:{:x}", ticket.nonce);
            if !Box::pin(redis.claim(&name, 2 * APPROVAL_TTL)).await.ok_or(BadApproval::Unchecked)? {
                return Err(BadApproval::Spent);
            }
        }
        // This process remembers it too, since a Redis that restarts may forget.
        let mut spent = self.book.spent.lock().unwrap_or_else(PoisonError::into_inner);
        while spent.first().is_some_and(|oldest| oldest.expires + APPROVAL_TTL.as_secs() < now()) {
            spent.pop_first();
        }
        if spent.insert(ticket) { Ok(()) } else { Err(BadApproval::Spent) }
    }
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SUBJECT: Subject = Subject([7; 32]);

    #[tokio::test]
    async fn an_approval_expires() {
        let approvals = Approvals::new(None, Arc::default()).unwrap();
        let state = approvals.issue_until(&SUBJECT, now());
        assert_eq!(approvals.redeem(&SUBJECT, &state, None).await, Err(BadApproval::Expired));
    }

    #[tokio::test]
    async fn no_bit_of_an_approval_can_be_changed() {
        let approvals = Approvals::new(None, Arc::default()).unwrap();
        let state = approvals.issue(&SUBJECT);
        let bytes = URL_SAFE_NO_PAD.decode(&state).unwrap();
        for bit in 0..bytes.len() * 8 {
            let mut changed = bytes.clone();
            changed[bit / 8] ^= 1 << (bit % 8);
            let redeemed = approvals.redeem(&SUBJECT, &URL_SAFE_NO_PAD.encode(changed), None).await;
            assert_eq!(redeemed, Err(BadApproval::Foreign), "bit {bit}");
        }
        assert_eq!(approvals.redeem(&SUBJECT, &state, None).await, Ok(()));
    }

    #[tokio::test]
    async fn an_approval_outlasts_the_rotation_of_its_key() {
        let with_key = |key| Approvals::new(Some(&Secret::new(key)), Arc::default()).unwrap();
        let state = with_key("old").issue(&SUBJECT);
        assert_eq!(with_key("new").redeem(&SUBJECT, &state, None).await, Err(BadApproval::Foreign));
        assert_eq!(with_key("new").accepting(&[Secret::new("old")]).redeem(&SUBJECT, &state, None).await, Ok(()));
    }

    #[tokio::test]
    async fn a_reload_keeps_open_approvals_open_and_spent_ones_spent() {
        let before = Approvals::new(None, Arc::default()).unwrap();
        let (open, spent) = (before.issue(&SUBJECT), before.issue(&SUBJECT));
        before.redeem(&SUBJECT, &spent, None).await.unwrap();
        let after = Approvals::new(None, before.book.clone()).unwrap();
        assert_eq!(after.redeem(&SUBJECT, &open, None).await, Ok(()));
        assert_eq!(after.redeem(&SUBJECT, &spent, None).await, Err(BadApproval::Spent));
    }
}
