//! Lays an operation's parameters and body out as one flat list of arguments, with names that every client takes.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::SELECT;
use super::body::{self, BodyVariant};
use crate::openapi::{Meter, Parameter, Shape};

pub const BODY: &str = "body";
pub const CONTENT_TYPE: &str = "_content_type";
const MAX_NAME_LENGTH: usize = 64;

pub struct Argument {
    pub name: String,
    pub destination: Destination,
}

/// Where an argument's value goes.
pub enum Destination {
    Parameter(Arc<Parameter>),
    /// Into the body, under the argument's own name.
    Field,
    Body,
    /// It chooses among the body's media types.
    ContentType,
}

impl Argument {
    pub fn parameter(&self) -> Option<&Parameter> {
        if let Destination::Parameter(parameter) = &self.destination { Some(parameter) } else { None }
    }
}

/// It removes the variants that a repair added, where they would rename the arguments.
pub fn lay_out(parameters: &[Arc<Parameter>], variants: &mut Vec<BodyVariant>, meter: &Meter) -> Vec<Argument> {
    let mut arguments = name_parameters(parameters, &[SELECT, CONTENT_TYPE]);
    let mut flat = fields(variants.iter(), &arguments, parameters, meter);
    if flat.is_none() && variants.iter().any(|variant| variant.is_added) {
        flat = fields(variants.iter().filter(|variant| !variant.is_added), &arguments, parameters, meter);
        variants.retain(|variant| flat.is_none() || !variant.is_added);
    }
    if let Some(fields) = flat {
        arguments.extend(fields.into_iter().map(|name| Argument { name, destination: Destination::Field }));
    } else {
        arguments = name_parameters(parameters, &[SELECT, CONTENT_TYPE, BODY]);
        arguments.push(Argument { name: BODY.to_owned(), destination: Destination::Body });
    }
    if variants.len() > 1 {
        arguments.push(Argument { name: CONTENT_TYPE.to_owned(), destination: Destination::ContentType });
    }
    arguments
}

/// The body's fields, unless it has to be one argument.
fn fields<'a>(
    variants: impl Iterator<Item = &'a BodyVariant>,
    named: &[Argument],
    parameters: &[Arc<Parameter>],
    meter: &Meter,
) -> Option<Vec<String>> {
    let mut fields = indexmap::IndexSet::<_, foldhash::fast::RandomState>::default();
    for variant in variants {
        let shape = variant.shape(meter);
        let own: Vec<_> = body::is_flat(&shape).then(|| writable_fields(&shape)).filter(|own| !own.is_empty())?;
        fields.extend(own);
    }
    let taken: HashSet<_> = named.iter().map(|argument| argument.name.as_str()).chain([SELECT, CONTENT_TYPE]).collect();
    let wire: HashSet<_> = parameters.iter().map(|parameter| parameter.name.as_str()).collect();
    let fits = |field: &String| is_safe(field) && !taken.contains(field.as_str()) && !wire.contains(field.as_str());
    fields.iter().all(fits).then(|| fields.into_iter().collect())
}

/// A field may be required and yet have no schema.
fn writable_fields(shape: &Shape<'_>) -> Vec<String> {
    let described = shape.properties.iter().filter(|(_, field)| !field.read().read_only).map(|(name, _)| name);
    let only_required = shape.required.iter().filter(|name| !shape.properties.contains_key(*name));
    described.chain(only_required).map(ToString::to_string).collect()
}

fn name_parameters(parameters: &[Arc<Parameter>], reserved: &[&str]) -> Vec<Argument> {
    let safe: Vec<_> = parameters.iter().map(|parameter| safe_name(&parameter.name)).collect();
    let mut by_name: HashMap<&str, Vec<&Parameter>> = HashMap::default();
    for (name, parameter) in safe.iter().zip(parameters) {
        by_name.entry(name).or_default().push(parameter);
    }
    let mut generated = HashSet::default();
    let arguments = safe.iter().zip(parameters).map(|(safe, parameter)| {
        let namesakes = by_name.get(&**safe).map(Vec::as_slice).unwrap_or_default();
        // Of `filter` and `$filter` in one place, the one that needs no change keeps its name.
        let is_original = parameter.name == *safe && namesakes.iter().all(|other| other.location == parameter.location);
        let name = if (namesakes.len() == 1 || is_original) && !reserved.contains(&&**safe) {
            None
        } else {
            let mut candidates = (1..=parameters.len() * 2).map(|attempt| with_location(safe, parameter, attempt));
            candidates.find(|name| !by_name.contains_key(name.as_str()) && generated.insert(name.clone()))
        };
        Argument {
            name: name.unwrap_or_else(|| safe.to_string()),
            destination: Destination::Parameter(Arc::clone(parameter)),
        }
    });
    arguments.collect()
}

fn with_location(name: &str, parameter: &Parameter, attempt: usize) -> String {
    let location = parameter.location.as_str();
    let suffix = if attempt == 1 { format!("_{location}") } else { format!("_{location}_{attempt}") };
    name.chars().take(MAX_NAME_LENGTH - suffix.len()).chain(suffix.chars()).collect()
}

fn is_allowed(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '.' | '-')
}

pub fn is_safe(name: &str) -> bool {
    (1..=MAX_NAME_LENGTH).contains(&name.len()) && name.chars().all(is_allowed)
}

fn safe_name(name: &str) -> Cow<'_, str> {
    const SIGNS: [(&str, &str); 5] = [("<=", " lte "), (">=", " gte "), ("!=", " ne "), ("<", " lt "), (">", " gt ")];
    if is_safe(name) {
        return name.into();
    }
    let spelled = SIGNS.iter().fold(name.to_owned(), |name, (sign, word)| name.replace(sign, word));
    let safe = spelled.split(|c| !is_allowed(c)).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    // Long names are paths into a structure, and differ at their ends.
    match safe.get(safe.len().saturating_sub(MAX_NAME_LENGTH)..) {
        None | Some("") => "argument".into(),
        Some(end) => end.to_owned().into(),
    }
}
