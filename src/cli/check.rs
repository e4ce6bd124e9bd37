//! `tollbridge check`

use std::fmt::Write;

use indexmap::IndexMap;

use super::terminal::{self, BAD, FAINT, QUOTED, STRONG, WARNING, counted};
use super::{Failure, Loading};
use crate::app::{self, Inspection};
use crate::openapi::{Finding, Severity};
use crate::text::escape::Escaped;

/// How many findings of one kind are shown. Errors always are.
const MAX_PER_KIND: usize = 5;
const MAX_UNGUARDED: usize = 20;

/// Report what was skipped, repaired or poorly described, and missing credentials
#[derive(clap::Args)]
#[command(after_help = "It calls no operation, and exits with 1 where it finds an error.\n\n\
    Examples:\n  \
    tollbridge check openapi.yaml\n  \
    tollbridge check -c tollbridge.yaml --all")]
pub struct Options {
    /// Show every finding, not only the first few of each kind
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    loading: Loading,
}

pub async fn run(options: Options) -> Result<(), Failure> {
    let Inspection { generation, obstacles } = app::inspect(&options.loading.into_flags()?).await?;
    let mut coaching = generation.catalog().advice();
    coaching.extend(
        generation
            .apis()
            .iter()
            .flat_map(|api| api.credentials.ways_to_log_in(generation.config(), &api.settings, &api.description)),
    );
    let mut findings: Vec<_> = obstacles.iter().chain(generation.findings()).chain(&coaching).collect();
    findings.sort_by_key(|finding| finding.severity);

    let count = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    let totals = format!(
        "{}, {}, {}, {} of advice",
        counted(generation.catalog().tools.len(), "tool"),
        counted(count(Severity::Error), "error"),
        counted(count(Severity::Warning), "warning"),
        counted(count(Severity::Advice), "piece"),
    );
    let most = if options.all { usize::MAX } else { MAX_PER_KIND };
    let report = report(&findings, most) + &repairs(&generation.catalog().repairs(), most);
    let open = generation.gate().unguarded(generation.config(), generation.catalog());
    let report = report + &unguarded(&open, if options.all { usize::MAX } else { MAX_UNGUARDED });
    terminal::show(&format!("{}{STRONG}{totals}{STRONG:#}\n", generation.secrets().scrub(&report)))?;
    if count(Severity::Error) > 0 { Err(Failure::Reported) } else { Ok(()) }
}

fn report(findings: &[&Finding], max_per_kind: usize) -> String {
    let mut kinds = IndexMap::<_, Vec<&Finding>>::new();
    for finding in findings {
        kinds.entry((finding.severity, kind(&finding.message))).or_default().push(finding);
    }
    let mut report = String::new();
    for ((severity, _), alike) in kinds {
        let (colour, most) = match severity {
            Severity::Error => (BAD, usize::MAX),
            Severity::Warning => (WARNING, max_per_kind),
            Severity::Advice => (QUOTED, max_per_kind),
        };
        for Finding { place, message, .. } in alike.iter().take(most) {
            let (severity, place, message) = (severity.as_str(), Escaped(place), Escaped(message));
            _ = writeln!(report, "{colour}{severity}:{colour:#} {STRONG}{place}{STRONG:#}: {message}");
        }
        if alike.len() > most {
            _ = writeln!(report, "{FAINT}  and {} more like these; --all shows them{FAINT:#}", alike.len() - most);
        }
    }
    if report.is_empty() { report } else { report + "\n" }
}

fn repairs(repairs: &[(&str, Vec<&str>)], most: usize) -> String {
    let mut report = String::new();
    for (repair, names) in repairs {
        let shown = names.iter().copied().take(most).chain((names.len() > most).then_some("…")).collect::<Vec<_>>();
        let count = counted(names.len(), "operation");
        _ = writeln!(
            report,
            "{QUOTED}repaired:{QUOTED:#} {STRONG}{count}{STRONG:#}: {repair} {FAINT}({}){FAINT:#}",
            shown.join(", ")
        );
    }
    if report.is_empty() { report } else { report + "\n" }
}

/// A rule on `owner` does not guard a tool that finds the same object by its id.
fn unguarded(policies: &[(String, Vec<&str>)], most: usize) -> String {
    let mut report = String::new();
    for (place, names) in policies.iter().filter(|(_, names)| !names.is_empty()) {
        let (place, count) = (Escaped(place), counted(names.len(), "tool"));
        let shown = names[..names.len().min(most)].join(", ");
        let more = if names.len() > most { ", …; --all shows them" } else { "" };
        _ = writeln!(
            report,
            "{WARNING}unguarded:{WARNING:#} {STRONG}{place}{STRONG:#}: no rule guards {count}: {shown}{more}"
        );
    }
    if report.is_empty() { report } else { report + "\n" }
}

/// A message's first words, without the names and numbers that differ between findings of one kind.
fn kind(message: &str) -> Vec<&str> {
    let unquoted = message.split(['`', '"']).step_by(2).flat_map(|part| part.split(|c: char| !c.is_alphabetic()));
    unquoted.filter(|word| !word.is_empty()).take(4).collect()
}
