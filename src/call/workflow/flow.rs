//! The order of steps: one after another, but for what a step's actions say.

use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::{Map, Value, json};

use super::{Cause, Halt, RequestStep, Run, WorkflowError};
use crate::call::execute::retry_after;
use crate::mapping::{Action, Jump, Next, Position, Scope, Step, Success, Target};

/// Workflows may call each other in a circle.
const MAX_DEPTH: usize = 16;

impl<'a> Run<'a, '_> {
    /// Leaves the flow's outputs in the scope.
    pub(super) async fn flow(&mut self, index: usize, scope: &mut Scope) -> Result<(), Halt> {
        let Some(flow) = self.workflow.plan.flows.get(index) else { return Ok(()) };
        let key = index.to_string();
        scope.set(&["workflows", &key], json!({"inputs": scope.root("args")}));
        let (mut at, mut handed_over) = (Position { flow: index, step: 0 }, None);
        while let Some(step) = flow.steps.get(at.step) {
            match self.step_with_retries(at, step, scope).await? {
                None | Some(Next::Retry { .. }) => at.step += 1,
                Some(Next::Goto(Jump::Step(step))) => at.step = step,
                Some(Next::Goto(jump @ Jump::Flow(_))) => {
                    self.jump(jump, at, scope).await?;
                    handed_over = scope.take("outputs");
                    break;
                }
                Some(Next::End) => break,
            }
        }
        let own = flow.outputs.as_ref().map(|outputs| outputs.members(scope)).transpose();
        let mut outputs = own.map_err(|error| self.halt(WorkflowError::Outputs(error)))?;
        if let Some(Value::Object(more)) = handed_over {
            outputs.get_or_insert_default().extend(more);
        }
        scope.take("outputs");
        if let Some(outputs) = outputs {
            scope.set(&["workflows", &key, "outputs"], outputs.clone().into());
            scope.set(&["outputs"], outputs.into());
        }
        Ok(())
    }

    /// Runs a step with its retries, and says what follows where that is not the next step.
    async fn step_with_retries(
        &mut self,
        at: Position,
        step: &'a Step,
        scope: &mut Scope,
    ) -> Result<Option<Next>, Halt> {
        let applies = |action: &Action, scope: &Scope| action.criteria.iter().all(|criterion| criterion.holds(scope));
        let mut retries = vec![0; step.on_failure.len()];
        loop {
            let halt = match self.step(at, step, scope).await {
                Ok(()) => return Ok(step.on_success.iter().find(|one| applies(one, scope)).map(|one| one.next)),
                Err(halt) if matches!(*halt.cause, Cause::Error(_)) => return Err(halt),
                Err(halt) => halt,
            };
            let chosen = step.on_failure.iter().zip(&mut retries).find(|(action, made)| {
                applies(action, scope) && !matches!(action.next, Next::Retry { limit, .. } if **made >= limit)
            });
            match chosen.map(|(action, made)| (action.next, made)) {
                None | Some((Next::End, _)) => return Err(halt),
                Some((next @ Next::Goto(_), _)) => return Ok(Some(next)),
                Some((Next::Retry { pause, first, .. }, made)) => {
                    *made += 1;
                    let pause = self.last.as_ref().and_then(|reply| retry_after(&reply.headers)).unwrap_or(pause);
                    // The service's own answer says more than that there is no time to try again.
                    self.pause(pause).await.map_err(|_| halt)?;
                    if let Some(first) = first {
                        self.jump(first, at, scope).await?;
                    }
                }
            }
        }
    }

    /// Runs what an action points at. A flow gets the arguments of the one that it is reached from.
    async fn jump(&mut self, jump: Jump, from: Position, scope: &mut Scope) -> Result<(), Halt> {
        let flows = &self.workflow.plan.flows;
        match jump {
            Jump::Step(step) => match flows.get(from.flow).and_then(|flow| flow.steps.get(step)) {
                Some(found) => self.step(Position { step, ..from }, found, scope).await,
                None => Ok(()),
            },
            Jump::Flow(flow) => {
                let arguments = scope.root("args").and_then(Value::as_object).cloned().unwrap_or_default();
                self.stack.push(flows.get(flow).map_or("", |flow| &flow.name));
                let ended = self.call(flow, arguments, scope).await;
                self.stack.pop();
                ended
            }
        }
    }

    async fn step(&mut self, at: Position, step: &'a Step, scope: &mut Scope) -> Result<(), Halt> {
        let depth = self.stack.len();
        self.stack.extend(step.id.as_deref());
        let ended = match self.act(at, step, scope).await {
            Ok(true) => self.keep(step, scope),
            skipped_or_failed => skipped_or_failed.map(drop),
        };
        self.stack.truncate(depth);
        ended
    }

    /// Whether the step ran.
    async fn act(&mut self, at: Position, step: &'a Step, scope: &mut Scope) -> Result<bool, Halt> {
        match &step.target {
            Target::Request(_) => match RequestStep::of(self.workflow, self.attributes, at, step) {
                Some(sending) => self.repeat(sending, scope).await,
                None => Ok(false),
            },
            Target::Flow { .. } if !step.should_run(scope) => Ok(false),
            Target::Flow { flow, inputs } => {
                let inputs = inputs.members(scope).map_err(|error| self.halt(WorkflowError::Inputs(error)))?;
                self.call(*flow, inputs, scope).await?;
                if let Success::Criteria(criteria) = &step.success {
                    Cause::unmet(criteria, scope).map_err(|cause| self.halt(cause))?;
                }
                Ok(true)
            }
        }
    }

    /// Puts what later steps may see of this one into the scope.
    fn keep(&self, step: &Step, scope: &mut Scope) -> Result<(), Halt> {
        let Some(id) = &step.id else { return Ok(()) };
        let kept = match &step.outputs {
            Some(outputs) => {
                let outputs = outputs.members(scope);
                json!({"outputs": outputs.map_err(|error| self.halt(WorkflowError::Outputs(error)))?})
            }
            None => Scope::REPLY.into_iter().filter_map(|part| Some((part, scope.root(part)?.clone()))).collect(),
        };
        scope.set(&["steps", id], kept);
        Ok(())
    }

    /// Runs a flow in a scope of its own. Its outputs and its last reply come back.
    fn call<'c>(
        &'c mut self,
        flow: usize,
        arguments: Map<String, Value>,
        outer: &'c mut Scope,
    ) -> BoxFuture<'c, Result<(), Halt>> {
        Box::pin(async move {
            if self.stack.len() > MAX_DEPTH {
                return Err(self.halt(WorkflowError::TooDeep(MAX_DEPTH)));
            }
            self.allow_time(Duration::ZERO)?;
            let mut inner = self.workflow.plan.scope(flow, arguments);
            outer.move_roots(&["workflows"], &mut inner);
            let ended = self.flow(flow, &mut inner).await;
            inner.move_roots(&["workflows", "outputs", "request"], outer);
            inner.move_roots(&Scope::REPLY, outer);
            ended
        })
    }
}
