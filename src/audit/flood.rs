//! Keeps a caller's refused calls from filling the disk. Past an allowance they are counted, and one record stands
//! for many. A refused call has sent nothing, so the trail still has every request.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::Outcome;

const WINDOW: Duration = Duration::from_secs(60);
/// The bytes of one caller's refusals that are recorded in full in each window: about 800 usual records.
const ALLOWANCE: usize = 256 << 10;
/// How long refusals are counted before their record is written.
pub const SUMMARY_DELAY: Duration = Duration::from_secs(5);
/// Counted refusals are answered so far apart, or a flood on many connections would keep a serving thread busy.
const PACE: Duration = Duration::from_millis(5);
const MAX_DELAY: Duration = Duration::from_secs(2);
/// Stands for the tool or the reason, where the counted calls differ in it.
const SEVERAL: &str = "(several)";

/// A caller's name, and the kind of its token.
type Who = (String, Option<&'static str>);

#[derive(Default)]
pub struct Floods {
    window_began: Option<Instant>,
    recorded: HashMap<Who, usize>,
    /// When each flooding caller's latest refusal is to be answered.
    turns: HashMap<Who, Instant>,
    counted: HashMap<(Who, &'static str), Summary>,
}

/// Refused calls of one caller with one outcome.
pub struct Summary {
    pub caller: String,
    pub via: Option<&'static str>,
    pub tool: String,
    pub outcome: Outcome,
    pub reason: Option<String>,
    /// That of the first.
    pub trace_id: String,
    pub began: Instant,
    pub count: u64,
}

impl Floods {
    /// Whether a record of this size is within the caller's allowance. It is then taken from that.
    pub fn allows(&mut self, who: Who, size: usize, now: Instant) -> bool {
        if self.window_began.is_none_or(|began| now.duration_since(began) >= WINDOW) {
            (self.window_began, self.recorded) = (Some(now), HashMap::default());
            self.turns.clear();
        }
        let recorded = self.recorded.entry(who.clone()).or_default();
        *recorded = recorded.saturating_add(size);
        if *recorded <= ALLOWANCE {
            return true;
        }
        self.turns.entry(who).and_modify(|turn| *turn = (*turn + PACE).clamp(now, now + MAX_DELAY)).or_insert(now);
        false
    }

    /// How long to hold back the answer to the caller's latest refusal.
    pub fn delay(&self, who: &Who, now: Instant) -> Duration {
        self.turns.get(who).map(|turn| turn.saturating_duration_since(now)).unwrap_or_default()
    }

    /// Counts a refusal. `true` where nothing was counted before it, so that a record has to be scheduled.
    pub fn count(&mut self, one: Summary) -> bool {
        let is_first = self.counted.is_empty();
        let key = ((one.caller.clone(), one.via), one.outcome.name());
        if let Some(all) = self.counted.get_mut(&key) {
            all.count += one.count;
            if all.tool != one.tool {
                all.tool = SEVERAL.into();
            }
            if all.reason != one.reason {
                all.reason = Some(SEVERAL.into());
            }
        } else {
            self.counted.insert(key, one);
        }
        is_first
    }

    pub fn take_summaries(&mut self) -> Vec<Summary> {
        std::mem::take(&mut self.counted).into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_caller_has_an_allowance_of_its_own_in_each_window() {
        let (mut floods, start) = (Floods::default(), Instant::now());
        let mut allows = |name: &str, after| floods.allows((name.into(), None), ALLOWANCE, start + after);
        let early = [allows("ann", Duration::ZERO), allows("ann", WINDOW / 2), allows("bob", WINDOW / 2)];
        assert_eq!((early, allows("ann", WINDOW)), ([true, false, true], true));
    }

    #[test]
    fn a_flood_is_answered_at_a_pace_and_nobody_else_waits() {
        let (mut floods, now) = (Floods::default(), Instant::now());
        let [ann, bob]: [Who; 2] = ["ann", "bob"].map(|name| (name.into(), None));
        let delays: Vec<_> = std::iter::repeat_with(|| {
            floods.allows(ann.clone(), ALLOWANCE, now);
            floods.delay(&ann, now)
        })
        .take(1000)
        .collect();
        assert_eq!((&delays[..4], delays[999]), (&[Duration::ZERO, Duration::ZERO, PACE, PACE * 2][..], MAX_DELAY));
        assert_eq!(floods.delay(&bob, now), Duration::ZERO);
    }
}
