//! Steps, with their conditions, loops and pages.

use std::time::Duration;

use super::format::{self, ErrorRule};
use super::{Compiled, Compiler};
use crate::config::Setting;
use crate::mapping::condition::{Case, Condition};
use crate::mapping::input::InputSchema;
use crate::mapping::scope::{Names, Scope};
use crate::mapping::source::At;
use crate::mapping::template::Usage;
use crate::mapping::{Cursor, Pages, Reference, Repeat, Request, Step, Success, Target, ValueTemplate, Values};

const DEFAULT_MAX_RUNS: usize = 20;
const DEFAULT_MAX_PAGES: usize = 10;
const DEFAULT_INTERVAL: Duration = Duration::from_secs(1);

impl Compiler<'_> {
    /// The steps of a tool or a resource, which has either its `only` request or `several`. Each joins `names`.
    pub(super) fn steps(
        &self,
        only: &format::Step,
        several: &[format::Step],
        error: Option<&ErrorRule>,
        names: &mut Names,
    ) -> Compiled<Vec<Step>> {
        if only.operation.is_some() || only.request.is_some() || only.pages.is_some() || !only.arguments.is_empty() {
            if let Some(step) = several.first() {
                let message = "beside `steps`, put `operation`, `arguments`, `request` and `pages` within a step";
                return Err(self.source.error(&step.id, message));
            }
            return Ok(vec![Step { id: None, ..self.step(only, error, names)? }]);
        }
        let compile = |step: &format::Step| {
            self.check_name(&step.id)?;
            if names.steps.contains(&step.id) {
                return Err(self.source.error(&step.id, format!("there are two steps named `{}`", step.id)));
            }
            self.step(step, error, names).inspect(|_| names.steps.push(step.id.value.clone()))
        };
        several.iter().map(compile).collect()
    }

    fn step(&self, step: &format::Step, error: Option<&ErrorRule>, names: &Names) -> Compiled<Step> {
        let before = names.with(if step.each.is_some() { &["item", "index"] } else { &[] });
        let within = before.with(match &step.pages {
            Some(pages) if pages.cursor.is_some() => &["cursor", "page", "offset"],
            Some(_) => &["page", "offset"],
            None => &[],
        });
        let after = before.with(&Scope::REPLY);
        let request = match (&step.operation, &step.request, step.arguments.keys().next()) {
            (Some(operation), None, _) => self.described(operation, step, &within)?,
            (None, Some(request), None) => self.undescribed(request, &within)?,
            (None, Some(_), Some(argument)) => {
                return Err(self.source.error(argument, "`arguments` go with an `operation`, not with a `request`"));
            }
            _ => return Err(self.source.error(&step.id, format!("`{}` needs one `operation` or `request`", step.id))),
        };
        let error = step.error.as_ref().or(error).or(self.error).map(|rule| {
            let message = rule.message.as_ref().map(|text| self.template(text, &after)).transpose()?;
            Ok(Box::new((self.condition(&rule.when, &after)?, message)))
        });
        Ok(Step {
            when: step.when.as_ref().map(|text| self.condition(text, &before)).transpose()?,
            repeat: self.repeat(step, &request, names)?,
            success: Success::Status { accept: step.accept.clone(), error: error.transpose()? },
            ..Step::new(Some(step.id.value.clone()), Target::Request(request))
        })
    }

    fn described(&self, operation: &At<String>, step: &format::Step, names: &Names) -> Compiled<Request> {
        let signature = self.signature(operation)?;
        let input = InputSchema::of(signature.input);
        let mut arguments = Vec::new();
        for (name, node) in &step.arguments {
            if input.property(name).is_none() {
                return Err(self.source.error(name, format!("for `{operation}`: {}", input.unknown(name))));
            }
            let value = self.fill(node, names, Usage::Sent)?;
            if let Some(constant) = value.constant() {
                (signature.check)(name, constant).map_err(|message| self.source.error(node, message))?;
            }
            arguments.push((name.value.clone(), value));
        }
        if let Some(missing) = input.required().find(|name| !step.arguments.contains_key(*name)) {
            return Err(self.source.error(operation, format!("`{operation}` needs the argument `{missing}`")));
        }
        let values = Values::Arguments(ValueTemplate::Object(arguments));
        Ok(Request { api: signature.api, operation: signature.operation, effect: None, values })
    }

    fn repeat(&self, step: &format::Step, request: &Request, names: &Names) -> Compiled<Option<Repeat>> {
        let after = names.with(&Scope::REPLY);
        let max = self.bound(step.max.as_ref(), DEFAULT_MAX_RUNS)?;
        let error = |message| Err(self.source.error(&step.id, message));
        match (&step.each, &step.until, &step.pages) {
            (_, None, _) if step.every.is_some() => error("`every` goes with `until`"),
            (None, None, _) if step.max.is_some() => error("`max` goes with `each` or `until`, or within `pages`"),
            (None, None, None) => Ok(None),
            (Some(items), None, None) => Ok(Some(Repeat::Each { items: self.reference(items, names)?, max })),
            (None, Some(until), None) => {
                let pause = step
                    .every
                    .as_ref()
                    .map_or(Ok(DEFAULT_INTERVAL), |text| self.source.parse(text, Duration::parse))?;
                Ok(Some(Repeat::Until { condition: self.condition(until, &after)?, pause, max }))
            }
            (None, None, Some(pages)) => self.pages(pages, request, &after).map(Repeat::Pages).map(Some),
            _ => error("a step has one of `each`, `until` and `pages`"),
        }
    }

    fn pages(&self, pages: &At<format::Pages>, request: &Request, names: &Names) -> Compiled<Pages> {
        let reference = |text: &format::Text| text.as_ref().map(|text| self.reference(text, names)).transpose();
        let counts = request.values.reads(&|root| matches!(root, "page" | "offset"));
        let cursor = match (reference(&pages.cursor)?, reference(&pages.link)?) {
            (Some(_), Some(_)) => return Err(self.source.error(pages, "`pages` has a `cursor` or a `link`, not both")),
            (Some(_), None) if !request.values.reads(&|root| root == "cursor") => {
                return Err(self.source.error(pages, "nothing in the request takes \"{{cursor}}\""));
            }
            (Some(cursor), None) => Cursor::Value(cursor),
            (None, None) if counts => Cursor::Count,
            (None, link) => Cursor::Link(link),
        };
        Ok(Pages {
            items: reference(&pages.items)?.unwrap_or_else(|| Reference::to(&["body"])),
            cursor,
            more: pages.r#while.as_ref().map(|text| self.condition(text, names)).transpose()?,
            max: self.bound(pages.max.as_ref(), DEFAULT_MAX_PAGES)?,
        })
    }

    fn bound(&self, max: Option<&At<usize>>, default: usize) -> Compiled<usize> {
        match max {
            Some(max) if max.value == 0 => Err(self.source.error(max, "`max` has to be 1 or more")),
            _ => Ok(max.map_or(default, |max| max.value)),
        }
    }

    fn reference(&self, text: &At<String>, names: &Names) -> Compiled<Reference> {
        self.source.parse(text, |text| names.reference(text))
    }

    fn condition(&self, text: &At<String>, names: &Names) -> Compiled<Condition> {
        self.source.parse(text, |text| Condition::parse(text, Case::Sensitive, &|path| names.reference(path)))
    }
}
