//! The log, on standard error: one line for each event, as text or as JSON.
//!
//! A thread of its own does the writing, so a reader that has stopped stalls no call.

use std::fmt::{self, Write as _};
use std::io::{self, BufWriter, Stderr, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use serde_json::value::RawValue;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level};
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::Registry;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{DefaultFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormattedFields};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::Scope;
use tracing_subscriber::util::SubscriberInitExt;

use crate::system::clock;
use crate::text::escape::Escaped;

/// The target of the events that carry a call's record.
const AUDIT: &str = "audit";
/// Past this many unwritten lines, new ones are dropped.
const MAX_QUEUED_LINES: usize = 8192;
/// Or past this many bytes, since a record can be long.
const MAX_QUEUED_BYTES: usize = 8 << 20;
/// Lines that come faster than this are gathered for this long, so that a busy server does not wake the thread per call.
const BATCH_INTERVAL: Duration = Duration::from_millis(2);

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

pub struct Log {
    worker: WorkerGuard,
    queue: Queue,
}

impl Log {
    /// Waits up to a second for the last lines to be written, unless standard error is not being read.
    pub fn flush(self) {
        // With a full queue, the guard would complain on standard output, which may carry the protocol.
        if self.queue.dropped_lines() > 0 {
            std::mem::forget(self.worker);
        }
    }
}

pub fn start(options: &Options) -> Log {
    let bytes = Arc::<AtomicUsize>::default();
    let stderr = BatchedStderr {
        buffer: BufWriter::with_capacity(64 << 10, io::stderr()),
        flushed: None,
        queued_bytes: bytes.clone(),
    };
    let (lines, worker) = NonBlockingBuilder::default().buffered_lines_limit(MAX_QUEUED_LINES).finish(stderr);
    let has_colour = anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never;
    // Other crates are left out, since their events can hold URLs with keys in them.
    let ours = Targets::new()
        .with_target(env!("CARGO_CRATE_NAME"), options.level)
        .with_target(AUDIT, options.level.max(LevelFilter::INFO));
    let queue = Queue { lines, bytes, overflowed: Arc::default() };
    let format = LineFormat { format: options.format, has_colour, queue: queue.clone(), reported: 0.into() };
    let writer = queue.clone();
    let lines = tracing_subscriber::fmt::layer().event_format(format).with_writer(move || writer.clone());
    _ = tracing_subscriber::registry().with(lines).with(ours).try_init();
    Log { worker, queue }
}

/// The library's queue, which is bounded in lines, with a bound in bytes.
#[derive(Clone)]
struct Queue {
    lines: NonBlocking,
    bytes: Arc<AtomicUsize>,
    overflowed: Arc<AtomicUsize>,
}

impl Queue {
    fn dropped_lines(&self) -> usize {
        self.lines.error_counter().dropped_lines() + self.overflowed.load(Ordering::Relaxed)
    }
}

impl Write for Queue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.bytes.load(Ordering::Relaxed) >= MAX_QUEUED_BYTES {
            self.overflowed.fetch_add(1, Ordering::Relaxed);
            return Ok(line.len());
        }
        self.bytes.fetch_add(line.len(), Ordering::Relaxed);
        self.lines.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct BatchedStderr {
    buffer: BufWriter<Stderr>,
    flushed: Option<Instant>,
    queued_bytes: Arc<AtomicUsize>,
}

impl Write for BatchedStderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        _ = self
            .queued_bytes
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |bytes| Some(bytes.saturating_sub(line.len())));
        self.buffer.write_all(line).map(|()| line.len())
    }

    /// The thread calls this whenever the queue is empty.
    fn flush(&mut self) -> io::Result<()> {
        // This also forgets the lines that the library dropped.
        self.queued_bytes.store(0, Ordering::Relaxed);
        let is_busy = !self.buffer.buffer().is_empty() && self.flushed.is_some_and(|at| at.elapsed() < BATCH_INTERVAL);
        self.buffer.flush()?;
        if is_busy {
            std::thread::sleep(BATCH_INTERVAL);
        }
        self.flushed = Some(Instant::now());
        Ok(())
    }
}

struct LineFormat {
    format: Format,
    has_colour: bool,
    queue: Queue,
    /// How many of the dropped lines a later line has told of.
    reported: AtomicUsize,
}

impl FormatEvent<Registry, DefaultFields> for LineFormat {
    fn format_event(
        &self,
        context: &FmtContext<'_, Registry, DefaultFields>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        // A report may be dropped too, and the next one then has the whole count.
        let dropped = self.queue.dropped_lines();
        if self.reported.swap(dropped, Ordering::Relaxed) < dropped {
            let message =
                format!("{dropped} log and audit lines were dropped so far, since standard error was not read");
            self.write(&mut out, Level::ERROR, "", &message, "")?;
        }

        let is_audit = event.metadata().target() == AUDIT;
        let (mut span, mut message, mut record) = (String::new(), String::new(), String::new());
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            _ = match field.name() {
                "message" => write!(message, "{value:?}"),
                _ if is_audit => write!(record, "{value:?}"),
                name => write!(message, " {name}={value:?}"),
            };
        });
        for parent in context.event_scope().filter(|_| !is_audit).into_iter().flat_map(Scope::from_root) {
            let extensions = parent.extensions();
            let fields = extensions.get::<FormattedFields<DefaultFields>>().map_or("", |fields| fields.as_str());
            write!(span, "{}{}{{{fields}}}", if span.is_empty() { "" } else { ":" }, parent.name())?;
        }
        self.write(&mut out, *event.metadata().level(), &span, &message, &record)
    }
}

impl LineFormat {
    /// A record has its own time, and is escaped already.
    fn write(&self, out: &mut Writer<'_>, level: Level, span: &str, message: &str, record: &str) -> fmt::Result {
        match self.format {
            Format::Text if message.is_empty() => writeln!(out, "{AUDIT} {record}"),
            Format::Text => {
                let style = if self.has_colour { style_of(level) } else { Style::new() };
                let (span, colon, message) = (Escaped(span), if span.is_empty() { "" } else { ": " }, Escaped(message));
                let line = format!("{} {style}{level:>5}{style:#} {span}{colon}{message} {record}", now());
                writeln!(out, "{}", line.trim_end())
            }
            Format::Json => {
                let message = if message.is_empty() { AUDIT } else { message };
                writeln!(out, "{}", json_line(level, span, message, serde_json::from_str(record).ok()))
            }
        }
    }
}

pub fn json_line(level: Level, span: &str, message: &str, call: Option<&RawValue>) -> String {
    #[derive(Serialize)]
    struct Line<'a> {
        time: String,
        level: String,
        #[serde(skip_serializing_if = "str::is_empty")]
        span: &'a str,
        message: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        call: Option<&'a RawValue>,
    }
    let line = Line { time: now().to_string(), level: level.as_str().to_ascii_lowercase(), span, message, call };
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
