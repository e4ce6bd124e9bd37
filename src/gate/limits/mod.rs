//! Rate limits by caller, tool and API, and the cap on calls in flight.
//!
//! A request is counted here even where Redis decides, so that limits do not start afresh when Redis goes down.

mod ledger;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use self::ledger::Ledger;
use super::Caller;
use super::redis::{Redis, Verdict};
use crate::config::{Config, Rate, Selector, ToolAttributes};

pub struct Limits {
    tools: Vec<(Selector, Rate)>,
    apis: Vec<(String, Option<Rate>)>,
    most_in_flight: usize,
    lasting: Arc<Lasting>,
}

/// What outlives a reload.
#[derive(Default)]
struct Lasting {
    ledger: Ledger,
    in_flight: AtomicUsize,
}

/// Written for the model.
#[derive(Debug, thiserror::Error)]
pub enum Limited {
    #[error("The rate limit of {rate} for {holder} is used up, so the request was not sent. Retry in {} s.", seconds(*wait))]
    Rate { holder: String, rate: Rate, wait: Duration },
    #[error("{0} calls are in flight, which is the limit (limits.in_flight), so this one was not made. Retry in 1 s.")]
    InFlight(usize),
}

fn seconds(wait: Duration) -> u128 {
    wait.as_nanos().div_ceil(1_000_000_000).max(1)
}

/// One call in flight.
pub struct Slot<'a>(&'a AtomicUsize);

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Whose limit it is.
enum Holder<'a> {
    Caller(&'a Caller),
    Tool(&'a str, &'a Selector),
    Api(&'a str),
}

impl Holder<'_> {
    /// The same after a reload, and on every replica.
    fn account(&self) -> String {
        match self {
            Self::Caller(caller) => format!("caller:{}", caller.owner().as_str()),
            Self::Tool(name, selector) => format!("tool:{name}:{selector}"),
            Self::Api(name) => format!("api:{name}"),
        }
    }

    fn wording(&self) -> String {
        match self {
            Self::Caller(caller) => format!("the caller {}", caller.name()),
            Self::Tool(name, _) => format!("the tool {name}"),
            Self::Api(_) => "this API".to_owned(),
        }
    }
}

impl Limits {
    pub fn new(config: &Config, previous: Option<&Self>) -> Self {
        Self {
            tools: config.limits.tools.clone(),
            apis: config.apis.iter().map(|(name, api)| (name.clone(), api.rate_limit)).collect(),
            most_in_flight: config.limits.in_flight,
            lasting: previous.map(|previous| previous.lasting.clone()).unwrap_or_default(),
        }
    }

    pub fn slot(&self) -> Result<Slot<'_>, Limited> {
        let (count, most) = (&self.lasting.in_flight, self.most_in_flight);
        let taken = count.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |now| (now < most).then_some(now + 1));
        taken.map(|_| Slot(count)).map_err(|_| Limited::InFlight(most))
    }

    pub fn tool_selectors(&self) -> impl Iterator<Item = &Selector> {
        self.tools.iter().map(|(selector, _)| selector)
    }

    pub fn in_flight(&self) -> usize {
        self.lasting.in_flight.load(Ordering::Relaxed)
    }

    pub async fn spend(
        &self,
        caller: &Caller,
        tool_and_step: [&ToolAttributes; 2],
        api: usize,
        redis: Option<&Redis>,
    ) -> Result<(), Limited> {
        let holders = self.holders(caller, tool_and_step, api);
        if holders.is_empty() {
            return Ok(());
        }
        let accounts: Vec<_> = holders.iter().map(|(holder, rate)| (holder.account(), *rate)).collect();
        let mut verdict = self.lasting.ledger.spend(&accounts);
        if let (Verdict::Spent, Some(redis)) = (&verdict, redis)
            && let Some(refused @ Verdict::Refused { .. }) = Box::pin(redis.spend(&accounts)).await
        {
            self.lasting.ledger.refund(&accounts);
            verdict = refused;
        }
        let Verdict::Refused { index, wait } = verdict else { return Ok(()) };
        let (holder, rate) = &holders[index.min(holders.len() - 1)];
        Err(Limited::Rate { holder: holder.wording(), rate: *rate, wait })
    }

    /// The limits that hold for a request, in the order in which they are checked.
    fn holders<'a>(
        &'a self,
        caller: &'a Caller,
        [tool, step]: [&'a ToolAttributes; 2],
        api: usize,
    ) -> Vec<(Holder<'a>, Rate)> {
        let mut holders = Vec::from_iter(caller.rate().map(|rate| (Holder::Caller(caller), rate)));
        for (selector, rate) in &self.tools {
            // A step that is no operation has no name, and counts as its tool.
            let name = |attributes: &'a ToolAttributes| {
                attributes.names.first().or(tool.names.first()).map_or("", String::as_str)
            };
            let [own, of_step] = [tool, step].map(|attributes| selector.matches(attributes).then(|| name(attributes)));
            let names = own.into_iter().chain(of_step.filter(|_| of_step != own));
            holders.extend(names.map(|name| (Holder::Tool(name, selector), *rate)));
        }
        if let Some((name, Some(rate))) = self.apis.get(api) {
            holders.push((Holder::Api(name), *rate));
        }
        holders
    }
}
