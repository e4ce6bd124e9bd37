//! Decides whether a regular expression means the same in JavaScript, Python and Rust.
//!
//! A client that cannot compile a pattern refuses the whole tool, and one that reads it differently refuses good values.

use regex_syntax::ast::{self, AssertionKind, Ast, ClassSet, ClassSetItem, GroupKind, HexLiteralKind, LiteralKind};

const MAX_LENGTH: usize = 500;

pub fn is_portable(pattern: &str) -> bool {
    // `/abc/i` is a JavaScript literal that was pasted with its slashes.
    let pasted = pattern.starts_with("/^") || pattern.trim_end_matches(['g', 'i', 'm']).ends_with("$/");
    // The parser knows no lookahead, which all three have.
    let plain = pattern.replace("(?=", "(?:").replace("(?!", "(?:");
    !pasted && pattern.len() <= MAX_LENGTH && ast::parse::Parser::new().parse(&plain).is_ok_and(|tree| is_shared(&tree))
}

fn is_shared(tree: &Ast) -> bool {
    match tree {
        Ast::Empty(_) | Ast::Dot(_) | Ast::ClassPerl(_) => true,
        Ast::Flags(_) | Ast::ClassUnicode(_) => false,
        Ast::Literal(literal) => is_shared_literal(literal),
        Ast::Assertion(assertion) => matches!(
            assertion.kind,
            AssertionKind::StartLine
                | AssertionKind::EndLine
                | AssertionKind::WordBoundary
                | AssertionKind::NotWordBoundary
        ),
        Ast::ClassBracketed(class) => matches!(&class.kind, ClassSet::Item(item) if is_shared_item(item)),
        // A second quantifier makes the first possessive in Java.
        Ast::Repetition(repeated) => {
            !matches!(*repeated.ast, Ast::Repetition(_) | Ast::Assertion(_)) && is_shared(&repeated.ast)
        }
        Ast::Group(group) => match &group.kind {
            GroupKind::CaptureIndex(_) => is_shared(&group.ast),
            GroupKind::NonCapturing(flags) => flags.items.is_empty() && is_shared(&group.ast),
            GroupKind::CaptureName { .. } => false,
        },
        Ast::Alternation(branches) => branches.asts.iter().all(is_shared),
        Ast::Concat(parts) => parts.asts.iter().all(is_shared),
    }
}

fn is_shared_item(item: &ClassSetItem) -> bool {
    match item {
        ClassSetItem::Empty(_) | ClassSetItem::Perl(_) => true,
        ClassSetItem::Literal(literal) => is_shared_literal(literal),
        ClassSetItem::Range(range) => is_shared_literal(&range.start) && is_shared_literal(&range.end),
        ClassSetItem::Union(union) => union.items.iter().all(is_shared_item),
        ClassSetItem::Ascii(_) | ClassSetItem::Unicode(_) | ClassSetItem::Bracketed(_) => false,
    }
}

fn is_shared_literal(literal: &ast::Literal) -> bool {
    !matches!(
        literal.kind,
        LiteralKind::Octal
            | LiteralKind::HexBrace(_)
            | LiteralKind::HexFixed(HexLiteralKind::UnicodeLong)
            | LiteralKind::Special(ast::SpecialLiteralKind::Bell)
    )
}

#[cfg(test)]
mod tests {
    use super::is_portable;

    #[test]
    fn everyday_patterns_are_kept() {
        for pattern in [r"^[a-z0-9_-]{3,16}$", r"^(SM|MM)[0-9a-f]{32}$", r"^(?!-)\w+\.\d*?$", r"^[\u4e00-\u9fa5]+$"] {
            assert!(is_portable(pattern), "{pattern}");
        }
    }

    #[test]
    fn patterns_of_one_dialect_are_left_out() {
        for pattern in
            [r"\p{Alnum}", r"a++", r"\Aa\z", r"(?i)a", r"[[:alpha:]]", r"[a-z&&[^b]]", r"(?P<n>a)", "/^a$/i", "("]
        {
            assert!(!is_portable(pattern), "{pattern}");
        }
    }
}
