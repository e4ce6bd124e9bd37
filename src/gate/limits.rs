//! Rate limits by caller, tool and API, and the cap on calls in flight.
//!
//! A request is counted here even where Redis decides, so that limits do not start afresh when Redis goes down.

use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use foldhash::HashMap;

use super::Caller;
use super::ledger::{Ledger, Verdict};
use crate::config::{ApiId, Config, Rate, Selector, ToolAttributes};
use crate::memory::Account;
use crate::store::{Redis, Store, StoreError};
use crate::system::clock;

/// A caller may have this many calls in flight for each place that it leaves free: three quarters, if it is alone.
const CALLS_FOR_A_FREE_PLACE: usize = 3;

pub struct Limits {
    tools: Vec<(Selector, Rate)>,
    apis: Vec<(String, Option<Rate>)>,
    max_in_flight: usize,
    usage: Arc<Usage>,
    /// Where daily quotas outlast a restart without Redis.
    store: Option<Store>,
}

/// How much of the limits is in use.
#[derive(Default)]
pub struct Usage {
    ledger: Ledger,
    in_flight: Mutex<InFlight>,
}

#[derive(Default)]
struct InFlight {
    total: usize,
    by_caller: HashMap<Account, usize>,
}

impl Usage {
    fn in_flight(&self) -> MutexGuard<'_, InFlight> {
        self.in_flight.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One call in flight, until it is dropped.
pub struct CallSlot<'a> {
    usage: &'a Usage,
    account: Option<Account>,
}

impl Drop for CallSlot<'_> {
    fn drop(&mut self) {
        let mut in_flight = self.usage.in_flight();
        in_flight.total -= 1;
        if let Some(Entry::Occupied(mut held)) = self.account.map(|account| in_flight.by_caller.entry(account)) {
            *held.get_mut() -= 1;
            if *held.get() == 0 {
                held.remove();
            }
        }
    }
}

/// Written for the model.
#[derive(Debug, thiserror::Error)]
pub enum Limited {
    #[error("The rate limit of {rate} for {scope} is used up, so the request was not sent. Retry in {} s.", seconds(*wait))]
    Rate { scope: String, rate: Rate, wait: Duration },
    #[error("{0} calls are in flight, which is the limit (limits.in_flight), so this one was not made. Retry in 1 s.")]
    InFlight(usize),
    #[error(
        "You have {0} calls in flight, which is your share of limits.in_flight, so this one was not made. Retry in 1 s."
    )]
    Share(usize),
    #[error("{0} scripts are running, which is the limit (limits.scripts), so this one was not run. Retry in a while.")]
    Scripts(usize),
}

fn seconds(wait: Duration) -> u128 {
    wait.as_nanos().div_ceil(1_000_000_000).max(1)
}

/// One of a limited number of things under way, until it is dropped.
pub struct Slot<'a>(&'a AtomicUsize);

impl<'a> Slot<'a> {
    pub fn take(count: &'a AtomicUsize, max: usize) -> Option<Self> {
        let taken = count.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |now| (now < max).then_some(now + 1));
        taken.ok().map(|_| Self(count))
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// What a rate limit applies to.
enum Scope<'a> {
    Caller(&'a Caller),
    Tool(&'a str, &'a Selector),
    Api(&'a str),
}

impl Scope<'_> {
    /// The same after a reload, and on every replica.
    fn account(&self) -> String {
        match self {
            Self::Caller(caller) => format!("caller:{}", caller.account().as_str()),
            Self::Tool(name, selector) => format!("tool:{name}:{selector}"),
            Self::Api(name) => format!("api:{name}"),
        }
    }

    fn description(&self) -> String {
        match self {
            Self::Caller(caller) => format!("the caller {}", caller.name()),
            Self::Tool(name, _) => format!("the tool {name}"),
            Self::Api(_) => "this API".to_owned(),
        }
    }
}

impl Limits {
    pub fn new(config: &Config, usage: Arc<Usage>, store: &Store) -> Self {
        let store = config.has_store().then(|| store.clone());
        Self {
            tools: config.limits.tools.clone(),
            apis: config.apis.iter().map(|(name, api)| (name.clone(), api.rate_limit)).collect(),
            max_in_flight: config.limits.in_flight,
            usage,
            store,
        }
    }

