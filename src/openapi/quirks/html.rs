//! HTML in descriptions, as Javadoc and C# comments bring it. It costs a model tokens and tells it nothing.
//!
//! Most angle brackets in a description are placeholders, such as `<name>`. So only HTML's own elements are removed,
//! and nothing in a code span.

use html5gum::{DefaultEmitter, Token, Tokenizer};

use super::is_in;

/// No tool shows more of a text.
const MAX_LENGTH: usize = 16 << 10;
const BLOCKS: &str = "p div ul ol dl dt dd h1 h2 h3 h4 h5 h6 pre blockquote table thead tbody tr details summary \
    section para remarks br hr";
const INLINE: &str =
    "a b i u s em strong span font small big sup sub kbd mark abbr center code tt c td th li img style";
/// These are markup also where no end tag follows.
const UNPAIRED: &str = "p br hr li";

/// The text without markup, if it has any.
pub fn strip(text: &str) -> Option<String> {
    let has_entity = text.contains('&') && text.contains(';');
    if !text.contains('<') && !has_entity {
        return None;
    }
    let (head, tail) = text.split_at_checked(MAX_LENGTH).unwrap_or((text, ""));
    let lower = head.to_ascii_lowercase();
    let (mut plain, mut copied, mut in_code, mut in_style) = (String::with_capacity(text.len()), 0, false, false);
    let mut scanned = 0;
    for Ok(token) in Tokenizer::new_with_emitter(head, DefaultEmitter::<usize>::new_with_span()) {
        let (span, replacement) = match &token {
            Token::StartTag(tag) => {
                let name = str::from_utf8(&tag.name).unwrap_or_default();
                let is_markup = is_in(UNPAIRED, name)
                    || tag.attributes.keys().any(|key| matches!(key.as_slice(), b"src" | b"href"))
                    || lower.contains(&format!("</{name}>"));
                (tag.span, replace_tag(name, true).filter(|_| is_markup))
            }
            Token::EndTag(tag) => (tag.span, replace_tag(str::from_utf8(&tag.name).unwrap_or_default(), false)),
            Token::Comment(comment) => (comment.span, head.contains("<!--").then_some("")),
            Token::String(run) if in_style => (run.span, Some("")),
            Token::String(run) => {
                // HTML would also read the `&reg` in a URL's `&region=` as an entity.
                let written = head.get(run.span.start..run.span.end).unwrap_or_default();
                let is_closed =
                    |rest: &str| rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '#').starts_with(';');
                let is_safe = written.split('&').skip(1).all(|rest| rest.starts_with(' ') || is_closed(rest));
                (run.span, str::from_utf8(&run.value).ok().filter(|_| is_safe && written.contains('&')))
            }
            _ => continue,
        };
        in_code ^= head.get(scanned..span.start).is_some_and(|passed| passed.matches('`').count() % 2 == 1);
        scanned = span.start;
        let replacement = replacement.filter(|_| !in_code || matches!(token, Token::String(_)));
        let (Some(replacement), Some(kept)) = (replacement, head.get(copied..span.start)) else { continue };
        in_style = matches!(&token, Token::StartTag(tag) if tag.name.as_slice() == b"style");
        plain.push_str(kept);
        if replacement.starts_with('\n') {
            plain.truncate(plain.trim_end().len());
        }
        plain.push_str(replacement);
        copied = span.end;
    }
    plain.extend([head.get(copied..)?, tail]);
    (plain != text).then(|| plain.replace('\u{a0}', " ").trim().to_owned())
}

/// What stands in for a tag, if it is one of HTML's.
fn replace_tag(name: &str, is_start: bool) -> Option<&'static str> {
    Some(match name {
        "code" | "tt" | "c" => "`",
        "li" if is_start => "\n- ",
        "td" | "th" if !is_start => " ",
        "p" | "para" => "\n\n",
        _ if is_in(BLOCKS, name) => "\n",
        _ if is_in(INLINE, name) => "",
        _ => return None,
    })
}

/// Strips `text` in place, and says whether it had any markup.
pub(in crate::openapi) fn strip_in_place(text: &mut String) -> bool {
    strip(text).map(|plain| *text = plain).is_some()
}

#[cfg(test)]
mod tests {
    use super::strip;

    #[test]
    fn markup_goes_and_its_text_stays() {
        for (html, plain) in [
            (
                "<p>One <B>bold</B> word.</p><p>Two &amp; a <a href='/x'>link</a>.</p>",
                "One bold word.\n\nTwo & a link.",
            ),
            ("Either:<ul><li>é<li><code>b</code></ul>", "Either:\n- é\n- `b`"),
            ("a<br/>b<!-- note --><style>i{}</style><img src=x>", "a\nb"),
            ("List&lt;User&gt; for <b>id</b> <name>", "List<User> for id <name>"),
        ] {
            assert_eq!(strip(html).as_deref(), Some(plain));
        }
    }

    #[test]
    fn placeholders_code_and_addresses_are_no_markup() {
        for text in [
            "Bearer <token>, for <table>/<a>",
            "Wrap it in `<b>bold</b>`",
            "if a <b and c",
            "/x?a=1&region=eu&copy=2; then",
            "<?xml version=\"1.0\"?><Order>1</Order>",
        ] {
            assert_eq!(strip(text), None, "{text}");
        }
    }
}
