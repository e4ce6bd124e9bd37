//! The one model that mapping files and Arazzo workflows are compiled into.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Map, Value};

use super::condition::Condition;
use super::template::Template;
use super::{Reference, Scope, Uri, ValueTemplate};
use crate::config::{ApiId, Effect};
use crate::json::Selection;
use crate::net::media_type;
use crate::openapi::{Content, Operation, Parameter};

#[derive(Debug)]
pub struct Tool {
    pub name: String,
    /// The `file:line` where it is defined.
    pub place: String,
    pub title: Option<String>,
    pub description: String,
    pub tags: Vec<String>,
    /// The JSON Schema of its arguments.
    pub input: Value,
    /// Whether it takes the place of its one operation's generated tool.
    pub replaces: bool,
    pub plan: Plan,
}

#[derive(Debug)]
pub struct Resource {
    pub name: String,
    /// The `file:line` where it is defined.
    pub place: String,
    pub uri: Uri,
    pub description: Option<String>,
    pub media_type: Option<String>,
    pub content: ResourceContent,
}

#[derive(Debug)]
pub enum ResourceContent {
    Plan(Plan),
    File(Block),
}

/// What a call does.
#[derive(Debug)]
pub struct Plan {
    /// The flows that can be reached, among others from the same file.
    pub flows: Arc<[Flow]>,
    /// The one that runs first, as an index into `flows`.
    pub entry: usize,
    pub output: Output,
    /// For all the steps together, where that is not the API's timeout.
    pub timeout: Option<Duration>,
}

impl Plan {
    pub(super) fn of(flow: Flow, output: Output) -> Self {
        Self { flows: [flow].into(), entry: 0, output, timeout: None }
    }

    /// What a flow starts with.
    pub fn scope(&self, flow: usize, mut arguments: Map<String, Value>) -> Scope {
        for (name, value) in self.flows.get(flow).into_iter().flat_map(|flow| &flow.defaults) {
            arguments.entry(name).or_insert_with(|| value.clone());
        }
        Scope::new(arguments)
    }

    /// Whether an action or a second call of a flow could run a step again.
    pub fn may_go_back(&self) -> bool {
        let steps = self.steps();
        let mut entered: Vec<_> = steps.iter().flat_map(|(_, step)| step.flows()).chain([self.entry]).collect();
        entered.sort_unstable();
        let goes_back = |at: &Position, action: &Action| match action.next {
            Next::Goto(Jump::Step(step)) => step <= at.step,
            next => matches!(next, Next::Retry { .. }),
        };
        entered.windows(2).any(|pair| pair.first() == pair.last())
            || steps.iter().any(|(at, step)| step.actions().any(|action| goes_back(at, action)))
    }

    /// How many requests each successful call makes at least.
    pub fn fewest_requests(&self) -> usize {
        let steps = self.flows.get(self.entry).map_or(&[][..], |flow| &flow.steps);
        let reached =
            steps.iter().position(|step| step.actions().next().is_some()).map_or(steps.len(), |last| last + 1);
        let is_certain = |step: &&Step| {
            step.when.is_none() && step.request().is_some() && !matches!(step.repeat, Some(Repeat::Each { .. }))
        };
        steps.iter().take(reached).filter(is_certain).count()
    }

    /// Every step that a call could run, each once, in the order in which they are first met.
    pub fn steps(&self) -> Vec<(Position, &Step)> {
        let (mut steps, mut seen) = (Vec::new(), vec![self.entry]);
        let mut open = vec![(self.entry, 0)];
        while let Some((flow, index)) = open.pop() {
            let Some(step) = self.flows.get(flow).and_then(|flow| flow.steps.get(index)) else { continue };
            steps.push((Position { flow, step: index }, step));
            open.push((flow, index + 1));
            for next in step.flows() {
                if !seen.contains(&next) {
                    seen.push(next);
                    open.push((next, 0));
                }
            }
        }
        steps
    }
}

/// Where a step stands in a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub flow: usize,
    pub step: usize,
}

/// What becomes the result.
#[derive(Debug)]
pub enum Output {
    /// The last reply, or what is selected from it.
    Reply(Option<Selection>),
    Text(Template),
    Json(ValueTemplate),
    /// The outputs of the flow.
    Outputs,
}

/// Steps that run in order, unless an action says otherwise.
#[derive(Debug, Default)]
pub struct Flow {
    pub name: String,
    /// Values for arguments that the caller leaves out.
    pub defaults: Vec<(String, Value)>,
    pub steps: Vec<Step>,
    pub outputs: Option<ValueTemplate>,
}

#[derive(Debug)]
pub struct Step {
    /// `None` for the only request of a tool without `steps`.
    pub id: Option<String>,
    pub when: Option<Condition>,
    pub target: Target,
    pub repeat: Option<Repeat>,
    pub success: Success,
    /// What later steps see as `steps.ID.outputs`. Without it they see the reply.
    pub outputs: Option<ValueTemplate>,
    pub on_success: Vec<Action>,
    pub on_failure: Vec<Action>,
}

impl Step {
    pub(super) fn new(id: Option<String>, target: Target) -> Self {
        Self {
            id,
            when: None,
            target,
            repeat: None,
            success: Success::Status { accept: Vec::new(), error: None },
            outputs: None,
            on_success: Vec::new(),
            on_failure: Vec::new(),
        }
    }

