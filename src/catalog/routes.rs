//! Which operations a service might take a path for.
//!
//! `/notes/{id}` with the id `export` is `/notes/export`, which may be an operation with guards of its own. Routers
//! differ, so this errs on the side of a match: it ignores case, empty segments and a format suffix such as `.json`,
//! and takes an encoded slash for a real one.

use std::sync::Arc;

use foldhash::HashMap;
use percent_encoding::percent_decode_str;
use wildmatch::WildMatchPattern;

use super::Endpoint;
use crate::openapi::{Location, Operation, Piece};

/// Stands for a variable in a template's text, and for one that spans segments.
const VARIABLE: char = '\0';
const SPANNING: char = '\u{1}';

type Pattern = WildMatchPattern<VARIABLE, '\u{2}'>;

/// A tree of path segments.
#[derive(Default)]
pub struct Routes {
    literal: HashMap<String, Routes>,
    variable: Vec<Branch>,
    ends: Vec<Arc<Endpoint>>,
}

struct Branch {
    pattern: Pattern,
    /// The text after the segment's last variable.
    suffix: String,
    spans_segments: bool,
    rest: Routes,
}

impl Routes {
    pub fn new(endpoints: &[Arc<Endpoint>]) -> Self {
        let mut root = Self::default();
        for endpoint in endpoints {
            segments(&text_of(&endpoint.operation)).fold(&mut root, Self::child).ends.push(endpoint.clone());
        }
        root
    }

    fn child(&mut self, segment: &str) -> &mut Self {
        if !segment.contains([VARIABLE, SPANNING]) {
            return self.literal.entry(segment.to_owned()).or_default();
        }
        let (pattern, spans_segments) = (Pattern::new(&segment.replace(SPANNING, "\0")), segment.contains(SPANNING));
        let is_same = |branch: &Branch| branch.pattern == pattern && branch.spans_segments == spans_segments;
        let place = self.variable.iter().position(is_same).unwrap_or_else(|| {
            let suffix = segment.rsplit([VARIABLE, SPANNING]).next().unwrap_or_default().to_owned();
            self.variable.push(Branch { pattern, suffix, spans_segments, rest: Self::default() });
            self.variable.len() - 1
        });
        &mut self.variable[place].rest
    }

    /// The operations that a router would prefer to `own` for `path`, which is what follows the server's URL.
    pub fn rivals(&self, own: &Endpoint, path: &str) -> Vec<&Endpoint> {
        let path = percent_decode_str(path).decode_utf8_lossy().to_lowercase();
        // An empty value for a folder leaves the path of whatever is above it.
        let is_shortened = segments(&path).count() < precedence(own).len();
        let is_rival = |other: &&Endpoint| {
            let is_alike = other.api == own.api && other.operation.method == own.operation.method;
            is_alike && !std::ptr::eq(*other, own) && (is_shortened || precedence(other) > precedence(own))
        };
        self.matching(&path).into_iter().flat_map(|node| &node.ends).map(Arc::as_ref).filter(is_rival).collect()
    }

    /// The nodes at which `path` can end. All ways are walked in step, so no path costs more than one pass.
    fn matching(&self, path: &str) -> Vec<&Self> {
        // A spanning variable that has begun may end at any later segment.
        let (mut nodes, mut spanning) = (vec![self], Vec::<&Branch>::new());
        let mut segments = path.split('/').filter(|segment| !segment.is_empty()).peekable();
        while let Some(segment) = segments.next() {
            let stem = segment.rsplit_once('.').filter(|_| segments.peek().is_none()).map(|(stem, _)| stem);
            let spellings = || [Some(segment), stem].into_iter().flatten();
            let mut next = Vec::new();
            for node in nodes {
                next.extend(spellings().filter_map(|name| node.literal.get(name)));
                let matching = node.variable.iter().filter(|one| spellings().any(|name| one.pattern.matches(name)));
                next.extend(matching.map(|branch| &branch.rest));
                // Descriptions often say of only one operation that the variable at this place spans segments.
                if node.variable.iter().any(|branch| branch.spans_segments) {
                    spanning.extend(&node.variable);
                }
            }
            deduplicate(&mut spanning);
            let ending = spanning.iter().filter(|branch| spellings().any(|name| name.ends_with(&branch.suffix)));
            next.extend(ending.map(|branch| &branch.rest));
            deduplicate(&mut next);
            nodes = next;
        }
        nodes
    }
}

fn deduplicate<T>(items: &mut Vec<&T>) {
    items.sort_unstable_by_key(|item| std::ptr::from_ref(*item));
    items.dedup_by_key(|item| std::ptr::from_ref(*item));
}

/// How much of each segment is literal. Routers prefer the template that is more literal sooner.
fn precedence(endpoint: &Endpoint) -> Vec<usize> {
    let literal = |segment: &str| segment.chars().filter(|c| ![VARIABLE, SPANNING].contains(c)).count();
    segments(&text_of(&endpoint.operation)).map(literal).collect()
}

fn text_of(operation: &Operation) -> String {
    let spans = |name: &str| {
        operation.parameters.iter().any(|one| one.location == Location::Path && one.name == name && one.allow_reserved)
    };
    let text = |piece: &Piece| match piece {
        Piece::Literal(text) => percent_decode_str(text).decode_utf8_lossy().to_lowercase(),
        Piece::Variable { name, spans_segments } => {
            if *spans_segments || spans(name) { SPANNING } else { VARIABLE }.to_string()
        }
    };
    operation.template.pieces.iter().map(text).collect()
}

/// No real path comes near the limit, which bounds the depth of the tree.
fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty()).take(64)
}
