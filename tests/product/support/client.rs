//! A small MCP client for every revision and transport, which lets a test see each message.

use http::{HeaderMap, HeaderName};
use serde_json::{Value, json};

use super::link::Link;
use super::wait::patiently;
use super::{Fetched, Process, fetch};

/// The last revision that opens with `initialize`, and the one a client speaks unless told otherwise.
pub const LEGACY: &str = "2025-11-25";
/// The stateless revision.
pub const MODERN: &str = "2026-07-28";
pub const REVISIONS: [&str; 5] = ["2024-11-05", "2025-03-26", "2025-06-18", LEGACY, MODERN];

type Answer = Box<dyn FnMut(&Value) -> Value + Send>;

pub struct Client {
    /// The result of `initialize` or `server/discover`.
    pub greeting: Value,
    /// What has arrived that no wait has taken yet, in order.
    pub unread: Vec<Value>,
    /// The server's requests that [`Self::answering`] has answered.
    pub asked: Vec<Value>,
    revision: &'static str,
    name: &'static str,
    capabilities: Value,
    answer: Option<Answer>,
    last_id: u64,
    link: Link,
    process: Option<Process>,
}

/// Setting up.
impl Client {
    pub(super) fn new(link: Link) -> Self {
        Self {
            greeting: Value::Null,
            unread: Vec::new(),
            asked: Vec::new(),
            revision: LEGACY,
            name: "product-tests",
            capabilities: json!({}),
            answer: None,
            last_id: 0,
            link,
            process: None,
        }
    }

    pub fn on_stdio(mut process: Process) -> Self {
        let link = Link::stdio(process.child.stdin.take().unwrap(), process.child.stdout.take().unwrap());
        Self { process: Some(process), ..Self::new(link) }
    }

    /// For routes under `base` that no process of the binary serves.
    pub fn on_each_http_transport(base: &str) -> [Self; 3] {
        let websocket = format!("{}/ws", base.replacen("http", "ws", 1));
        [Link::http(format!("{base}/mcp")), Link::sse(format!("{base}/sse")), Link::websocket(websocket)].map(Self::new)
    }

    pub fn revision(self, revision: &'static str) -> Self {
        Self { revision, ..self }
    }

    pub fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    pub fn capabilities(self, capabilities: Value) -> Self {
        Self { capabilities, ..self }
    }

    /// Answers each request of the server with the result that `answer` gives for it.
    pub fn answering(self, answer: impl FnMut(&Value) -> Value + Send + 'static) -> Self {
        Self { answer: Some(Box::new(answer)), ..self }
    }

    /// Sets a header on each HTTP request from now on.
    pub fn header(self, name: &str, value: &str) -> Self {
        self.link.headers.lock().unwrap().insert(HeaderName::try_from(name).unwrap(), value.parse().unwrap());
        self
    }

    pub fn bearer(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}"))
    }

    /// Greets the server as the revision prescribes.
    pub async fn open(mut self) -> Self {
        if self.revision == MODERN {
            self.greeting = self.result("server/discover", json!({})).await;
        } else {
            let hello = json!({"protocolVersion": self.revision, "capabilities": self.capabilities, "clientInfo": me(self.name)});
            self.greeting = self.result("initialize", hello).await;
            self.notify("notifications/initialized", json!({})).await;
        }
        self
    }
}

/// Tools.
impl Client {
    /// Every page of `tools/list`.
    pub async fn tools(&mut self) -> Vec<Value> {
        let (mut tools, mut params) = (Vec::new(), json!({}));
        loop {
            let page = self.result("tools/list", params).await;
            tools.extend_from_slice(page["tools"].as_array().unwrap());
            let Some(cursor) = page["nextCursor"].as_str() else { return tools };
            params = json!({"cursor": cursor});
        }
    }

    pub async fn tool(&mut self, name: &str) -> Value {
        let found = self.tools().await.into_iter().find(|tool| tool["name"] == name);
        found.unwrap_or_else(|| panic!("{name} is not listed"))
    }

    /// The names of the tools, sorted.
    pub async fn tool_names(&mut self) -> Vec<String> {
        let mut names: Vec<_> = self.tools().await.iter().map(|tool| tool["name"].as_str().unwrap().into()).collect();
        names.sort();
        names
    }

    pub async fn call(&mut self, tool: &str, arguments: Value) -> ToolResult {
        let id = self.start_call(tool, arguments).await;
        self.finish_call(id).await
    }

    /// Sends a call without waiting for it, and returns its id.
    pub async fn start_call(&mut self, tool: &str, arguments: Value) -> u64 {
        let mut params = json!({"name": tool});
        params["arguments"] = arguments;
        self.start("tools/call", params).await
    }

    pub async fn finish_call(&mut self, id: u64) -> ToolResult {
        ToolResult(result_of(self.reply_to(id).await))
    }
}

/// Messages.
impl Client {
    /// The `result` of a request that must succeed.
    pub async fn result(&mut self, method: &str, params: Value) -> Value {
        result_of(self.request(method, params).await)
    }

