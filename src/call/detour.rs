//! Keeps a value in a path from turning one operation into another, past the guards that the other has.

use super::{Generation, Stop};
use crate::audit::Outcome;
use crate::catalog::{Endpoint, is_barred};
use crate::config::ToolAttributes;
use crate::gate::Caller;

impl Generation {
    /// `path` follows the server's URL. A detour to what the caller could have called as freely is harmless.
    pub(super) fn refuse_detour(
        &self,
        caller: &Caller,
        tool: &ToolAttributes,
        own: &Endpoint,
        path: &str,
    ) -> Result<(), Stop> {
        let is_step = || tool.names != own.attributes.names;
        let is_guarded = |other: &Endpoint| {
            let Endpoint { api, attributes, .. } = other;
            let is_open = if is_step() {
                caller.may_step(attributes) && !is_barred(self.config(), *api, attributes)
            } else {
                self.find_visible(other.name(), caller).is_some()
            };
            !is_open
                || attributes.effect > own.attributes.effect
                || self.gate().guards_more(attributes, &own.attributes)
        };
        if self.catalog().rivals(own, path).into_iter().any(is_guarded) {
            let message = format!(
                "With these arguments the path is {path}, which belongs to another operation. The request was not sent."
            );
            return Err(Stop::Refused(Outcome::Denied, message));
        }
        Ok(())
    }
}
