//! The first stage: from a name and arguments to work that may be done. It sends nothing.

use std::fmt::Write;

use serde_json::{Map, Value};

use super::request::{PreparedRequest, next_query};
use super::rules::{self, Breaches};
use super::workflow::PreparedWorkflow;
use super::{Access, Audience, CallError, Client, Context, approve, execute, files};
use crate::audit::AuditEntry;
use crate::catalog::{Action, Endpoint, Resource, SAVE, SELECT, Tool, has_reference};
use crate::files::Destination;
use crate::gate::{Guarded, Subject};
use crate::reply::{Body, Reply, Selection};
use crate::text::escape::Escaped;

/// What a call's name or URI stands for.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Tool(&'a Tool),
    Resource(&'a Resource),
    /// A tool or an operation that is not served, or not to this caller.
    Hidden {
        name: &'a str,
        sensitive: &'a [String],
    },
    Unknown(&'a str),
}

pub struct Prepared<'a> {
    name: &'a str,
    work: Work<'a>,
    selection: Option<Selection>,
    /// Where `_save` puts the reply.
    destination: Option<Destination>,
    pub needs_approval: Option<Subject>,
    breaches: Breaches,
}

#[expect(clippy::large_enum_variant, reason = "the large one is the usual one")]
enum Work<'a> {
    Request(PreparedRequest<'a>),
    Workflow(Box<PreparedWorkflow<'a>>),
    /// A resource whose content is at hand.
    None,
}

impl<'a> Target<'a> {
    pub fn tool(name: &'a str, context: &'a Context) -> Self {
        if let Some(tool) = context.find(name) {
            return Self::Tool(tool);
        }
        let catalog = context.generation.catalog();
        let mapped = catalog.mappings.tool(name).map(|tool| Self::Tool(tool).sensitive());
        let operation = || catalog.endpoints.iter().find(|endpoint| endpoint.name() == name);
        let sensitive = mapped.or_else(|| operation().map(|endpoint| endpoint.sensitive()));
        sensitive.map_or(Self::Unknown(name), |sensitive| Self::Hidden { name, sensitive })
    }

    /// For the log, which repeats no text of the client's.
    pub fn name(self) -> &'a str {
        match self {
            Self::Tool(tool) => &tool.definition.name,
            Self::Resource(resource) => &resource.name,
            Self::Hidden { name, .. } => name,
            Self::Unknown(_) => "(unknown)",
        }
    }

    /// The arguments to leave out of the record.
    pub fn sensitive(self) -> &'a [String] {
        match self {
            Self::Tool(Tool { action: Action::Operation(endpoint), .. }) => endpoint.sensitive(),
            Self::Tool(Tool { action: Action::Mapped(workflow), .. }) => &workflow.sensitive,
            Self::Resource(resource) => resource.workflow().map_or(&[], |workflow| &workflow.sensitive),
            Self::Hidden { sensitive, .. } => sensitive,
            Self::Unknown(_) => &[],
        }
    }
}

/// Permission comes first, so that an error tells nothing of a hidden tool.
pub fn prepare<'a>(
    target: Target<'a>,
    mut arguments: Map<String, Value>,
    access: Access,
    context: &'a Context,
) -> Result<Prepared<'a>, CallError> {
    let (subject, attributes, api, endpoint, workflow): (&str, _, _, Option<&Endpoint>, _) = match target {
        Target::Tool(tool) => (&tool.definition.name, &tool.attributes, tool.api, tool.endpoint(), tool.workflow()),
        // A tool may have the resource's name, and must not be called on its approval.
        Target::Resource(resource) if super::resources::may_read(resource, context) => {
            (&resource.uri.text, &resource.attributes, resource.api, None, resource.workflow())
        }
        Target::Resource(_) => return Err(CallError::UnknownResource { is_hidden: true }),
        Target::Hidden { name, .. } => return Err(context.unknown_tool(name, true)),
        Target::Unknown(name) => return Err(context.unknown_tool(name, false)),
    };
    if let Access::ReadOnly { tool_for_writes } = access
        && !attributes.effect.is_read()
    {
        return Err(CallError::Writes { tool: subject.to_owned(), tool_for_writes });
    }

    let guarded = endpoint.map_or(Guarded::Mapped(attributes, workflow), Guarded::Request);
    let with_steps = || [guarded].into_iter().chain(guarded.steps());
    let is_confirmed = context.needs_confirmation(attributes)
        || guarded.steps().any(|step| context.needs_confirmation(step.attributes()));
    let may_ask = is_confirmed || with_steps().any(|one| context.may_ask_about(one));
    let subject = may_ask.then(|| Subject::of(&context.caller, subject, &arguments));
    let selection = take_selection(&mut arguments, SELECT)?;
    let has_own_save = endpoint.is_some_and(|endpoint| endpoint.arguments.iter().any(|argument| argument.name == SAVE))
        || workflow.is_some_and(|workflow| workflow.has_argument(SAVE));
    let destination = if has_own_save { None } else { files::take_destination(&mut arguments, SAVE, context)? };
    let lacks_folder = context.generation.config().files.is_none() && arguments.values().any(has_reference);
    let explained = |error| match error {
        CallError::Arguments(errors) if lacks_folder => CallError::NoFolder(errors),
        other => other,
    };
    let work = match (endpoint, workflow) {
        (Some(endpoint), _) => {
            PreparedRequest::admit(endpoint, context)?;
            rules::refuse_raw(endpoint, &mut arguments, context)?;
            let mut values = endpoint.bind_call(arguments).map_err(|errors| explained(errors.into()))?;
            Work::Request(PreparedRequest::new(attributes, endpoint, &mut values, context)?)
        }
        (_, Some(workflow)) => Work::Workflow(
            PreparedWorkflow::new(workflow, attributes, api, arguments, context).map_err(explained)?.into(),
        ),
        (None, None) => Work::None,
    };
    let (breaches, is_undecided) = match &work {
        Work::Request(prepared) => (prepared.breaches.clone(), false),
        Work::Workflow(workflow) => (workflow.breaches.clone(), workflow.has_undecided_rule),
        Work::None => (rules::check(guarded, &|_| None, context)?, false),
    };
    let needs_approval = subject.filter(|_| is_confirmed || is_undecided || breaches.to_confirm().next().is_some());
    tracing::debug!("prepared");
    Ok(Prepared { name: target.name(), work, selection, destination, needs_approval, breaches })
}

