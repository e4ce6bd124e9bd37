//! Standard output, for a person or for a pipe.

use std::io::{self, ErrorKind, IsTerminal, Write};

use anstyle::{AnsiColor, Style};

use crate::text::escape;

pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const QUOTED: Style = AnsiColor::Cyan.on_default();

/// Prints our own text, whose colours stay only on a terminal. What it quotes has to be [`escape::Escaped`].
pub fn show(text: &str) -> io::Result<()> {
    write(anstream::stdout().lock(), text.as_bytes())
}

/// Prints someone else's text, with a line break at its end. A pipe gets it as it is.
pub fn pass_on(text: &str) -> io::Result<()> {
    let mut text = if io::stdout().is_terminal() { escape::lines(text) } else { text.to_owned() };
    if !text.ends_with('\n') {
        text.push('\n');
    }
    write(io::stdout().lock(), text.as_bytes())
}

/// A reader that has seen enough, as `head` does, is no failure.
pub fn write(mut output: impl Write, bytes: &[u8]) -> io::Result<()> {
    let written = output.write_all(bytes).and_then(|()| output.flush());
    written.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

/// `1 tool`, `2 tools`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
