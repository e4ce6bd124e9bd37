//! An expression's text into a checked tree.

use std::num::NonZeroI32;

use indexmap::IndexMap;
use jmespath::ast::{Ast, Comparator};
use jmespath::{ErrorReason, JmespathError};

use super::SelectionError;
use super::functions::Function;
use crate::json::{Json, quote};

const MAX_LENGTH: usize = 4096;
/// The parser recurses at each of these marks and has no limit of its own.
const NESTING_MARKS: [char; 6] = ['(', '[', '{', '!', '&', '*'];
const MAX_NESTING_MARKS: usize = 100;
const MAX_DEPTH: usize = 64;

/// Names and literals are held as compact JSON, so that they compare with a reply's text byte for byte.
#[derive(Debug)]
pub enum Expression {
    Current,
    Literal(Json),
    Field(String),
    /// A field that stands where a filter usually has a literal, and so may be one in the wrong quotes.
    Comparand(String),
    Index(i32),
    Slice(Slice),
    Flatten,
    Values,
    /// The second is applied to what the first gives.
    Then(Box<[Self; 2]>),
    /// Applied to each item of an array; nulls are dropped.
    Each(Box<Self>),
    If(Box<[Self; 2]>),
    And(Box<[Self; 2]>),
    Or(Box<[Self; 2]>),
    Not(Box<Self>),
    Compare(Comparator, Box<[Self; 2]>),
    Array(Vec<Self>),
    Object(IndexMap<String, Self>),
    Call(&'static Function, Vec<Self>),
}

#[derive(Clone, Copy, Debug)]
pub struct Slice {
    pub start: Option<i32>,
    pub stop: Option<i32>,
    pub step: NonZeroI32,
}

impl Expression {
    pub fn parse(source: &str) -> Result<Self, SelectionError> {
        if source.len() > MAX_LENGTH {
            return Err(SelectionError::TooComplex(MAX_LENGTH, "bytes"));
        }
        if source.matches(NESTING_MARKS).count() > MAX_NESTING_MARKS {
            return Err(SelectionError::TooComplex(MAX_NESTING_MARKS, "brackets and operators"));
        }
        let ast = jmespath::parse(source).map_err(|error| explain(source, &error))?;
        Lowering { source, depth: 0, in_filter: false }.lower(&ast)
    }
}

/// The parser's own messages name its tokens. A model is better served by the place, and the usual mistakes.
fn explain(source: &str, error: &JmespathError) -> SelectionError {
    let rest: String = source.get(error.offset..).unwrap_or_default().chars().take(20).collect();
    let place = if rest.is_empty() { "it ends too early".into() } else { format!("it goes wrong at `{rest}`") };
    let hint = match &error.reason {
        _ if source.starts_with(['$', '.']) => "start with the first key, with no $ or dot before it",
        ErrorReason::Parse(reason) if reason.contains("'=='") => "compare with ==",
        ErrorReason::Parse(reason) if reason.contains("Number(") || reason.contains("literal JSON") => {
            "numbers go in backticks and text in single quotes, as in [?size > `5` && state == 'open']"
        }
        ErrorReason::Parse(reason) if reason.contains("'-'") || reason.contains("Invalid character") => {
            "a key with other characters than ASCII letters, digits and _ goes in double quotes"
        }
        _ => "an example is items[].{id: id, owner: owner.name}",
    };
    SelectionError::Syntax(format!("{place}; {hint}"))
}

#[derive(Clone, Copy)]
struct Lowering<'a> {
    source: &'a str,
    depth: usize,
    in_filter: bool,
}

