//! `read_result`'s `find`: the lines of a text, or the items of a list, that hold some words.

use std::fmt::Write;

use crate::json::{Kind, Node};

/// A longer line is shown as excerpts around its matches.
const MAX_LINE_SIZE: usize = 1000;
const EXCERPT_MARGIN: usize = 150;

pub struct Finder {
    /// In lower case.
    words: Vec<String>,
    budget: usize,
    /// A line `OFFSET: TEXT` for each match that fits the budget.
    pub text: String,
    /// The number of lines or items that match, shown or not.
    pub count: usize,
    /// The offset of the first match that did not fit.
    pub next_offset: Option<usize>,
}

impl Finder {
    pub fn new(words: &str, budget: usize) -> Self {
        let words = words.split_whitespace().map(fold_case).collect();
        Self { words, budget, text: String::new(), count: 0, next_offset: None }
    }

    /// Offsets count characters, as they do for reading on.
    pub fn search_text(&mut self, text: &str, start: usize) {
        let rest = text.char_indices().nth(start).map_or("", |(at, _)| &text[at..]);
        let mut offset = start;
        for line in rest.split_inclusive('\n') {
            self.search_line(line.trim_end_matches(['\r', '\n']), |characters| offset + characters);
            offset += line.chars().count();
        }
    }

    /// Offsets count the items of an array or the fields of an object.
    pub fn search_json(&mut self, node: Node<'_>, start: usize) {
        match node.kind() {
            Kind::Array => {
                node.items().enumerate().skip(start).for_each(|(index, item)| self.search_line(item.text(), |_| index));
            }
            Kind::Object => {
                for (index, (key, value)) in node.members().enumerate().skip(start) {
                    self.search_line(&[key.text(), ":", value.text()].concat(), |_| index);
                }
            }
            _ => self.search_text(&node.string().unwrap_or(node.text().into()), start),
        }
    }

    /// `offset` turns the number of characters before a part of the line into that part's offset.
    fn search_line(&mut self, line: &str, offset: impl Fn(usize) -> usize) {
        let folded = fold_case(line);
        if !self.words.iter().all(|word| folded.contains(word)) {
            return;
        }
        self.count += 1;
        if line.len() <= MAX_LINE_SIZE.min(self.budget / 2) {
            return self.show(offset(0), line);
        }
        let word = self.words.iter().max_by_key(|word| word.len()).cloned().unwrap_or_default();
        let margin = EXCERPT_MARGIN.min(self.budget / 4);
        let boundary = |at: usize| (at..line.len()).find(|&at| line.is_char_boundary(at)).unwrap_or(line.len());
        let (mut end, mut characters, mut last_offset) = (0, 0, None);
        for (at, _) in folded.match_indices(&word) {
            if at < end {
                continue;
            }
            let start = boundary(at.saturating_sub(margin).max(end));
            characters += line[end..start].chars().count();
            // An item has one offset, and so one excerpt.
            if self.next_offset.is_some() || last_offset.replace(offset(characters)) == Some(offset(characters)) {
                break;
            }
            end = boundary(at + word.len().min(margin) + margin);
            self.show(offset(characters), &format!("…{}…", &line[start..end]));
            characters += line[start..end].chars().count();
        }
    }

    fn show(&mut self, offset: usize, line: &str) {
        const MAX_PREFIX_SIZE: usize = 16;
        let fits = self.text.is_empty() || self.text.len() + line.len() + MAX_PREFIX_SIZE <= self.budget;
        if fits && self.next_offset.is_none() {
            _ = writeln!(self.text, "{offset}: {line}");
        } else {
            self.next_offset.get_or_insert(offset);
        }
    }
}

/// Lower case, but for the few letters whose length would change, so that a position holds in both texts.
fn fold_case(text: &str) -> String {
    let fold = |letter: char| letter.to_lowercase().next().filter(|lower| lower.len_utf8() == letter.len_utf8());
    if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        text.chars().map(|letter| fold(letter).unwrap_or(letter)).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::json::arbitrary;

    #[test]
    fn a_line_has_to_hold_every_word_in_any_case() {
        let mut finder = Finder::new(" ÄRGER  disk ", 1000);
        finder.search_text("İ disk\r\nDisk ärger\r\närger\nno ÄRGER on disk", 0);
        assert_eq!((&*finder.text, finder.count), ("8: Disk ärger\n26: no ÄRGER on disk\n", 2));
    }

    proptest! {
        #![proptest_config(arbitrary::seeded(64))]

        #[test]
        fn each_match_is_at_its_offset_and_none_is_missed(text in "([aİ犬 ]{0,400}(X|\n)){1,12}", budget in 250..900_usize) {
            let (mut start, mut found) = (Some(0), 0);
            while let Some(offset) = start {
                let mut finder = Finder::new("x", budget);
                finder.search_text(&text, offset);
                prop_assert!(finder.text.len() <= budget);
                for (offset, shown) in finder.text.lines().map(|line| line.split_once(": ").unwrap()) {
                    let there: String = text.chars().skip(offset.parse().unwrap()).collect();
                    prop_assert!(there.starts_with(shown.trim_matches('…')));
                    found += shown.matches('X').count();
                }
                start = finder.next_offset;
            }
            prop_assert_eq!(found, text.matches('X').count());
        }
    }
}