    pub fn request(&self) -> Option<&Request> {
        match &self.target {
            Target::Request(request) => Some(request),
            Target::Flow { .. } => None,
        }
    }

    pub fn should_run(&self, scope: &Scope) -> bool {
        self.when.as_ref().is_none_or(|condition| condition.holds(scope))
    }

    pub fn actions(&self) -> impl Iterator<Item = &Action> {
        self.on_success.iter().chain(&self.on_failure)
    }

    /// The flows that this step can lead to.
    pub(super) fn flows(&self) -> impl Iterator<Item = usize> {
        let called = if let Target::Flow { flow, .. } = self.target { Some(flow) } else { None };
        let jumps = self.actions().filter_map(|action| match action.next {
            Next::Goto(Jump::Flow(flow)) | Next::Retry { first: Some(Jump::Flow(flow)), .. } => Some(flow),
            _ => None,
        });
        jumps.chain(called)
    }
}

#[derive(Debug)]
pub enum Target {
    Request(Request),
    Flow { flow: usize, inputs: ValueTemplate },
}

#[derive(Debug)]
pub struct Request {
    pub api: ApiId,
    /// One of the API's, or one made for a request that has no description.
    pub operation: Arc<Operation>,
    /// Overrides what the method of an undescribed request implies.
    pub effect: Option<Effect>,
    pub values: Values,
}

#[derive(Debug)]
pub enum Values {
    /// An object of the operation's flat arguments, which is checked as a model's would be.
    Arguments(ValueTemplate),
    /// Each value with its place in the request.
    Placed { parameters: Vec<(Arc<Parameter>, ValueTemplate)>, body: Option<Body> },
}

impl Values {
    /// The arguments that become values with one of these names.
    pub fn arguments_under(&self, names: &[String]) -> Vec<String> {
        match self {
            Self::Arguments(arguments) => arguments.arguments_under(names),
            Self::Placed { body, .. } => body.iter().flat_map(|body| body.value.arguments_under(names)).collect(),
        }
    }
    /// Whether any value reads a root of the scope that passes the test.
    pub fn reads(&self, test: &dyn Fn(&str) -> bool) -> bool {
        match self {
            Self::Arguments(arguments) => arguments.reads(test),
            Self::Placed { parameters, body } => {
                let values = parameters.iter().map(|(_, value)| value);
                values.chain(body.iter().map(|body| &body.value)).any(|value| value.reads(test))
            }
        }
    }
}

#[derive(Debug)]
pub struct Body {
    pub content: Content,
    pub value: ValueTemplate,
}

/// What a media type means for the way in which values enter a body.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BodySyntax {
    Json,
    Form,
    Xml,
    Other,
}

impl BodySyntax {
    pub fn of(media_type: &str) -> Self {
        match media_type::essence(media_type).to_ascii_lowercase().rsplit(['/', '+']).next() {
            _ if media_type::is_json(media_type) => Self::Json,
            _ if media_type::is_form(media_type) => Self::Form,
            Some("xml" | "html") => Self::Xml,
            _ => Self::Other,
        }
    }
}

#[derive(Debug)]
pub enum Repeat {
    /// Once for each item of a list, which may have `max` at most.
    Each {
        items: Reference,
        max: usize,
    },
    /// Again after a pause, until the reply meets a condition.
    Until {
        condition: Condition,
        pause: Duration,
        max: usize,
    },
    Pages(Pages),
}

#[derive(Debug)]
pub struct Pages {
    pub items: Reference,
    pub cursor: Cursor,
    /// Holds while there are more pages.
    pub more: Option<Condition>,
    pub max: usize,
}

/// How a page leads to the next.
#[derive(Debug)]
pub enum Cursor {
    /// A value in the reply, which the request takes as `{{cursor}}`.
    Value(Reference),
    /// A URL in the reply, or else in its `Link` header.
    Link(Option<Reference>),
    /// The request counts with `{{page}}` or `{{offset}}`.
    Count,
}

/// How a reply is judged.
#[derive(Debug)]
pub enum Success {
    /// A status below 400 or in `accept`, unless `error` holds. Its template words the failure.
    Status { accept: Vec<u16>, error: Option<Box<(Condition, Option<Template>)>> },
    /// All of these hold, whatever the status.
    Criteria(Vec<Condition>),
}

/// What follows a step where all the criteria hold.
#[derive(Debug)]
pub struct Action {
    pub criteria: Vec<Condition>,
    pub next: Next,
}

#[derive(Clone, Copy, Debug)]
pub enum Next {
    End,
    Goto(Jump),
    Retry { pause: Duration, limit: usize, first: Option<Jump> },
}

#[derive(Clone, Copy, Debug)]
pub enum Jump {
    /// An index into the same flow's steps.
    Step(usize),
    Flow(usize),
}

/// One piece of a result, a prompt or a resource. Bytes are held raw; whoever serialises them encodes them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Block {
    Text(String),
    Image { media_type: String, data: Bytes },
    Audio { media_type: String, data: Bytes },
    Resource { uri: String, media_type: String, data: Bytes },
}