impl Lowering<'_> {
    fn lower(mut self, ast: &Ast) -> Result<Expression, SelectionError> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(SelectionError::TooComplex(MAX_DEPTH, "levels of nesting"));
        }
        let pair = |first, second| Ok(Box::new([self.lower(first)?, self.lower(second)?]));
        let then = |first, second| Ok(Expression::Then(Box::new([self.lower(first)?, second])));
        Ok(match ast {
            Ast::Identity { .. } => Expression::Current,
            Ast::Literal { offset, value } => Expression::Literal(self.literal(*offset, value.as_string())?),
            Ast::Field { name, .. } => Expression::Field(quote(name)),
            Ast::Index { idx, .. } => Expression::Index(*idx),
            Ast::Slice { start, stop, step, .. } => {
                let step = NonZeroI32::new(*step).ok_or_else(|| syntax("a slice's step cannot be 0"))?;
                Expression::Slice(Slice { start: *start, stop: *stop, step })
            }
            Ast::Flatten { node, .. } => then(node, Expression::Flatten)?,
            Ast::ObjectValues { node, .. } => then(node, Expression::Values)?,
            Ast::Projection { lhs, rhs, .. } => then(lhs, Expression::Each(Box::new(self.lower(rhs)?)))?,
            Ast::Subexpr { lhs, rhs, .. } => Expression::Then(pair(lhs, rhs)?),
            Ast::Condition { predicate, then, .. } => {
                Expression::If(Box::new([Self { in_filter: true, ..self }.lower(predicate)?, self.lower(then)?]))
            }
            Ast::And { lhs, rhs, .. } => Expression::And(pair(lhs, rhs)?),
            Ast::Or { lhs, rhs, .. } => Expression::Or(pair(lhs, rhs)?),
            Ast::Not { node, .. } => Expression::Not(Box::new(self.lower(node)?)),
            Ast::Comparison { comparator, lhs, rhs, .. } => {
                // `"open" == state` has its value first.
                let is_reversed = self.is_quoted(lhs) && matches!(**rhs, Ast::Field { .. }) && !self.is_quoted(rhs);
                let sides = if is_reversed {
                    [self.comparand(lhs)?, self.lower(rhs)?]
                } else {
                    [self.lower(lhs)?, self.comparand(rhs)?]
                };
                Expression::Compare(comparator.clone(), Box::new(sides))
            }
            Ast::MultiList { elements, .. } => {
                Expression::Array(elements.iter().map(|element| self.lower(element)).collect::<Result<_, _>>()?)
            }
            Ast::MultiHash { elements, .. } => {
                let members = elements.iter().map(|member| Ok((quote(&member.key), self.lower(&member.value)?)));
                Expression::Object(members.collect::<Result<_, _>>()?)
            }
            Ast::Function { name, args, .. } => self.call(name, args)?,
            Ast::Expref { .. } => return Err(syntax("& belongs only in map, sort_by, min_by and max_by")),
        })
    }

    fn comparand(self, ast: &Ast) -> Result<Expression, SelectionError> {
        match ast {
            // A bare `null` is a field too, but evaluates to what was meant.
            Ast::Field { name, .. } if self.in_filter && (name != "null" || self.is_quoted(ast)) => {
                Ok(Expression::Comparand(quote(name)))
            }
            _ => self.lower(ast),
        }
    }

    fn is_quoted(self, ast: &Ast) -> bool {
        matches!(ast, Ast::Field { offset, .. } if self.source.as_bytes().get(*offset) == Some(&b'"'))
    }

    fn call(self, name: &str, arguments: &[Ast]) -> Result<Expression, SelectionError> {
        let function = Function::named(name).ok_or_else(|| {
            syntax(format!("there is no function {name}(); there are {}", Function::names().join(", ")))
        })?;
        let misuse = || syntax(format!("write {name}({})", function.parameters));
        if !function.takes(arguments.len()) {
            return Err(misuse());
        }
        let lowered = arguments.iter().enumerate().map(|(index, argument)| match argument {
            Ast::Expref { ast, .. } if function.takes_expression_at(index) => self.lower(ast),
            _ if function.takes_expression_at(index) => Err(misuse()),
            _ if index == 1 && matches!(name, "contains" | "starts_with" | "ends_with") => self.comparand(argument),
            _ => self.lower(argument),
        });
        Ok(Expression::Call(function, lowered.collect::<Result<_, _>>()?))
    }

    /// Reads a literal again from the source: the parser's value has its keys sorted and its decimals mangled.
    fn literal(self, offset: usize, string: Option<&String>) -> Result<Json, SelectionError> {
        if let Some(string) = string {
            return Ok(Json::assembled(quote(string)));
        }
        let mut text = String::new();
        let mut characters = self.source.get(offset + 1..).unwrap_or_default().chars();
        while let Some(character) = characters.next().filter(|character| *character != '`') {
            match (character == '\\').then(|| characters.next()).flatten() {
                Some('`') => text.push('`'),
                Some(escaped) => text.extend([character, escaped]),
                None => text.push(character),
            }
        }
        Json::parse(&text).ok_or_else(|| syntax(format!("`{text}` is not JSON")))
    }
}

fn syntax(problem: impl Into<String>) -> SelectionError {
    SelectionError::Syntax(problem.into())
}
