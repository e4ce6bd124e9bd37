//! What a call would send, without sending it.

use super::{Call, Generation, Stop, take_selection};
use crate::catalog::{Action, SELECT};

impl Generation {
    /// The request as a curl command. It is refused as the call would be, but spends no quota and leaves no record.
    pub fn preview(&self, call: Call<'_>) -> Result<String, String> {
        let outcome = self.commands(call).map_err(|stop| match stop {
            Stop::Refused(_, message) | Stop::Unknown(_, message) | Stop::Question { question: message, .. } => message,
            Stop::BadApproval(error) => error.to_string(),
        });
        outcome.map_err(|message| self.secrets().scrub(&message).into_owned())
    }

    fn commands(&self, call: Call<'_>) -> Result<String, Stop> {
        let Call { tool: name, mut arguments, context, .. } = call;
        let tool = self.permit(name, self.catalog().find(name), context.caller)?;
        take_selection(&mut arguments, SELECT)?;
        match &tool.action {
            Action::Mapped(workflow) => self.step_commands(workflow, arguments, context),
            Action::Operation(endpoint) => {
                let (request, link) = (self.build(endpoint, arguments)?, self.api(endpoint.api));
                Ok(link.upstream.curl(&request, &link.credentials.outline(&endpoint.operation, context.who())))
            }
        }
    }
}
