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
use crate::openapi::{PathTemplate, Piece};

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
    spans_segments: bool,
    rest: Routes,
}

impl Routes {
    pub fn new(endpoints: &[Arc<Endpoint>]) -> Self {
        let mut root = Self::default();
        for endpoint in endpoints {
            segments(&text_of(&endpoint.operation.template)).fold(&mut root, Self::child).ends.push(endpoint.clone());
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
            self.variable.push(Branch { pattern, spans_segments, rest: Self::default() });
            self.variable.len() - 1
        });
        &mut self.variable[place].rest
    }

    /// The operations that a router would prefer to `own` for `path`, which is what follows the server's URL.
    pub fn rivals(&self, own: &Endpoint, path: &str) -> Vec<&Endpoint> {
        let path = percent_decode_str(path).decode_utf8_lossy().to_lowercase();
        let mut rivals = Vec::new();
        self.visit(&path, &mut |other| {
            let is_alike = other.api == own.api && other.operation.method == own.operation.method;
            if is_alike && !std::ptr::eq(other, own) && precedence(other) > precedence(own) {
                rivals.push(other);
            }
        });
        rivals
    }

    fn visit<'a>(&'a self, path: &str, found: &mut impl FnMut(&'a Endpoint)) {
        let path = path.trim_start_matches('/');
        if path.is_empty() {
            return self.ends.iter().for_each(|endpoint| found(endpoint));
        }
        let (segment, rest) = path.split_once('/').unwrap_or((path, ""));
        let stem = segment.rsplit_once('.').filter(|_| rest.is_empty()).map(|(stem, _)| stem);
        for next in [Some(segment), stem].into_iter().filter_map(|name| self.literal.get(name?)) {
            next.visit(rest, found);
        }
        for branch in self.variable.iter().filter(|branch| branch.pattern.matches(segment)) {
            branch.rest.visit(rest, found);
            if branch.spans_segments && !rest.is_empty() {
                branch.rest.visit("", found);
            }
        }
    }
}

/// How much of each segment is literal. Routers prefer the template that is more literal sooner.
fn precedence(endpoint: &Endpoint) -> Vec<usize> {
    let literal = |segment: &str| segment.chars().filter(|c| ![VARIABLE, SPANNING].contains(c)).count();
    segments(&text_of(&endpoint.operation.template)).map(literal).collect()
}

fn text_of(template: &PathTemplate) -> String {
    let text = |piece: &Piece| match piece {
        Piece::Literal(text) => percent_decode_str(text).decode_utf8_lossy().to_lowercase(),
        Piece::Variable { spans_segments, .. } => if *spans_segments { SPANNING } else { VARIABLE }.to_string(),
    };
    template.pieces.iter().map(text).collect()
}

/// No real path comes near the limit, which keeps the walks from going deep.
fn segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty()).take(64)
}