    pub fn slot(&self, account: Option<Account>) -> Result<CallSlot<'_>, Limited> {
        let mut in_flight = self.usage.in_flight();
        let left = self.max_in_flight.checked_sub(in_flight.total + 1).ok_or(Limited::InFlight(self.max_in_flight))?;
        if let Some(account) = account {
            let held = in_flight.by_caller.entry(account).or_default();
            if *held > 0 && *held >= left.saturating_mul(CALLS_FOR_A_FREE_PLACE) {
                return Err(Limited::Share(*held));
            }
            *held += 1;
        }
        in_flight.total += 1;
        Ok(CallSlot { usage: &self.usage, account })
    }

    pub fn tool_selectors(&self) -> impl Iterator<Item = &Selector> {
        self.tools.iter().map(|(selector, _)| selector)
    }

    pub fn in_flight(&self) -> usize {
        self.usage.in_flight().total
    }

    pub async fn spend(
        &self,
        caller: &Caller,
        tool_and_step: [&ToolAttributes; 2],
        api: ApiId,
        redis: Option<&Redis>,
    ) -> Result<(), Limited> {
        let scopes = self.scopes(caller, tool_and_step, api);
        if scopes.is_empty() {
            return Ok(());
        }
        let accounts: Vec<_> = scopes.iter().map(|(scope, rate)| (scope.account(), *rate)).collect();
        let mut verdict = self.usage.ledger.spend(&accounts);
        let shared = match (&verdict, redis, &self.store) {
            (Verdict::Spent, Some(redis), _) => Box::pin(spend_shared(redis, &accounts)).await,
            (Verdict::Spent, None, Some(store)) if accounts.iter().any(|(_, rate)| rate.is_daily()) => {
                let stored = Box::pin(spend_stored(store, &accounts)).await;
                stored.inspect_err(|error| tracing::warn!("daily quotas are counted in memory alone: {error}")).ok()
            }
            _ => None,
        };
        if let Some(refused @ Verdict::Refused { .. }) = shared {
            self.usage.ledger.refund(&accounts);
            verdict = refused;
        }
        let Verdict::Refused { index, wait } = verdict else { return Ok(()) };
        let (scope, rate) = &scopes[index.min(scopes.len() - 1)];
        Err(Limited::Rate { scope: scope.description(), rate: *rate, wait })
    }

    /// The limits that hold for a request, in the order in which they are checked.
    fn scopes<'a>(
        &'a self,
        caller: &'a Caller,
        [tool, step]: [&'a ToolAttributes; 2],
        api: ApiId,
    ) -> Vec<(Scope<'a>, Rate)> {
        let mut scopes = Vec::from_iter(caller.rate().map(|rate| (Scope::Caller(caller), rate)));
        for (selector, rate) in &self.tools {
            // A step that is no operation has no name, and counts as its tool.
            let name = |attributes: &'a ToolAttributes| {
                attributes.names.first().or(tool.names.first()).map_or("", String::as_str)
            };
            let [own, of_step] = [tool, step].map(|attributes| selector.matches(attributes).then(|| name(attributes)));
            let names = own.into_iter().chain(of_step.filter(|_| of_step != own));
            scopes.extend(names.map(|name| (Scope::Tool(name, selector), *rate)));
        }
        if let (name, Some(rate)) = &self.apis[api] {
            scopes.push((Scope::Api(name), *rate));
        }
        scopes
    }
}

/// Takes one from each of the limits that replicas share, or from none. `None` where Redis does not answer.
async fn spend_shared(redis: &Redis, limits: &[(String, Rate)]) -> Option<Verdict> {
    let keys: Vec<_> = limits.iter().map(|(name, _)| name.as_str()).collect();
    let rates: Vec<_> = limits.iter().flat_map(|(_, rate)| [rate.count.get().into(), rate.period.as_secs()]).collect();
    let [position, wait] = redis.eval(include_str!("spend.lua"), &keys, &rates).await?.try_into().ok()?;
    let refused = |index| Verdict::Refused { index, wait: Duration::from_millis(wait) };
    Some(usize::try_from(position).ok()?.checked_sub(1).map_or(Verdict::Spent, refused))
}

/// Takes one from each of the daily quotas, or from none.
async fn spend_stored(store: &Store, limits: &[(String, Rate)]) -> Result<Verdict, StoreError> {
    for (index, (name, rate)) in limits.iter().enumerate().filter(|(_, (_, rate))| rate.is_daily()) {
        let count = store.add(name, 1, rate.period).await?;
        if count.value > rate.count.get().into() {
            for (name, rate) in limits[..=index].iter().filter(|(_, rate)| rate.is_daily()) {
                store.add(name, -1, rate.period).await?;
            }
            return Ok(Verdict::Refused {
                index,
                wait: count.resets_at.duration_since(clock::now()).unwrap_or_default(),
            });
        }
    }
    Ok(Verdict::Spent)
}
