//! Why a script ended without a result, in words for the model that wrote it.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::LazyLock;
use std::time::Duration;

use humantime::format_duration;
use regex::Regex;

use super::protocol::{Thrown, exit};
use crate::config::Limits;
use crate::text::utf8::prefix;

/// How much of an error's message, and of its line of code, is shown.
const MAX_MESSAGE_BYTES: usize = 4000;
const MAX_LINE_BYTES: usize = 200;

#[derive(Debug, thiserror::Error)]
pub enum ScriptError {
    #[error("The script failed{0}")]
    Threw(Explained),
    #[error("The script waits for a promise that nothing can settle, so it was stopped.")]
    Stuck,
    #[error("The script was stopped after {} of computing (limits.script_cpu).", format_duration(*.0))]
    Cpu(Duration),
    #[error("The script was stopped after {}, waiting included (limits.script_time).", format_duration(*.0))]
    Time(Duration),
    #[error(
        "The script ran out of its {0} bytes of memory (limits.script_memory). Hold less at once, or use `_select`."
    )]
    Memory(usize),
    #[error(
        "The script ran out of the {0} bytes of memory that could be spared for it (limits.memory). Hold less at once, \
         or use `_select`."
    )]
    SharedMemory(usize),
    #[error("The script was stopped after {0} calls (limits.script_calls).")]
    Calls(usize),
    #[error("The script was stopped, since it wrote more than the limit of {0} bytes with console.log.")]
    Log(usize),
    #[error("The script returned, logged or sent a value of more than {0} bytes (limits.message_size).")]
    MessageSize(usize),
    #[error("The script's engine sent something that makes no sense, so it was stopped.")]
    Protocol,
    #[error("The script's engine died ({0}).")]
    Died(ExitStatus),
    #[error("The script's engine is of another release than the server. Tell the operator.")]
    Version,
    #[error("The script was not run, since its engine could not confine itself with seccomp. Tell the operator.")]
    Unconfined,
    #[error("The script was not run, since its engine, {}, did not start: {cause}. Tell the operator.", program.display())]
    Spawn { program: PathBuf, cause: std::io::Error },
}

impl ScriptError {
    pub(super) fn of_exit(status: ExitStatus, limits: &Limits) -> Self {
        match status.code().and_then(|code| code.try_into().ok()) {
            Some(exit::CPU) => Self::Cpu(limits.script_cpu),
            Some(exit::MEMORY) => Self::Memory(limits.script_memory),
            Some(exit::VERSION) => Self::Version,
            Some(exit::UNCONFINED) => Self::Unconfined,
            _ => Self::Died(status),
        }
    }

    /// For the audit record. What a script throws may quote a reply, and replies are never recorded.
    pub fn reason(&self) -> String {
        match self {
            Self::Threw(Explained { line: Some((number, _)), .. }) => format!("an uncaught error at line {number}"),
            Self::Threw(_) => "an uncaught error".to_owned(),
            other => other.to_string(),
        }
    }
}

/// An uncaught error, with its line of code and what to write instead.
#[derive(Debug)]
pub struct Explained {
    message: String,
    line: Option<(usize, String)>,
    hint: Option<&'static str>,
}

const NO_MODULES: &str = "There are no modules. Write the body of an async function, and use `tools.NAME(args)`.";
const NO_NETWORK: &str =
    "There is no network. Call the service with `await tools.NAME(args)` or `await request(name, args)`.";
const NO_TIMERS: &str = "Wait with `await sleep(ms)`.";
const NO_TYPESCRIPT: &str =
    "If this is TypeScript, write plain JavaScript: no type annotations, `as`, `interface` or `enum`.";
const NO_FENCE: &str = "Give the code alone, with no Markdown fence around it.";
const NO_RECURSION: &str = "The script reached the limit of its stack. Use a loop in place of recursion.";

/// A pattern for an error's message, followed by a line break and its line of code, and the hint that it earns.
static HINTS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let hints = [
        (r"^SyntaxError.*\n[ \t]*(import|export)[ {*]|^ReferenceError: (require is|could not load module)", NO_MODULES),
        (r"^ReferenceError: (fetch|XMLHttpRequest|WebSocket|axios) is", NO_NETWORK),
        (r"^ReferenceError: set(Timeout|Interval) is", NO_TIMERS),
        (r"^(Syntax|Type)Error.*\n[ \t]*```", NO_FENCE),
        (
            r"^SyntaxError.*\n.*((interface|type|enum|as) [A-Za-z]|[A-Za-z0-9_)?] ?: ?[A-Za-z{\[]|[A-Za-z0-9)\]]![.;)]|<[A-Za-z, ]+>)",
            NO_TYPESCRIPT,
        ),
        (r"^RangeError: Maximum call stack", NO_RECURSION),
    ];
    hints.into_iter().filter_map(|(pattern, hint)| Some((Regex::new(pattern).ok()?, hint))).collect()
});

impl Thrown {
    pub(super) fn explained(self, code: &str) -> Explained {
        // An error at the end of the input is found one line past the code.
        let line = self.line.and_then(|number| code.lines().enumerate().take(number).last());
        let line = line.map(|(index, text)| (index + 1, prefix(text.trim(), MAX_LINE_BYTES).to_owned()));
        let message = prefix(&self.message, MAX_MESSAGE_BYTES).to_owned();
        let evidence =
            format!("{}\n{}", message.lines().next().unwrap_or_default(), line.as_ref().map_or("", |it| &it.1));
        let hint = HINTS.iter().find(|(pattern, _)| pattern.is_match(&evidence)).map(|(_, hint)| *hint);
        Explained { message, line, hint }
    }
}

impl std::fmt::Display for Explained {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.line {
            Some((number, code)) => write!(out, " at line {number}: {}\n  {code}", self.message)?,
            None => write!(out, ": {}", self.message)?,
        }
        self.hint.map_or(Ok(()), |hint| out.write_char('\n').and_then(|()| out.write_str(hint)))
    }
}
