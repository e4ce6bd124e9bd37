//! `audit verify` and `audit show`.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::convert::Infallible;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use clap::builder::PossibleValue;
use wildmatch::WildMatch;

use super::Failure;
use super::terminal::counted;
use crate::audit::{Outcome, Record, Seal, each_line, verify};
use crate::config::{self, Secret};
use crate::text::escape::Escaped;

/// Check an audit file's chain, or list its records
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tollbridge audit verify audit.jsonl\n  \
    tollbridge audit show audit.jsonl --caller ci --outcome denied,limited --since 24h")]
pub struct Options {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    Verify(Verify),
    Show(Show),
}

pub fn run(options: &Options) -> Result<(), Failure> {
    let mut out = BufWriter::new(io::stdout().lock());
    match &options.action {
        Action::Verify(verify) => verify.run(&mut out)?,
        Action::Show(show) => match show.run(&mut out).and_then(|()| out.flush()) {
            // `head` has seen enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
            shown => shown?,
        },
    }
    Ok(out.flush()?)
}

/// Check the chain, and exit with 1 where it is broken
#[derive(clap::Args)]
#[command(after_help = "The key of a keyed chain is read from TOLLBRIDGE_AUDIT_KEY, or TOLLBRIDGE_AUDIT_KEY_FILE.")]
struct Verify {
    /// The audit file; those rotated out of it are read too
    file: PathBuf,
    /// A head that an earlier run printed; it must still be in the chain
    #[arg(long, value_name = "SEAL")]
    anchor: Option<Seal>,
}

impl Verify {
    fn run(&self, out: &mut impl Write) -> Result<(), Failure> {
        let key = config::variable("TOLLBRIDGE_AUDIT_KEY")?.map(|key| Secret::new(&key));
        let found = verify(&self.file, key.as_ref().map(Secret::expose), self.anchor)?;
        writeln!(out, "The chain is unbroken: {}.", counted(found.records, "record"))?;
        if let Some(follows) = found.follows {
            writeln!(out, "It goes on from a file that is not here, whose head was {follows}.")?;
        }
        for location in &found.torn {
            writeln!(out, "A crash or a full disk tore {location}.")?;
        }
        if found.lost > 0 {
            writeln!(
                out,
                "{} could not be written, and went to the log instead.",
                counted(found.lost.try_into().unwrap_or(usize::MAX), "record")
            )?;
        }
        if let Some(head) = found.head {
            writeln!(out, "Head: {head}")?;
        }
        Ok(())
    }
}

/// List records, oldest first; the chain is not checked
#[derive(clap::Args)]
struct Show {
    /// The audit file; those rotated out of it are read too
    file: PathBuf,
    /// Only this caller's
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    caller: Option<WildMatch>,
    /// Only those of this tool or step
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    tool: Option<WildMatch>,
    /// Only those with one of these outcomes
    #[arg(long, value_delimiter = ',')]
    outcome: Vec<Outcome>,
    /// From this time on: 24h ago, or 2026-01-31, or 2026-01-31T08:00:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<SystemTime>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<SystemTime>,
    /// Only those with this trace id
    #[arg(long, value_name = "ID")]
    trace: Option<String>,
    /// Only writes that were started and have no record of their end, as after a crash
    #[arg(long, conflicts_with = "outcome")]
    unfinished: bool,
    /// Only the last so many
    #[arg(long, value_name = "COUNT")]
    last: Option<usize>,
    /// Print the records as they are stored
    #[arg(long)]
    json: bool,
}

