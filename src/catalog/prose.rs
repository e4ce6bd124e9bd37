//! Shortens a description's texts.

use std::borrow::Cow;

/// About `length` characters of `text`, ending with a sentence where one ends near there.
pub fn shorten(text: &str, length: usize) -> Cow<'_, str> {
    let text = text.trim();
    let cut = (text.len() > length).then(|| text.char_indices().nth(length)).flatten();
    let Some(kept) = cut.and_then(|(at, _)| text.get(..at)) else { return text.into() };
    let late = |end: &usize| *end > kept.len() / 2;
    let sentence = [". ", ".\n", "\n\n", "。"].iter().filter_map(|mark| Some(kept.rfind(mark)? + mark.len())).max();
    match sentence.filter(late).and_then(|end| kept.get(..end)) {
        Some(sentences) => sentences.trim_end().into(),
        None if kept.is_empty() => kept.into(),
        None => format!("{}…", kept.rfind(' ').filter(late).and_then(|end| kept.get(..end)).unwrap_or(kept)).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::shorten;

    #[test]
    fn text_is_cut_at_a_sentence_or_else_at_a_word() {
        assert_eq!(shorten(" Short. ", 20), "Short.");
        assert_eq!(shorten("Lists the orders. Newest come first.", 25), "Lists the orders.");
        assert_eq!(shorten("Lists the orders of a customer", 21), "Lists the orders of…");
        assert_eq!(shorten("列出所有订单以及客户", 4), "列出所有…");
    }
}