/// An expression that does not parse is refused before anything is sent.
pub fn take_selection(
    arguments: &mut Map<String, Value>,
    argument: &'static str,
) -> Result<Option<Selection>, CallError> {
    match arguments.shift_remove(argument) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(source)) if source.trim().is_empty() => Ok(None),
        Some(Value::String(source)) => {
            Selection::parse(&source).map(Some).map_err(|cause| CallError::Selection { argument, cause })
        }
        Some(_) => Err(CallError::SelectionType(argument)),
    }
}

impl Prepared<'_> {
    /// Makes it the request for the page at `link`. A mapped tool has no one request to change.
    pub fn follow(&mut self, link: &str, context: &Context) -> Result<(), CallError> {
        let Work::Request(prepared) = &mut self.work else { return Err(CallError::NextPage) };
        let query = next_query(link, &prepared.request().url, context.generation.api(prepared.endpoint.api));
        prepared.set_query(&query.ok_or(CallError::NextPage)?, context)
    }

    /// Puts the request into the record now, so that a declined call has it too.
    pub fn record(&self, entry: &mut AuditEntry<'_>) {
        self.breaches.record(entry);
        if let Work::Request(prepared) = &self.work {
            entry.request(prepared.request());
        }
    }

    /// What a person is asked.
    pub fn question(&self, context: &Context) -> String {
        let requests = match &self.work {
            Work::Request(prepared) => approve::show(prepared.request()),
            Work::Workflow(workflow) => workflow.show(context),
            Work::None => return format!("Allow {} to be read?", self.name),
        };
        let mut question = format!("Allow this call of {}?\n\n{requests}{}", self.name, self.saving("\n\n"));
        for breach in self.breaches.to_confirm() {
            _ = write!(question, "\n\nA rule asks for your approval: {}", breach.message);
        }
        question
    }

    pub fn curl(&self, context: &Context) -> String {
        let commands = match &self.work {
            Work::Request(prepared) => prepared.curl(context),
            Work::Workflow(workflow) => workflow.curl(context),
            Work::None => String::new(),
        };
        let mut text = commands + &self.saving("\n# ");
        if self.needs_approval.is_some() {
            text += "\n# A person has to approve this call.";
        }
        let asking = self.breaches.to_confirm().map(|breach| ("asks", breach));
        for (verb, breach) in asking.chain(self.breaches.logged().map(|breach| ("logs", breach))) {
            _ = write!(text, "\n# It fails a rule that {verb}: {}", Escaped(&breach.message));
        }
        text
    }

    fn saving(&self, lead: &str) -> String {
        self.destination
            .iter()
            .map(|to| format!("{lead}The reply is saved as {}", to.path()))
            .next()
            .unwrap_or_default()
    }

    /// The reply, and the selection that is still to be made from it.
    pub async fn execute(
        self,
        audience: Audience,
        context: &Context,
        client: &dyn Client,
        entry: &mut AuditEntry<'_>,
    ) -> Result<(Reply, Option<Selection>), CallError> {
        let Self { work, selection, destination, needs_approval, .. } = self;
        let (is_saved, is_unselected) = (destination.is_some(), selection.is_none());
        let saves_unasked = audience == Audience::Model && !is_saved && is_unselected;
        let is_streamable = is_unselected && matches!(work, Work::Request(_));
        let mut reply = match work {
            Work::Request(mut prepared) => {
                prepared.download = if saves_unasked {
                    files::large_binaries(context)
                } else {
                    destination.as_ref().filter(|_| is_unselected).and_then(|to| files::download_to(to, context))
                };
                let reply = execute::send(prepared, context, client, entry).await?;
                if reply.is_error() {
                    entry.reason(format_args!("the service answered {}", reply.status));
                }
                reply
            }
            Work::Workflow(workflow) => {
                Box::pin(workflow.execute(needs_approval.is_some(), context, client, entry)).await?
            }
            Work::None => Reply::default(),
        };
        match destination {
            Some(destination)
                if !reply.is_error() && !reply.is_saved && (!is_streamable || reply.status.is_success()) =>
            {
                return Ok((Box::pin(files::save_selected(reply, selection, destination, context)).await?, None));
            }
            _ if is_saved && !reply.status.is_success() => reply.note("Nothing was saved."),
            _ if saves_unasked && matches!(reply.body, Body::File(_)) => {
                reply = Box::pin(files::save_if_oversize(reply, context)).await;
            }
            _ => {}
        }
        Ok((reply, selection))
    }
}