impl Show {
    fn run(&self, out: &mut impl Write) -> io::Result<()> {
        let mut held = VecDeque::new();
        let mut emit = |row: String| {
            let Some(last) = self.last else { return writeln!(out, "{row}") };
            held.push_back(row);
            held.drain(..held.len().saturating_sub(last));
            Ok(())
        };
        // By id, each with its position in the trail.
        let (mut unfinished, mut position) = (HashMap::new(), 0_u64);
        each_line(&self.file, |line| {
            let text = String::from_utf8_lossy(line.text);
            let Ok(record) = serde_json::from_str::<Record<'_>>(&text) else {
                tracing::warn!("{}, line {} is torn or is no record", line.path.display(), line.number);
                return Ok(());
            };
            position += 1;
            let row = self.matches(&record).then(|| if self.json { text.to_string() } else { row(&record) });
            match (self.unfinished, record.outcome) {
                (false, _) => return row.map_or(Ok(()), &mut emit),
                (true, Outcome::Started) => unfinished.extend(row.map(|row| (record.id, (position, row)))),
                (true, _) => _ = unfinished.remove(&record.id),
            }
            Ok(())
        })?;
        unfinished.into_values().collect::<BTreeMap<_, _>>().into_values().try_for_each(emit)?;
        held.iter().try_for_each(|row| writeln!(out, "{row}"))
    }

    fn matches(&self, record: &Record<'_>) -> bool {
        let time = || humantime::parse_rfc3339(record.time).ok();
        let mut names = std::iter::once(&record.tool).chain(&record.step);
        self.caller.as_ref().is_none_or(|glob| glob.matches(&record.caller))
            && self.tool.as_ref().is_none_or(|glob| names.any(|name| glob.matches(name)))
            && (self.outcome.is_empty() || self.outcome.contains(&record.outcome))
            && self.trace.as_ref().is_none_or(|trace| trace.eq_ignore_ascii_case(record.trace_id))
            && self.since.is_none_or(|since| time().is_some_and(|time| time >= since))
            && self.until.is_none_or(|until| time().is_some_and(|time| time < until))
    }
}

impl clap::ValueEnum for Outcome {
    fn value_variants<'a>() -> &'a [Self] {
        &[
            Self::Started,
            Self::Ok,
            Self::Failed,
            Self::Invalid,
            Self::Denied,
            Self::Limited,
            Self::Declined,
            Self::Cancelled,
        ]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()).help(match self {
            Self::Started => "A write is about to be sent",
            Self::Ok => "The service answered with a status below 400",
            Self::Failed => "The service answered with an error, or not at all",
            Self::Invalid => "The arguments were refused",
            Self::Denied => "The caller may not make this call",
            Self::Limited => "A rate limit, or the cap on calls in flight",
            Self::Declined => "A person did not approve",
            Self::Cancelled => "The client cancelled the call, or went away",
        }))
    }
}

fn row(record: &Record<'_>) -> String {
    let Record { time, caller, tool, .. } = record;
    let start = format!("{time}  {:9}  {caller}  {tool}", record.outcome.name());
    let details = [
        record.count.map(|count| format!("{count} calls")),
        record.step.as_ref().map(|step| format!("step {step}")),
        record.parent.map(|_| "in a script".to_owned()),
        record.method.zip(record.url.as_ref()).map(|(method, url)| format!("{method} {url}")),
        record.status.map(|status| format!("{status} in {} ms", record.duration_ms)),
        record.arguments.map(ToString::to_string),
        record.reason.as_ref().map(|reason| format!("reason: {reason}")),
    ];
    let row = details.into_iter().flatten().fold(start, |row, detail| row + "  " + &detail);
    Escaped(&row).to_string()
}

#[expect(clippy::unnecessary_wraps, reason = "clap takes a parser that may fail")]
fn glob(pattern: &str) -> Result<WildMatch, Infallible> {
    Ok(WildMatch::new(pattern))
}

fn parse_time(text: &str) -> Result<SystemTime, &'static str> {
    let ago = || SystemTime::now().checked_sub(humantime::parse_duration(text.trim_end_matches("ago").trim()).ok()?);
    let exact =
        [text, &format!("{text}T00:00:00")].into_iter().find_map(|text| humantime::parse_rfc3339_weak(text).ok());
    exact.or_else(ago).ok_or("expected a time such as 24h, 2026-01-31 or 2026-01-31T08:00:00Z, in UTC")
}
