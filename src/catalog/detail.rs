//! Opens the parts of a tool that its budget cut: a schema below an argument, or a shape inside its reply.

use serde_json::Value;

use super::body::Variant;
use super::endpoint::parameter_shape;
use super::sketch::sketch;
use super::{Endpoint, Slot, Tool, schema};
use crate::openapi::{Additional, Schema, SchemaRef, Shape, metered};

/// About how many bytes the shape of a reply may take.
const REPLY_BUDGET: usize = 4000;
/// How many arrays and unions in a row a field is looked for in.
const MOST_WRAPPERS: usize = 3;
const MOST_BRANCHES: usize = 64;
const MOST_STEPS: usize = 64;

impl Tool {
    /// The shape of its reply, where the description gives one.
    pub fn reply_shape(&self) -> Option<Value> {
        self.part("/reply", REPLY_BUDGET)
    }

    /// What a JSON Pointer into `{inputSchema, reply}` leads to. Models shorten pointers, so `/inputSchema`,
    /// `/properties`, and the steps through arrays and unions may be left out.
    pub fn part(&self, pointer: &str, budget: usize) -> Option<Value> {
        let steps = pointer.trim_start_matches(['#', '/']).split('/').filter(|step| !step.is_empty());
        let steps: Vec<_> = steps.take(MOST_STEPS + 1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect();
        let (part, _) = metered(|| match steps.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
            steps if steps.len() > MOST_STEPS => None,
            ["reply", steps @ ..] => self.reply_part(steps),
            ["inputSchema", steps @ ..] | steps => self.input_part(steps, budget),
        });
        part
    }

    fn reply_part(&self, steps: &[&str]) -> Option<Value> {
        let reply = self.endpoint()?.operation.reply.as_ref()?;
        Some(sketch(&walk(reply.read(), steps)?, REPLY_BUDGET))
    }

    fn input_part(&self, steps: &[&str], budget: usize) -> Option<Value> {
        let listed = Schema::from_value(&self.definition.input()).ok()?;
        // A file is given in a form of ours, which only the listed schema has.
        let described = self.endpoint().and_then(|endpoint| endpoint.part(steps)).filter(|shape| !shape.binary);
        let shape = described.or_else(|| walk(listed.read(), steps))?;
        serde_json::from_str(&schema::render_alone(shape, budget)).ok()
    }
}

impl Endpoint {
    fn part(&self, steps: &[&str]) -> Option<Shape<'_>> {
        let (["properties", name, steps @ ..] | [name, steps @ ..]) = steps else { return None };
        let mut bodies = self.variants.iter().map(Variant::shape);
        match &self.arguments.iter().find(|argument| argument.name == *name)?.slot {
            Slot::Parameter(parameter) => walk(parameter_shape(parameter), steps),
            Slot::Field => bodies.find_map(|body| walk(body.properties.get(*name)?.read(), steps)),
            // Several media types are listed as the branches of a union.
            Slot::Body => bodies.find_map(|body| match steps {
                ["anyOf", _, below @ ..] if self.variants.len() > 1 => walk(body.clone(), steps).or(walk(body, below)),
                _ => walk(body, steps),
            }),
            Slot::ContentType => None,
        }
    }
}

fn walk<'a, 's>(mut shape: Shape<'a>, mut steps: &'s [&'s str]) -> Option<Shape<'a>> {
    while !steps.is_empty() {
        (shape, steps) = by_keyword(&shape, steps).or_else(|| {
            let (name, rest) = steps.split_first()?;
            Some((field(&shape, name, MOST_WRAPPERS)?, rest))
        })?;
    }
    Some(shape)
}

/// The next part as JSON Schema names it, and the steps that are left.
fn by_keyword<'a, 's>(shape: &Shape<'a>, steps: &'s [&'s str]) -> Option<(Shape<'a>, &'s [&'s str])> {
    let branch =
        |union: &str, branch: &str| shape.unions.get(union.parse::<usize>().ok()?)?.get(branch.parse::<usize>().ok()?);
    let (part, rest): (&SchemaRef<'a>, _) = match (steps, &shape.additional) {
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
            .chain(shape.unions.iter().flatten().take(MOST_BRANCHES))
            .find_map(|inner| field(&inner.read(), name, wrappers))
    })
}
