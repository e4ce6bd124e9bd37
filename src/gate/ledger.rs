//! How much of each limit this process has spent.
//!
//! governor decides. Its state is kept where we can reach it, since a request that one limit refuses must cost the
//! others nothing, and what was spent must carry over to a changed rate.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use governor::clock::{Clock, MonotonicClock, Reference};
use governor::middleware::NoOpMiddleware;
use governor::nanos::Nanos;
use governor::state::{NotKeyed, StateStore};
use governor::{Quota, RateLimiter};

use crate::config::Rate;

pub enum Verdict {
    Spent,
    /// The limit at this index has nothing left.
    Refused {
        index: usize,
        wait: Duration,
    },
}

#[derive(Default)]
pub struct Ledger<C: Clock = MonotonicClock> {
    clock: C,
    accounts: Mutex<HashMap<String, Account<C>>>,
}

impl<C: Clock + Clone> Ledger<C> {
    /// Takes one from each named limit, or from none.
    pub fn spend(&self, limits: &[(String, Rate)]) -> Verdict {
        let mut accounts = self.accounts();
        for (index, (name, rate)) in limits.iter().enumerate() {
            if let Err(wait) = self.spend_one(&mut accounts, name, *rate) {
                refund(&accounts, &limits[..index]);
                return Verdict::Refused { index, wait };
            }
        }
        Verdict::Spent
    }

    pub fn refund(&self, limits: &[(String, Rate)]) {
        refund(&self.accounts(), limits);
    }

    fn spend_one(&self, accounts: &mut HashMap<String, Account<C>>, name: &str, rate: Rate) -> Result<(), Duration> {
        let spent = match accounts.get(name) {
            Some(account) if account.rate == rate && !account.has_lapsed() => return account.spend(),
            Some(account) => account.spent(),
            None => 0.0,
        };
        // Callers with a JWT come and go. Before the map grows, those with nothing spent make room.
        if accounts.len() == accounts.capacity() {
            accounts.retain(|_, account| account.spent() > 0.0);
            accounts.reserve(accounts.len());
        }
        let account = Account::new(rate, spent, self.clock.clone());
        let verdict = account.spend();
        accounts.insert(name.to_owned(), account);
        verdict
    }

    fn accounts(&self) -> MutexGuard<'_, HashMap<String, Account<C>>> {
        self.accounts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn refund<C: Clock>(accounts: &HashMap<String, Account<C>>, limits: &[(String, Rate)]) {
    for account in limits.iter().filter_map(|(name, _)| accounts.get(name)) {
        account.clear_at.set(account.clear_at.get().saturating_sub(interval(account.rate)));
    }
}

struct Account<C: Clock> {
    rate: Rate,
    opened: C::Instant,
    clear_at: ClearAt,
    limiter: RateLimiter<NotKeyed, ClearAt, C, NoOpMiddleware<C::Instant>>,
}

impl<C: Clock> Account<C> {
    fn new(rate: Rate, spent: f64, clock: C) -> Self {
        let quota = Quota::with_period(interval(rate)).unwrap_or(Quota::per_second(rate.count)).allow_burst(rate.count);
        let clear_at = ClearAt::default();
        clear_at.set(interval(rate).mul_f64(spent.min(rate.count.get().into())));
        Self { rate, opened: clock.now(), limiter: RateLimiter::new(quota, clear_at.clone(), clock), clear_at }
    }

    fn spend(&self) -> Result<(), Duration> {
        if self.rate.is_daily() {
            let spent = self.clear_at.get() + interval(self.rate);
            let wait = || self.rate.period.saturating_sub(self.age());
            return (spent <= self.rate.period).then(|| self.clear_at.set(spent)).ok_or_else(wait);
        }
        self.limiter.check().map_err(|refusal| refusal.wait_time_from(self.limiter.clock().now()))
    }

    /// How many requests have not been regained yet.
    fn spent(&self) -> f64 {
        let regained = if self.rate.is_daily() && !self.has_lapsed() { Duration::ZERO } else { self.age() };
        self.clear_at.get().saturating_sub(regained).div_duration_f64(interval(self.rate))
    }

    /// Whether it is a daily quota whose day is over.
    fn has_lapsed(&self) -> bool {
        self.rate.is_daily() && self.age() >= self.rate.period
    }

