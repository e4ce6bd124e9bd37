//! Opens the parts of a tool that its budget cut: a schema below an argument, or a shape inside its reply.

use serde_json::Value;

use super::endpoint::parameter_shape;
use super::sketch::sketch;
use super::{Destination, Endpoint, Tool, schema};
use crate::openapi::{Additional, Meter, Schema, SchemaRef, Shape};

/// About how many bytes the shape of a reply may take.
const REPLY_BUDGET: usize = 4000;
/// How many arrays and unions in a row a field is looked for in.
const MAX_WRAPPERS: usize = 3;
const MAX_BRANCHES: usize = 64;
const MAX_POINTER_TOKENS: usize = 64;

impl Tool {
    /// The shape of its reply in about `budget` bytes at most, where the description gives one.
    pub fn reply_shape(&self, budget: usize) -> Option<Value> {
        self.reply_part(&[], budget.min(REPLY_BUDGET), &Meter::per_operation())
    }

    /// What a JSON Pointer into `{inputSchema, reply}` leads to. Models shorten pointers, so `/inputSchema`,
    /// `/properties`, and the tokens through arrays and unions may be left out.
    pub fn part(&self, pointer: &str, budget: usize) -> Option<Value> {
        let tokens = pointer.trim_start_matches(['#', '/']).split('/').filter(|token| !token.is_empty());
        let tokens: Vec<_> =
            tokens.take(MAX_POINTER_TOKENS + 1).map(|token| token.replace("~1", "/").replace("~0", "~")).collect();
        let meter = &Meter::per_operation();
        match tokens.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
            tokens if tokens.len() > MAX_POINTER_TOKENS => None,
            ["reply", tokens @ ..] => self.reply_part(tokens, REPLY_BUDGET, meter),
            ["inputSchema", tokens @ ..] | tokens => self.input_part(tokens, budget, meter),
        }
    }

    fn reply_part(&self, tokens: &[&str], budget: usize, meter: &Meter) -> Option<Value> {
        let reply = self.endpoint()?.operation.reply.as_ref()?;
        Some(sketch(&walk(reply.read(meter), tokens)?, budget))
    }

    fn input_part(&self, tokens: &[&str], budget: usize, meter: &Meter) -> Option<Value> {
        let listed = Schema::from_value(&self.definition.input()).ok()?;
        // A file is given in a form of ours, which only the listed schema has.
        let described = self.endpoint().and_then(|endpoint| endpoint.part(tokens, meter)).filter(|shape| !shape.binary);
        let shape = described.or_else(|| walk(listed.read(meter), tokens))?;
        serde_json::from_str(&schema::render_alone(shape, budget)).ok()
    }
}

impl Endpoint {
    fn part<'a>(&'a self, tokens: &[&str], meter: &'a Meter) -> Option<Shape<'a>> {
        let (["properties", name, tokens @ ..] | [name, tokens @ ..]) = tokens else { return None };
        let mut bodies = self.variants.iter().map(|variant| variant.shape(meter));
        match &self.arguments.iter().find(|argument| argument.name == *name)?.destination {
            Destination::Parameter(parameter) => walk(parameter_shape(parameter, meter), tokens),
            Destination::Field => bodies.find_map(|body| walk(body.properties.get(*name)?.read(), tokens)),
            // Several media types are listed as the branches of a union.
            Destination::Body => bodies.find_map(|body| match tokens {
                ["anyOf", _, below @ ..] if self.variants.len() > 1 => walk(body.clone(), tokens).or(walk(body, below)),
                _ => walk(body, tokens),
            }),
            Destination::ContentType => None,
        }
    }
}

fn walk<'a, 's>(mut shape: Shape<'a>, mut tokens: &'s [&'s str]) -> Option<Shape<'a>> {
    while !tokens.is_empty() {
        (shape, tokens) = by_keyword(&shape, tokens).or_else(|| {
            let (name, rest) = tokens.split_first()?;
            Some((field(&shape, name, MAX_WRAPPERS)?, rest))
        })?;
    }
    Some(shape)
}

/// The next part as JSON Schema names it, and the tokens that are left.
fn by_keyword<'a, 's>(shape: &Shape<'a>, tokens: &'s [&'s str]) -> Option<(Shape<'a>, &'s [&'s str])> {
    let branch =
        |union: &str, branch: &str| shape.unions.get(union.parse::<usize>().ok()?)?.get(branch.parse::<usize>().ok()?);
    let (part, rest): (&SchemaRef<'a>, _) = match (tokens, &shape.additional) {
        (["properties", name, rest @ ..], _) => (shape.properties.get(*name)?, rest),
        (["items" | "0", rest @ ..], _) => (shape.items.as_ref()?, rest),
        (["anyOf" | "oneOf", number, rest @ ..], _) => (branch("0", number)?, rest),
        (["allOf", union, "anyOf", number, rest @ ..], _) => (branch(union, number)?, rest),
        (["additionalProperties" | "*", rest @ ..], Additional::Values(values)) => (values, rest),
        _ => return None,
    };
    Some((part.read(), rest))
}

fn field<'a>(shape: &Shape<'a>, name: &str, wrappers: usize) -> Option<Shape<'a>> {
    shape.properties.get(name).map(SchemaRef::read).or_else(|| {
        let wrappers = wrappers.checked_sub(1)?;
        shape
            .items
            .iter()
            .chain(shape.unions.iter().flatten().take(MAX_BRANCHES))
            .find_map(|inner| field(&inner.read(), name, wrappers))
    })
}
