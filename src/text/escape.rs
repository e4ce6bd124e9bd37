//! Text from elsewhere, shown so that it can neither drive a terminal, forge a line nor reorder what a person reads.

use std::fmt::{self, Display, Write};

/// One line, with each character that misleads spelt out.
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .chars()
            .try_for_each(|c| if misleads(c) { c.escape_default().fmt(formatter) } else { formatter.write_char(c) })
    }
}

/// Like [`Escaped`], but it keeps lines and tabs.
pub fn lines(text: &str) -> String {
    let line = |line: &str| line.split('\t').map(|part| Escaped(part).to_string()).collect::<Vec<_>>().join("\t");
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// Whether a terminal obeys it, or a reader takes it for a line's end or direction.
pub fn misleads(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_and_changes_of_direction_are_spelt_out_and_other_scripts_are_not() {
        assert_eq!(Escaped("a\u{1b}[2J\n\u{202e}b שלום").to_string(), r"a\u{1b}[2J\n\u{202e}b שלום");
        assert_eq!(lines("a\tb\r\n\u{9b}c"), "a\tb\n\\u{9b}c");
    }
}
