//! Rules in the pipeline. They are put to the values that would be sent, wherever a request is prepared.

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};
use url::{Url, form_urlencoded};

use super::{CallError, Context};
use crate::audit::AuditEntry;
use crate::catalog::{Destination, Endpoint, RAW, Values, is_same_parameter};
use crate::config::Otherwise;
use crate::gate::{Guarded, Rule};
use crate::openapi::{Encoding, Location, Parameter, Quirk, Style, Styling};

/// A rule that a call has failed.
#[derive(Clone, Debug, PartialEq)]
pub struct Breach {
    /// `file:line`, for the operator.
    pub place: String,
    pub message: String,
    otherwise: Otherwise,
}

/// The failed rules that do not refuse the call: they ask for approval, or only log.
#[derive(Clone, Default)]
pub struct Breaches(Vec<Breach>);

impl Breach {
    fn of(rule: &Rule, context: &Context) -> Self {
        Self { place: rule.place(context.generation.config()), message: rule.message(), otherwise: rule.otherwise() }
    }
}

impl Breaches {
    pub fn add(&mut self, more: Self) {
        for breach in more.0 {
            if !self.0.contains(&breach) {
                self.0.push(breach);
            }
        }
    }

    /// Those that a person has to approve.
    pub fn to_confirm(&self) -> impl Iterator<Item = &Breach> {
        self.0.iter().filter(|breach| breach.otherwise == Otherwise::Confirm)
    }

    pub fn logged(&self) -> impl Iterator<Item = &Breach> {
        self.0.iter().filter(|breach| breach.otherwise == Otherwise::Log)
    }

    pub fn record(&self, entry: &mut AuditEntry<'_>) {
        for Breach { place, message, otherwise } in &self.0 {
            if entry.failed_rule(place) && *otherwise == Otherwise::Log {
                tracing::warn!("a call of {} fails the rule at {place}, which only logs: {message}", entry.tool());
            }
        }
    }
}

impl Context {
    fn rules_on<'a>(&'a self, guarded: Guarded<'a>) -> impl Iterator<Item = &'a Rule> {
        self.generation.gate().rules(&self.caller).filter(move |rule| rule.guards(guarded))
    }

    /// Whether some values would need a person's approval.
    pub(super) fn may_ask_about(&self, guarded: Guarded<'_>) -> bool {
        self.rules_on(guarded).any(|rule| rule.otherwise() == Otherwise::Confirm)
    }
}

/// `argument` gives the coerced value for a name.
pub fn check(
    guarded: Guarded<'_>,
    argument: &dyn Fn(&str) -> Option<Value>,
    context: &Context,
) -> Result<Breaches, CallError> {
    let mut breaches = Vec::new();
    for rule in context.rules_on(guarded).filter(|rule| !rule.holds(argument, &context.caller)) {
        if rule.otherwise() == Otherwise::Deny {
            return Err(CallError::Rule(Breach::of(rule, context).into()));
        }
        breaches.push(Breach::of(rule, context));
    }
    Ok(Breaches(breaches))
}

pub fn check_request(endpoint: &Endpoint, values: &Values<'_>, context: &Context) -> Result<Breaches, CallError> {
    check(Guarded::Request(endpoint), &|name| sent_for(name, endpoint, values), context)
}

/// A step may place its values itself, so they are read from the request's parts and not from its arguments.
fn sent_for(name: &str, endpoint: &Endpoint, values: &Values<'_>) -> Option<Value> {
    let body = values.body.as_ref();
    match &endpoint.arguments.iter().find(|argument| argument.name == name)?.destination {
        Destination::Parameter(wanted) if is_set_by_another(wanted, values) => Some(unknown()),
        Destination::Parameter(wanted) => {
            let is_wanted = |given: &Parameter| given.name == wanted.name && given.location == wanted.location;
            values.parameters.iter().find(|(given, _)| is_wanted(given)).map(|(given, value)| decoded(given, value))
        }
        Destination::Field => match &body?.value {
            Value::Object(fields) => fields.get(name).cloned(),
            // A step has written its body as text, and the field may be in there.
            _ => Some(unknown()),
        },
        Destination::Body => Some(body?.value.clone()),
        Destination::ContentType => Some(body?.media_type.as_ref().into()),
    }
}

/// A value that is not absent, and that no comparison holds for.
fn unknown() -> Value {
    Map::new().into()
}

/// An object in a query may be sent as a parameter for each of its keys.
fn is_set_by_another(wanted: &Parameter, values: &Values<'_>) -> bool {
    let is_spread = |other: &Parameter| {
        let is_flat =
            matches!(other.encoding, Encoding::Styled(Styling { style, explode: true }) if style != Style::DeepObject);
        is_flat && other.location == Location::Query && other.name != wanted.name
    };
    let objects = values.parameters.iter().filter(|(other, _)| is_spread(other)).filter_map(|(_, it)| it.as_object());
    objects.flat_map(Map::keys).any(|key| is_same_parameter(key, &wanted.name))
}

/// Where a path takes `a%2Fb` for `a/b`, a rule sees `a/b`.
fn decoded(parameter: &Parameter, value: &Value) -> Value {
    let quirks = parameter.quirks;
    let times = if quirks.has(Quirk::TwiceEncodedPath) { 2 } else { usize::from(quirks.has(Quirk::EncodedPath)) };
    let decode = |text: String, _| percent_decode_str(&text).decode_utf8_lossy().into_owned();
    value.as_str().map_or_else(|| value.clone(), |text| (0..times).fold(text.to_owned(), decode).into())
}

/// `_raw` could send another value than the one that a rule has seen.
pub fn refuse_raw(endpoint: &Endpoint, arguments: &mut Map<String, Value>, context: &Context) -> Result<(), CallError> {
    let Some(raw) = arguments.get(RAW).filter(|_| !endpoint.has_argument(RAW)) else { return Ok(()) };
    let Some(rule) = context.rules_on(Guarded::Request(endpoint)).find(|rule| rule.is_enforced()) else {
        return Ok(());
    };
    // Some models fill in every field.
    let is_blank = |value: &Value| value.is_null() || value == "";
    if !is_blank(raw) && raw.as_object().is_none_or(|parts| !parts.values().all(is_blank)) {
        let message = format!("this tool does not take `{RAW}`");
        return Err(CallError::Rule(Breach { message, ..Breach::of(rule, context) }.into()));
    }
    arguments.shift_remove(RAW);
    Ok(())
}

/// The link to a next page comes from a reply, and must leave alone the parameters that a rule has seen.
pub fn check_next_page(endpoint: &Endpoint, current: &Url, next: &str, context: &Context) -> Result<(), CallError> {
    let pairs_of = |query: &str, parameter: &Parameter| {
        let pairs = form_urlencoded::parse(query.as_bytes()).into_owned();
        pairs.filter(|(name, _)| is_same_parameter(name, &parameter.name)).collect::<Vec<_>>()
    };
    for rule in context.rules_on(Guarded::Request(endpoint)).filter(|rule| rule.is_enforced()) {
        let read = endpoint.arguments.iter().filter(|argument| rule.arguments().contains(&argument.name));
        let mut in_query = read.filter_map(|argument| argument.parameter()).filter(|it| it.location == Location::Query);
        if let Some(changed) =
            in_query.find(|it| pairs_of(current.query().unwrap_or_default(), it) != pairs_of(next, it))
        {
            let message = format!("the link to the next page may not change `{}`", changed.name);
            return Err(CallError::Rule(Breach { message, ..Breach::of(rule, context) }.into()));
        }
    }
    Ok(())
}
