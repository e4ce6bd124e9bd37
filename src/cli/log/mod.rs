//! The log, on standard error: one line for each event, as text or as JSON.

mod queue;

use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use serde_json::value::RawValue;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

pub use self::queue::Queue;
use crate::system::clock;
use crate::text::escape::Escaped;

#[derive(clap::Args)]
#[command(next_help_heading = "Log")]
#[group(id = "log")]
pub struct Options {
    /// How lines on standard error are written
    #[arg(
        long = "log-format",
        global = true,
        default_value = "text",
        env = "TOLLBRIDGE_LOG_FORMAT",
        id = "log_format",
        value_name = "FORMAT"
    )]
    pub format: Format,
    /// error, warn, info or debug; audit lines are always written
    #[arg(
        long = "log-level",
        global = true,
        default_value = "info",
        env = "TOLLBRIDGE_LOG_LEVEL",
        id = "log_level",
        value_name = "LEVEL"
    )]
    level: LevelFilter,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn start(options: &Options) -> Queue {
    let queue = Queue::start();
    let has_colour = anstream::AutoStream::choice(&std::io::stderr()) != anstream::ColorChoice::Never;
    // Other crates are left out, since their events can hold URLs with keys in them.
    let ours = Targets::new()
        .with_target(env!("CARGO_CRATE_NAME"), options.level)
        .with_target(AUDIT, options.level.max(LevelFilter::INFO));
    let lines = Lines { format: options.format, has_colour, queue: queue.clone() };
    _ = tracing_subscriber::registry().with(ours).with(lines).try_init();
    queue
}

const AUDIT: &str = "audit";

struct Lines {
    format: Format,
    has_colour: bool,
    queue: Queue,
}

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (level, is_audit) = (*event.metadata().level(), event.metadata().target() == AUDIT);
        let (mut message, mut record) = (String::new(), String::with_capacity(if is_audit { 512 } else { 0 }));
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            _ = match field.name() {
                "message" => write!(message, "{value:?}"),
                _ if is_audit => write!(record, "{value:?}"),
                name => write!(message, " {name}={value:?}"),
            };
        });
        match self.format {
            // A record has its own time, and is safe to show as it is.
            Format::Text if is_audit && message.is_empty() => self.queue.push(&["audit ", &record], false),
            Format::Text => {
                let style = if self.has_colour { style_of(level) } else { Style::new() };
                let line = format!("{} {style}{level:>5}{style:#} {} {record}", now(), Escaped(&message));
                self.queue.push(&[line.trim_end()], level <= Level::WARN && !is_audit);
            }
            Format::Json => {
                let message = if message.is_empty() { AUDIT } else { &message };
                self.queue.push(
                    &[&json_line(level, message, serde_json::from_str(&record).ok())],
                    level <= Level::WARN && !is_audit,
                );
            }
        }
    }
}

pub fn json_line(level: Level, message: &str, call: Option<&RawValue>) -> String {
    #[derive(Serialize)]
    struct Line<'a> {
        time: String,
        level: String,
        message: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        call: Option<&'a RawValue>,
    }
    let line = Line { time: now().to_string(), level: level.as_str().to_ascii_lowercase(), message, call };
    serde_json::to_string(&line).unwrap_or_default()
}

fn now() -> impl fmt::Display {
    humantime::format_rfc3339_millis(clock::now())
}

fn style_of(level: Level) -> Style {
    match level {
        Level::ERROR => AnsiColor::Red.on_default(),
        Level::WARN => AnsiColor::Yellow.on_default(),
        _ => Style::new().dimmed(),
    }
}