    /// The whole reply to a request, be it a result or an error.
    pub async fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.start(method, params).await;
        self.reply_to(id).await
    }

    /// Sends a request without waiting for it, and returns its id.
    pub async fn start(&mut self, method: &str, params: Value) -> u64 {
        let message = self.message(method, params);
        self.send(&message).await;
        self.last_id
    }

    pub async fn notify(&mut self, method: &str, params: Value) {
        let mut message = json!({"jsonrpc": "2.0", "method": method});
        message["params"] = params;
        self.send(&message).await;
    }

    /// A request with the next id, and with the `_meta` that the stateless revision asks for.
    pub fn message(&mut self, method: &str, mut params: Value) -> Value {
        if self.revision == MODERN {
            let usual = [
                ("protocolVersion", json!(MODERN)),
                ("clientCapabilities", self.capabilities.clone()),
                ("clientInfo", me(self.name)),
            ];
            for (key, value) in usual {
                let slot = &mut params["_meta"][format!("io.modelcontextprotocol/{key}")];
                if slot.is_null() {
                    *slot = value;
                }
            }
        }
        self.last_id += 1;
        json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params})
    }

    pub async fn send(&mut self, message: &Value) {
        let awaited = message.is_array() || (message.get("id").is_some() && message.get("method").is_some());
        self.transmit(message.to_string(), message, awaited).await;
    }

    /// Sends text as one message, whether or not it is one.
    pub async fn send_text(&mut self, text: &str) {
        self.transmit(text.to_owned(), &Value::Null, true).await;
    }

    async fn transmit(&mut self, text: String, message: &Value, awaited: bool) {
        // Boxed, or each test's future would hold the state of every transport.
        Box::pin(self.link.send(text, self.routing(message), awaited)).await;
    }

    pub async fn reply_to(&mut self, id: u64) -> Value {
        self.wait_for(|message| message["id"] == id && message.get("method").is_none()).await
    }

    /// The next notification or request of the server that has this method.
    pub async fn notified(&mut self, method: &str) -> Value {
        self.wait_for(|message| message["method"] == method).await
    }

    /// The next message of any kind.
    pub async fn receive(&mut self) -> Value {
        self.wait_for(|_| true).await
    }

    async fn wait_for(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        let waiting = async {
            loop {
                if let Some(place) = self.unread.iter().position(&wanted) {
                    return Ok(self.unread.remove(place));
                }
                let text = self.link.inbox.recv().await.unwrap()?;
                self.take(serde_json::from_str(&text).map_err(|_| format!("this is not JSON: {text}"))?).await;
            }
        };
        let outcome = patiently(waiting).await.unwrap_or_else(|| Err("the wait ran out".to_owned()));
        outcome.unwrap_or_else(|reason| {
            let log = self.process.as_ref().map(Process::stderr).unwrap_or_default();
            panic!("no such message came: {reason}\nunread: {}\n{log}", json!(self.unread))
        })
    }

    async fn take(&mut self, message: Value) {
        match &mut self.answer {
            Some(answer) if message.get("id").is_some() && message.get("method").is_some() => {
                let reply = json!({"jsonrpc": "2.0", "id": message["id"], "result": answer(&message)});
                self.asked.push(message);
                self.send(&reply).await;
            }
            _ => self.unread.push(message),
        }
    }

    /// The headers by which later revisions repeat parts of a message.
    fn routing(&self, message: &Value) -> HeaderMap {
        let (method, params) = (message["method"].as_str(), &message["params"]);
        let versioned = self.revision >= "2025-06-18" && method != Some("initialize");
        let modern = self.revision == MODERN;
        let headers = [
            ("mcp-protocol-version", versioned.then_some(self.revision)),
            ("mcp-method", method.filter(|_| modern)),
            ("mcp-name", params["name"].as_str().or(params["uri"].as_str()).filter(|_| modern)),
        ];
        headers
            .into_iter()
            .filter_map(|(name, value)| Some((HeaderName::from_static(name), value?.parse().ok()?)))
            .collect()
    }
}

/// What only some transports have.
impl Client {
    /// The server behind a stdio client.
    pub fn process(&mut self) -> &mut Process {
        self.process.as_mut().expect("only a stdio client owns its server")
    }

    /// Writes to the server's standard input, adding no line end.
    pub async fn write(&mut self, bytes: &[u8]) {
        self.link.write(bytes).await;
    }

    /// Posts a message on Streamable HTTP and returns the HTTP reply. `headers` replace the usual ones.
    pub async fn post(&self, message: &Value, headers: &[(&str, &str)]) -> Fetched {
        let headers = headers.iter().map(|&(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        fetch(self.link.post(message.to_string(), self.routing(message)).headers(headers)).await
    }

    /// Opens the `GET` stream of Streamable HTTP. Its messages arrive like all others.
    pub async fn listen(&mut self) {
        self.link.listen().await;
    }

    pub fn session(&self) -> Option<String> {
        self.link.headers.lock().unwrap().get("mcp-session-id").map(|id| id.to_str().unwrap().to_owned())
    }

    /// Closes standard input, where replies can still be read, or else drops the open connections.
    pub fn hang_up(&mut self) {
        self.link.hang_up();
    }
}

fn me(name: &str) -> Value {
    json!({"name": name, "version": "0"})
}

#[track_caller]
fn result_of(mut reply: Value) -> Value {
    assert!(reply.get("result").is_some(), "expected a result: {reply}");
    reply["result"].take()
}

/// The result of `tools/call`.
#[derive(Debug)]
pub struct ToolResult(pub Value);

impl ToolResult {
    pub fn is_error(&self) -> bool {
        self.0["isError"] == true
    }

    /// The text blocks.
    pub fn texts(&self) -> Vec<&str> {
        self.0["content"].as_array().into_iter().flatten().filter_map(|block| block["text"].as_str()).collect()
    }

    /// All the text of a call that must have succeeded.
    #[track_caller]
    pub fn ok(&self) -> String {
        assert!(!self.is_error() && self.0["content"].is_array(), "the call did not succeed: {}", self.0);
        self.texts().join("\n")
    }

    /// All the text of a call that must have failed.
    #[track_caller]
    pub fn error(&self) -> String {
        assert!(self.is_error(), "the call did not fail: {}", self.0);
        self.texts().join("\n")
    }

    /// The first block of a call that must have succeeded, as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        self.ok();
        serde_json::from_str(self.texts()[0]).unwrap_or_else(|_| panic!("not JSON: {}", self.0))
    }
}
