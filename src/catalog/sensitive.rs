//! Finds the values that a description marks as secret, however deep and whatever the schema's budget cut.

use std::borrow::Cow;

use foldhash::HashSet;

use crate::openapi::{Additional, SchemaRef, Shape};

/// The names of what has `format: password` or `writeOnly`. An item or a branch goes by the name of what holds it.
pub fn names<'a>(roots: impl Iterator<Item = (&'a str, Shape<'a>)>) -> Vec<String> {
    let mut roots = roots.map(|(name, shape)| (Cow::from(name), shape));
    // A shape may be large, so a part waits unread.
    let mut waiting: Vec<(_, SchemaRef<'a>)> = Vec::new();
    let (mut visited, mut names) = (HashSet::default(), Vec::new());
    while let Some((name, shape)) = waiting.pop().map(|(name, part)| (name, part.read())).or_else(|| roots.next()) {
        if shape.write_only || shape.format.as_deref() == Some("password") {
            names.push(name.to_string());
        }
        let values = match shape.additional {
            Additional::Values(values) => Some(values),
            _ => None,
        };
        let unnamed = shape.items.into_iter().chain(values).chain(shape.unions.into_iter().flatten());
        let parts = unnamed.map(|part| (name.clone(), part)).chain(shape.properties);
        waiting.extend(parts.filter(|(name, part)| visited.insert((name.clone(), part.place()))));
    }
    names.sort_unstable();
    names.dedup();
    names
}