    fn age(&self) -> Duration {
        self.limiter.clock().now().duration_since(self.opened).into()
    }
}

/// The time in which one request is regained.
fn interval(rate: Rate) -> Duration {
    rate.period / rate.count.get()
}

/// All of governor's state: at what age of the account nothing will be spent. The ledger's lock guards it.
#[derive(Clone, Default)]
struct ClearAt(Arc<AtomicU64>);

impl ClearAt {
    fn get(&self) -> Duration {
        Duration::from_nanos(self.0.load(Ordering::Relaxed))
    }

    fn set(&self, age: Duration) {
        self.0.store(Nanos::from(age).as_u64(), Ordering::Relaxed);
    }
}

impl StateStore for ClearAt {
    type Key = NotKeyed;

    fn measure_and_replace<T, F, E>(&self, _: &NotKeyed, decide: F) -> Result<T, E>
    where
        F: Fn(Option<Nanos>) -> Result<(T, Nanos), E>,
    {
        let (outcome, next) = decide(Some(self.get().into()))?;
        self.set(next.into());
        Ok(outcome)
    }
}

#[cfg(test)]
mod tests {
    use governor::clock::FakeRelativeClock;

    use super::*;
    use crate::config::Setting;

    fn limit(name: &str, rate: &str) -> (String, Rate) {
        (name.to_owned(), Rate::parse(rate).unwrap())
    }

    /// How many requests pass at once.
    fn burst(ledger: &Ledger<FakeRelativeClock>, limits: &[(String, Rate)]) -> usize {
        (0..1000).take_while(|_| matches!(ledger.spend(limits), Verdict::Spent)).count()
    }

    #[test]
    fn quota_comes_back_evenly_and_never_beyond_the_burst() {
        let (ledger, limits) = (Ledger::default(), [limit("a", "6/m")]);
        assert_eq!(burst(&ledger, &limits), 6);
        ledger.clock.advance(Duration::from_secs(24));
        assert_eq!(burst(&ledger, &limits), 2);
        assert!(matches!(ledger.spend(&limits), Verdict::Refused { index: 0, wait } if wait.as_secs() == 6));
        ledger.clock.advance(Duration::from_secs(9999));
        assert_eq!(burst(&ledger, &limits), 6);
    }

    #[test]
    fn a_daily_quota_comes_back_whole_and_only_after_a_day() {
        let (ledger, limits, hour) = (Ledger::default(), [limit("a", "7/d")], Duration::from_secs(3600));
        assert_eq!(burst(&ledger, &limits), 7);
        ledger.clock.advance(23 * hour);
        assert!(matches!(ledger.spend(&limits), Verdict::Refused { index: 0, wait } if wait == hour));
        ledger.clock.advance(hour);
        assert_eq!([burst(&ledger, &limits), burst(&ledger, &[limit("a", "9/d")])], [7, 2]);
    }

    #[test]
    fn a_refused_request_costs_no_limit_anything() {
        let ledger = Ledger::default();
        let limits = [limit("caller", "5/h"), limit("tool", "2/h"), limit("api", "9/h")];
        assert_eq!([burst(&ledger, &limits), burst(&ledger, &limits)], [2, 0]);
        assert_eq!([burst(&ledger, &limits[..1]), burst(&ledger, &limits[2..])], [3, 7]);
    }

    #[test]
    fn what_was_spent_carries_over_to_another_rate() {
        let ledger = Ledger::default();
        assert_eq!(burst(&ledger, &[limit("a", "4/h")]), 4);
        assert_eq!(burst(&ledger, &[limit("a", "10/m")]), 6);
        assert_eq!(burst(&ledger, &[limit("a", "2/m")]), 0);
        ledger.clock.advance(Duration::from_secs(30));
        assert_eq!(burst(&ledger, &[limit("a", "2/m")]), 1);
    }

    #[test]
    fn only_accounts_with_nothing_spent_are_forgotten() {
        let ledger = Ledger::default();
        assert_eq!(burst(&ledger, &[limit("slow", "1/h")]), 1);
        for caller in 0..1000 {
            assert_eq!(burst(&ledger, &[limit(&caller.to_string(), "1/s")]), 1);
            ledger.clock.advance(Duration::from_secs(1));
        }
        assert!(ledger.accounts().len() < 20);
        assert_eq!(burst(&ledger, &[limit("slow", "1/h")]), 0);
    }
}
