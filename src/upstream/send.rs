//! One attempt to send a request, with its redirects. Whether to try again is the caller's decision.

use std::borrow::Cow;
use std::pin::{Pin, pin};

use http::header::{ACCEPT, CONTENT_TYPE, LOCATION, RANGE};
use http::{HeaderMap, Method, StatusCode};
use tokio::time::{Instant, Sleep, sleep_until};
use url::{Origin, Url};

use super::client::read_body;
use super::download::Receiving;
use super::{
    Authorization, Download, Request, RequestBody, Response, SendError, Session, Trace, Upstream, names_login,
    names_way_back, strip_user,
};
use crate::memory::Share;

pub const MAX_REDIRECTS: usize = 10;
/// How often a request is sent again that an HTTP/2 server turned away unread, as it does when it retires a connection.
const MAX_RESENDS: usize = 2;

impl Upstream {
    pub async fn send(
        &self,
        request: &Request,
        authorization: &Authorization,
        trace: Trace,
        deadline: Instant,
        download: Option<&Download>,
        memory: &Share,
    ) -> Result<Response, SendError> {
        let deadline = pin!(sleep_until(deadline));
        let response =
            Attempt { download, ..Attempt::new(self, authorization, trace, memory, deadline) }.run(request).await?;
        if let Some(session) = &authorization.session {
            session.note_status(response.status);
        }
        Ok(response)
    }

    /// Unlike another write, a login is followed through a 302, which is how forms answer. The URL is where it ended.
    pub async fn send_login(
        &self,
        request: &Request,
        authorization: &Authorization,
        deadline: Instant,
    ) -> Result<(Response, Url), SendError> {
        let deadline = pin!(sleep_until(deadline));
        let memory = Share::unlimited();
        let mut attempt =
            Attempt { is_login: true, ..Attempt::new(self, authorization, Trace::new(), &memory, deadline) };
        let response = attempt.run(request).await?;
        Ok((response, attempt.redirected_to.map_or_else(|| request.url.clone(), |url| *url)))
    }
}

struct Attempt<'a> {
    upstream: &'a Upstream,
    authorization: &'a Authorization,
    trace: Trace,
    download: Option<&'a Download>,
    memory: &'a Share,
    deadline: Pin<&'a mut Sleep>,
    /// A redirect has left the service's origin. No credential is sent from then on, even if another leads back.
    left_origin: bool,
    is_login: bool,
    /// The cookies that redirects have set since the chain came to its present origin.
    redirect_cookies: Option<Box<Session>>,
    redirected_to: Option<Box<Url>>,
}

impl<'a> Attempt<'a> {
    fn new(
        upstream: &'a Upstream,
        authorization: &'a Authorization,
        trace: Trace,
        memory: &'a Share,
        deadline: Pin<&'a mut Sleep>,
    ) -> Self {
        Self {
            upstream,
            authorization,
            trace,
            download: None,
            memory,
            deadline,
            left_origin: false,
            is_login: false,
            redirect_cookies: None,
            redirected_to: None,
        }
    }

    async fn run(&mut self, request: &Request) -> Result<Response, SendError> {
        let response = self.exchange(request).await?;
        if !response.status.is_redirection() {
            return Ok(response);
        }
        // Boxed, so that every call's future need not have room for a rare case.
        Box::pin(self.follow_redirects(request, response)).await
    }

    /// The body of a redirect is left unread.
    async fn exchange(&mut self, request: &Request) -> Result<Response, SendError> {
        let Upstream { client, redirect_client, api, reply_size, .. } = self.upstream;
        let client = redirect_client.as_ref().filter(|_| self.left_origin).unwrap_or(client);
        if let Some(RequestBody::Streamed(body)) = request.body.as_ref().filter(|_| self.authorization.signer.is_some())
        {
            Box::pin(body.compute_digest()).await.map_err(|error| SendError::Signing(error.into()))?;
            self.deadline.as_mut().reset(Instant::now() + api.timeout);
        }
        let mut resends = 0..MAX_RESENDS;
        let reply = loop {
            match client.open(self.outgoing(request)?, self.deadline.as_mut(), api.timeout).await {
                Err(SendError::Unprocessed { .. }) if resends.next().is_some() => {}
                outcome => break outcome.map_err(SendError::under_api_timeout)?,
            }
        };
        let status = reply.status();
        if let Some(session) = self.authorization.session.as_ref().filter(|_| !self.left_origin) {
            session.store(&request.url, reply.headers());
            session.share_secrets(&self.authorization.secrets);
        }
        if redirect_target(&request.url, status, reply.headers()).is_some() {
            return Ok(Response { status, headers: reply.into_parts().0.headers, ..Response::default() });
        }
        let response = if let Some(download) = self.download.filter(|_| status.is_success()) {
            let (url, secrets, deadline) = (&request.url, &self.authorization.secrets, self.deadline.as_mut());
            let receiving = Receiving {
                url,
                secrets,
                reply_size: *reply_size,
                memory: self.memory,
                deadline,
                idle_timeout: api.timeout,
            };
            Box::pin(receiving.receive(reply, download)).await
        } else {
            read_body(reply, *reply_size, self.memory, &mut self.deadline).await
        };
        response.map_err(|cause| SendError::body(&request.url, status, cause))
    }

