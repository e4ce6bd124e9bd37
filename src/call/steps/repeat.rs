//! A step's request: once, for each item of a list, or until its reply will do.

use serde_json::Value;

use super::request::Sender;
use super::{Cause, Failure, Run};
use crate::mapping::{Position, Reference, Repeat, Request, Scope, Step};
use crate::reply::{Body, Reply};

impl<'a> Run<'a, '_> {
    /// Whether the step ran.
    pub(super) async fn repeat(
        &mut self,
        at: Position,
        step: &'a Step,
        request: &'a Request,
        scope: &mut Scope,
    ) -> Result<bool, Failure> {
        let bound_step = self.workflow.bound_step(at).ok_or_else(|| self.failed("It belongs to no API.".to_owned()))?;
        let sender = Sender { step, request, bound_step };
        match &step.repeat {
            Some(Repeat::Each { items, max }) => self.each(sender, items, *max, scope).await?,
            _ if !step.is_due(scope) => return Ok(false),
            None => self.once(sender, scope).await?,
            Some(Repeat::Pages(pages)) => self.pages(sender, pages, scope).await?,
            Some(Repeat::Until { condition, pause, max }) => {
                for attempt in 1.. {
                    self.once(sender, scope).await?;
                    if condition.holds(scope) {
                        break;
                    } else if attempt >= *max {
                        return Err(self.failure(Cause::Unmet(format!("`{condition}` did not hold in {max} attempts"))));
                    }
                    self.pause(*pause).await?;
                }
            }
        }
        Ok(true)
    }

    async fn once(&mut self, sender: Sender<'a>, scope: &mut Scope) -> Result<(), Failure> {
        let request = self.build(sender, scope)?;
        self.send(sender, request, scope).await
    }

    /// Every request is built before the first is sent, so that a bad item or too long a list changes nothing.
    async fn each(
        &mut self,
        sender: Sender<'a>,
        items: &Reference,
        max: usize,
        scope: &mut Scope,
    ) -> Result<(), Failure> {
        let list = scope.list(items).map_err(|fault| self.failed(format!("{fault}.")))?.to_vec();
        let of_item = |index| move |failure| Failure { item: Some(index), ..failure };
        let enter = |scope: &mut Scope, index: usize, item: &Value| {
            scope.set(&["item"], item.clone());
            scope.set(&["index"], index.into());
        };
        let mut requests = Vec::new();
        for (index, item) in list.iter().enumerate() {
            enter(scope, index, item);
            if sender.step.is_due(scope) {
                if requests.len() == max {
                    return Err(self.failed(format!("`{items}` has more items than the limit of {max}.")));
                }
                requests.push((index, item, self.build(sender, scope).map_err(of_item(index))?));
            }
        }
        self.allow_steps(requests.len())?;
        scope.clear(&Scope::REPLY);
        let mut bodies = Vec::new();
        for (index, item, request) in requests {
            enter(scope, index, item);
            self.send(sender, request, scope).await.map_err(of_item(index))?;
            bodies.push(scope.take("body").unwrap_or_default());
        }
        self.gather(bodies, scope);
        Ok(())
    }

    /// Makes a list the body of the step.
    pub(super) fn gather(&mut self, items: Vec<Value>, scope: &mut Scope) {
        let list = Value::Array(items);
        self.last = Some(Reply::made(Body::of_value(&list), self.generation.secrets()));
        scope.set(&["body"], list);
    }
}
