//! A step's request: once, for each item of a list, for each page, or until its reply will do.

use serde_json::Value;

use super::{Cause, Halt, RequestStep, Run, WorkflowError};
use crate::call::request;
use crate::mapping::{Cursor, Pages, Reference, Repeat, Scope};
use crate::reply::{Body, Reply};

impl<'a> Run<'a, '_> {
    /// Whether the step ran.
    pub(super) async fn repeat(&mut self, sending: RequestStep<'a>, scope: &mut Scope) -> Result<bool, Halt> {
        match &sending.step.repeat {
            Some(Repeat::Each { items, max }) => self.each(sending, items, *max, scope).await?,
            _ if !sending.step.should_run(scope) => return Ok(false),
            None => self.once(sending, scope).await?,
            Some(Repeat::Pages(pages)) => self.pages(sending, pages, scope).await?,
            Some(Repeat::Until { condition, pause, max }) => {
                for attempt in 1.. {
                    self.once(sending, scope).await?;
                    if condition.holds(scope) {
                        break;
                    } else if attempt >= *max {
                        return Err(self.halt(Cause::Unmet(format!("`{condition}` did not hold in {max} attempts"))));
                    }
                    self.pause(*pause).await?;
                }
            }
        }
        Ok(true)
    }

    async fn once(&mut self, sending: RequestStep<'a>, scope: &mut Scope) -> Result<(), Halt> {
        let prepared = self.prepare(sending, scope)?;
        self.send(sending.step, prepared, scope).await
    }

    /// Every request is prepared before the first is sent, so that a bad item or too long a list changes nothing.
    async fn each(
        &mut self,
        sending: RequestStep<'a>,
        items: &Reference,
        max: usize,
        scope: &mut Scope,
    ) -> Result<(), Halt> {
        let list = scope.list(items).map_err(|error| self.halt(WorkflowError::List(error)))?.to_vec();
        let at_item = |index| {
            move |mut halt: Halt| {
                halt.step.item = Some(index);
                halt
            }
        };
        let mut requests = Vec::new();
        for (index, item) in list.iter().enumerate() {
            enter_item(scope, index, item.clone());
            if sending.step.should_run(scope) {
                if requests.len() == max {
                    return Err(self.halt(WorkflowError::TooManyItems { list: items.to_string(), limit: max }));
                }
                requests.push((index, item, self.prepare(sending, scope).map_err(at_item(index))?));
            }
        }
        self.allow_steps(requests.len())?;
        scope.clear(&Scope::REPLY);
        let mut bodies = Vec::new();
        for (index, item, prepared) in requests {
            enter_item(scope, index, item.clone());
            self.send(sending.step, prepared, scope).await.map_err(at_item(index))?;
            bodies.push(scope.take("body").unwrap_or_default());
        }
        self.gather(bodies, scope);
        Ok(())
    }

    async fn pages(&mut self, sending: RequestStep<'a>, pages: &Pages, scope: &mut Scope) -> Result<(), Halt> {
        let (mut items, mut next_query) = (Vec::new(), None::<String>);
        scope.take("cursor");
        for page in 1.. {
            scope.set(&["page"], page.into());
            scope.set(&["offset"], items.len().into());
            let mut prepared = self.prepare(sending, scope)?;
            if let Some(query) = next_query.take() {
                prepared.set_query(&query, self.context).map_err(|error| self.halt(error))?;
            }
            let url = prepared.request().url.clone();
            self.send(sending.step, prepared, scope).await?;
            let found = scope.list(&pages.items).map_err(|error| self.halt(WorkflowError::List(error)))?;
            let is_empty = found.is_empty();
            items.extend_from_slice(found);
            let has_next = pages.more.as_ref().is_none_or(|more| more.holds(scope))
                && match &pages.cursor {
                    Cursor::Count => !is_empty,
                    Cursor::Value(cursor) => advance(scope.get(cursor).cloned(), scope),
                    Cursor::Link(link) => {
                        let in_body = link.as_ref().map(|link| scope.get(link).and_then(Value::as_str));
                        let link = in_body.unwrap_or_else(|| self.last.as_ref()?.next_link());
                        let link = link.filter(|link| !link.is_empty());
                        let api = self.context.generation.api(sending.request.api);
                        let query = |link| {
                            request::next_query(link, &url, api).ok_or_else(|| self.halt(WorkflowError::NextPage))
                        };
                        next_query = link.map(query).transpose()?;
                        next_query.is_some()
                    }
                };
            if has_next && page >= pages.max {
                self.notes.push(format!(
                    "The list stops at the limit of {page} pages, with {} items. There may be more.",
                    items.len()
                ));
            }
            if !has_next || page >= pages.max {
                break;
            }
        }
        self.gather(items, scope);
        Ok(())
    }

    /// Makes a list the body of the step.
    fn gather(&mut self, items: Vec<Value>, scope: &mut Scope) {
        let list = Value::Array(items);
        self.last = Some(Reply::of_body(Body::of_value(&list), self.context.generation.secrets()));
        scope.set(&["body"], list);
    }
}

pub fn enter_item(scope: &mut Scope, index: usize, item: Value) {
    scope.set(&["item"], item);
    scope.set(&["index"], index.into());
}

/// Whether the cursor leads on. One that is empty, or the same as before, marks the end.
fn advance(cursor: Option<Value>, scope: &mut Scope) -> bool {
    let is_new =
        |cursor: &Value| !cursor.is_null() && cursor != "" && cursor != false && scope.root("cursor") != Some(cursor);
    cursor.filter(is_new).map(|cursor| scope.set(&["cursor"], cursor)).is_some()
}
