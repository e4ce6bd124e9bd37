//! Path values that a service reads in its own way. `upstream::build` writes each by its marks.

use std::sync::Arc;

use super::{Quirk, is_in, sentences, words};
use crate::openapi::document::Node;
use crate::openapi::{Location, Operation, Parameter, Piece};

/// Marks what a path parameter says of itself.
pub(in crate::openapi) fn mark_parameter(parameter: &mut Parameter, schema: Option<Node<'_>>) {
    if parameter.location != Location::Path {
        return;
    }
    let own_text = schema.and_then(|schema| schema.get("description")?.as_str()).unwrap_or_default();
    if let Some(quirk) = encoding_in(&parameter.description).or_else(|| encoding_in(&own_text)) {
        parameter.quirks.add(quirk);
    } else if schema.and_then(|schema| schema.get("pattern")?.as_str()).is_some_and(|it| spans_segments(&it)) {
        parameter.allow_reserved = true;
    }
}

/// Marks what follows from a variable's position in the path.
pub(in crate::openapi) fn mark_operation(operation: &mut Operation) {
    let pieces = &operation.template.pieces;
    let literal = |at: Option<usize>| match pieces.get(at?)? {
        Piece::Literal(text) => Some(text.as_str()),
        Piece::Variable { .. } => None,
    };
    for (at, piece) in pieces.iter().enumerate() {
        let Piece::Variable { name, .. } = piece else { continue };
        let mut parameters = operation.parameters.iter_mut();
        let Some(parameter) = parameters.find(|it| it.location == Location::Path && it.name == *name) else { continue };
        let (before, after) =
            (literal(at.checked_sub(1)).unwrap_or_default(), literal(Some(at + 1)).unwrap_or_default());
        let ends_a_read = operation.method.is_safe() && at + 1 == pieces.len() && before.ends_with('/');
        let mut quirks = parameter.quirks;
        quirks.add_if(Quirk::SpanningPath, parameter.allow_reserved);
        quirks.add_if(Quirk::ODataString, before.ends_with('\'') && after.starts_with('\''));
        quirks.add_if(Quirk::FolderPath, ends_a_read && names_a_folder(name));
        if quirks != parameter.quirks {
            Arc::make_mut(parameter).quirks = quirks;
        }
    }
}

/// GitLab asks for a "URL-encoded path", so a model may or may not encode it. Harbor asks for it twice over.
fn encoding_in(text: &str) -> Option<Quirk> {
    let candidates = sentences(text).filter(|it| ["ncod", "scap", "NCOD"].iter().any(|part| it.contains(part)));
    candidates.map(words).find_map(|words| {
        let has = |list| words.iter().any(|word| is_in(list, word));
        let is_stated = has("urlencoded urlencode urlencoding")
            || (has("url uri percent") && has("encoded encode encoding escaped escape"));
        let quirk = if has("twice double doubly") { Quirk::TwiceEncodedPath } else { Quirk::EncodedPath };
        (is_stated && !has("not t without base64 base64url")).then_some(quirk)
    })
}

/// grpc-gateway turns `{name=shelves/*}` into the pattern `shelves/[^/]+`, and `{name=**}` into `.+`.
fn spans_segments(pattern: &str) -> bool {
    // An ARN or a URL has slashes, and goes in one segment. A pattern may also be pasted with its own.
    if pattern.contains("arn:") || pattern.contains("://") || pattern.contains(":\\/") || pattern.starts_with("/^") {
        return false;
    }
    let mut outside_classes = pattern.split('[').enumerate().map(|(at, part)| match part.split_once(']') {
        _ if at == 0 => part,
        Some((_, after)) => after,
        None => "",
    });
    matches!(pattern, ".+" | ".*") || (!pattern.contains("(?!") && outside_classes.any(|part| part.contains('/')))
}

fn names_a_folder(name: &str) -> bool {
    words(name).last().is_some_and(|word| is_in("path filepath subpath dir dirpath directory folder", word))
}