    fn outgoing(&self, request: &Request) -> Result<Request, SendError> {
        let mut request = request.clone();
        if let Some(cookies) = &self.redirect_cookies {
            cookies.add_to(&mut request);
        }
        if self.left_origin {
            self.authorization.remove_from(&mut request.url);
        } else {
            self.authorization.add_to(&mut request, &self.upstream.api.headers)?;
            self.trace.add_to(&mut request.headers);
        }
        Ok(request)
    }

    async fn follow_redirects(&mut self, first: &Request, mut response: Response) -> Result<Response, SendError> {
        let (home, mut request, mut redirects) = (first.url.origin(), Cow::Borrowed(first), 0..MAX_REDIRECTS);
        // A 303 says that a write was carried out. A failure to fetch its outcome must not pass for the write's own.
        let mut carried_out = None;
        let outcome = loop {
            let Some(target) = redirect_target(&request.url, response.status, &response.headers) else {
                break Ok(response);
            };
            if redirects.next().is_none() {
                break Err(SendError::TooManyRedirects { target: self.scrubbed(&target) });
            }
            if self.is_sent_to_login(&request, &target) {
                break Err(SendError::RedirectToLogin { status: response.status, target: self.scrubbed(&target) });
            }
            let is_form_answer = self.is_login && response.status == StatusCode::FOUND;
            let status = if is_form_answer { StatusCode::SEE_OTHER } else { response.status };
            // A cookie's own rules ignore the port, and ours do not.
            if target.origin() == request.url.origin() {
                self.redirect_cookies.get_or_insert_default().store(&request.url, &response.headers);
            } else {
                self.redirect_cookies = None;
            }
            let next = match self.redirected(&request, status, target, &home) {
                Ok(next) => next,
                // Where a login leads afterwards does not matter.
                Err(_) if self.is_login && status == StatusCode::SEE_OTHER => break Ok(response),
                Err(error) => break Err(error),
            };
            if status == StatusCode::SEE_OTHER && !request.method.is_safe() {
                carried_out = Some(response);
            }
            self.left_origin |= next.url.origin() != home;
            response = match self.exchange(&next).await {
                Ok(response) => response,
                Err(error) => break Err(SendError::AfterRedirect(error.into())),
            };
            self.redirected_to = Some(next.url.clone().into());
            request = Cow::Owned(next);
        };
        match outcome {
            Ok(response) if response.status.as_u16() < 400 => Ok(response),
            failure => carried_out.map_or(failure, Ok),
        }
    }

    /// Whether a redirect refuses the session. A write that was carried out may lead to the login too, as a change of
    /// password does, but then with no way back.
    fn is_sent_to_login(&self, request: &Request, to: &Url) -> bool {
        let is_refusal =
            || names_login(&request.url, to) && (request.method.is_safe() || names_way_back(&request.url, to));
        !self.is_login && !self.left_origin && self.authorization.has_cookie_login() && is_refusal()
    }

    /// The request that follows a redirect. `home` is the origin that the call began at.
    fn redirected(&self, request: &Request, status: StatusCode, to: Url, home: &Origin) -> Result<Request, SendError> {
        let (origin, method) = (to.origin(), &request.method);
        if origin != *home && !self.upstream.api.redirect_origins.iter().any(|allowed| allowed.origin() == origin) {
            let (target, origin) = (self.scrubbed(&to), origin.ascii_serialization());
            return Err(SendError::RedirectToOtherOrigin { status, target, origin });
        }
        // After a 301 or a 302 a browser turns a write into a GET, whose success would pass for the write's.
        if !method.is_safe() && method != "QUERY" && matches!(status.as_u16(), 301 | 302) {
            return Err(SendError::RedirectOfWrite { status, target: self.scrubbed(&to), method: method.clone() });
        }
        let mut next = Request { url: to, ..request.clone() };
        if status == StatusCode::SEE_OTHER && method != Method::HEAD {
            (next.method, next.body) = (Method::GET, None);
            next.headers.remove(CONTENT_TYPE);
        }
        if origin != *home {
            let harmless = [ACCEPT, CONTENT_TYPE, RANGE].into_iter();
            next.headers = harmless.filter_map(|name| Some((name.clone(), next.headers.get(name)?.clone()))).collect();
        }
        Ok(next)
    }

    fn scrubbed(&self, url: &Url) -> String {
        self.authorization.secrets.scrub(url.as_str()).into_owned()
    }
}

/// Where a reply says to go, if it is a redirect.
pub fn redirect_target(from: &Url, status: StatusCode, headers: &HeaderMap) -> Option<Url> {
    if !matches!(status.as_u16(), 301..=303 | 307 | 308) {
        return None;
    }
    let mut target = from.join(str::from_utf8(headers.get(LOCATION)?.as_bytes()).ok()?).ok()?;
    strip_user(&mut target);
    target.set_fragment(None);
    Some(target)
}
