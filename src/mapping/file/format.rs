//! A mapping file as it is written. The doc comments here become the help that editors show.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::config::Effect;
use crate::mapping::source::{At, Named, YamlNode};

/// Tools, prompts and resources for tollbridge, shaped by hand.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "Mapping")]
pub struct File {
    /// The version of this format: 1.
    pub(super) version: Option<At<u32>>,
    /// How the service reports an error with status 200. It holds for every request in this file.
    pub(super) error: Option<ErrorRule>,
    #[schemars(with = "ByName<Tool>")]
    pub(super) tools: Named<Tool>,
    #[schemars(with = "ByName<Prompt>")]
    pub(super) prompts: Named<Prompt>,
    #[schemars(with = "ByName<Resource>")]
    pub(super) resources: Named<Resource>,
}

type ByName<T> = indexmap::IndexMap<String, T>;
pub type Text = Option<At<String>>;

/// A tool: one `operation`, one `request`, or several `steps`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tool {
    /// A name for people.
    pub title: Option<String>,
    /// What the model reads about the tool.
    pub description: Option<String>,
    /// For selectors such as `tag:billing`.
    pub tags: Vec<String>,
    /// The JSON Schema of the arguments. Templates see them as `args`.
    pub input: Option<At<YamlNode>>,
    /// An operation, by its tool's name or its `operationId`. This tool replaces the generated one.
    pub operation: Text,
    /// Serves the operation's generated tool too.
    pub keep: bool,
    /// The operation's arguments, for a tool with an `input` of its own.
    #[schemars(with = "ByName<YamlNode>")]
    pub arguments: Named<At<YamlNode>>,
    /// Arguments that are set here, and hidden from the model.
    #[schemars(with = "ByName<YamlNode>")]
    pub fixed: Named<At<YamlNode>>,
    /// Values that are sent where the model gives none.
    #[schemars(with = "ByName<YamlNode>")]
    pub defaults: Named<At<YamlNode>>,
    /// The operation's name for an argument, and the name that the model sees.
    #[schemars(with = "ByName<String>")]
    pub rename: Named<At<String>>,
    /// Optional arguments that are neither offered nor sent.
    pub hide: Vec<At<String>>,
    /// New descriptions for arguments.
    #[schemars(with = "ByName<String>")]
    pub describe: Named<String>,
    pub request: Option<At<Request>>,
    #[serde(default, deserialize_with = "present")]
    pub pages: Option<At<Pages>>,
    /// Requests that run in order. Templates see each reply as `steps.ID`.
    pub steps: Vec<Step>,
    pub error: Option<ErrorRule>,
    pub result: Option<At<Output>>,
    /// The longest that all the requests together may take, such as `2m`. It is the API's timeout by default.
    pub timeout: Text,
}

/// One `operation` or `request` among several.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// Later steps see the reply as `steps.ID.status`, `steps.ID.headers` and `steps.ID.body`.
    pub id: At<String>,
    /// An operation, by its tool's name or its `operationId`.
    pub operation: Text,
    /// The operation's arguments, as its generated tool takes them.
    #[serde(default)]
    #[schemars(with = "ByName<YamlNode>")]
    pub arguments: Named<At<YamlNode>>,
    pub request: Option<At<Request>>,
    /// The step is skipped unless this holds, such as `steps.find.status == 404`. With `each`, it picks items.
    pub when: Text,
    /// A path to a list. The step runs for each `item`, and its body is the list of the replies.
    pub each: Text,
    /// The step is repeated until its reply meets this, such as `body.state == 'done'`.
    pub until: Text,
    /// The pause between the attempts of `until`. It is `1s` by default.
    pub every: Text,
    /// The most items for `each`, or attempts for `until`. It is 20 by default.
    pub max: Option<At<usize>>,
    #[serde(default, deserialize_with = "present")]
    pub pages: Option<At<Pages>>,
    /// Statuses of 400 or more that are no failure here.
    #[serde(default)]
    pub accept: Vec<u16>,
    pub error: Option<ErrorRule>,
}

/// A request to the API's base URL, with no description behind it.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// It is GET by default.
    pub method: Text,
    /// Such as `/notes/{{args.id}}`. A value stays within its segment. Without a path, the URL is the base URL.
    pub path: Text,
    #[serde(default)]
    #[schemars(with = "ByName<YamlNode>")]
    pub query: Named<At<YamlNode>>,
    #[serde(default)]
    #[schemars(with = "ByName<YamlNode>")]
    pub headers: Named<At<YamlNode>>,
    /// A JSON body.
    pub json: Option<At<YamlNode>>,
    /// A URL-encoded body.
    pub form: Option<At<YamlNode>>,
    /// A body of plain text, or of XML where the `Content-Type` header says so.
    pub text: Text,
    /// What the request does to the service, where its method misleads.
    pub effect: Option<Effect>,
}

/// Follows pages and joins their items into one list. By default the `Link` header leads on.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pages {
    /// The path to a page's list. It is `body` by default.
    pub items: Text,
    /// The path to the value that leads on. The request takes it as `{{cursor}}`.
    pub cursor: Text,
    /// The path to the next page's URL.
    pub link: Text,
    /// There are more pages only while this holds, such as `body.has_more`.
    pub r#while: Text,
    /// The most pages. It is 10 by default.
    pub max: Option<At<usize>>,
}

/// Tells an error from a reply whose status says that all is well.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ErrorRule {
    /// Such as `body.ok == false`.
    pub when: At<String>,
    /// A template for what the model is told. It is the body by default.
    pub message: Text,
}

/// What the model gets in place of the last reply.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Output {
    /// A JMESPath expression that picks from the last reply's body.
    pub select: Text,
    /// A template for text. It sees `args`, `steps`, and the last reply as `status`, `headers` and `body`.
    pub template: Text,
    /// A structure whose leaves are templates.
    pub json: Option<At<YamlNode>>,
}

/// A prompt that a person can pick in the client.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Prompt {
    pub description: Option<String>,
    pub arguments: Vec<Argument>,
    /// The text of its one message.
    pub template: Text,
    /// Several messages, in place of `template`.
    pub messages: Vec<At<Message>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Argument {
    pub name: String,
    pub description: Option<String>,
    #[serde(default)]
    pub required: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Message {
    pub role: Role,
    /// The message's text.
    pub template: Text,
    /// Embeds the text as the resource with this URI.
    pub uri: Text,
    /// An image, a sound or another file, relative to this one.
    pub file: Text,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    User,
    Assistant,
}

/// Something that a client can read by its URI. Its requests must all be reads.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resource {
    /// Such as `notes://note/{id}`. Templates see the variables as `args`.
    pub uri: At<String>,
    pub description: Option<String>,
    pub media_type: Option<String>,
    /// An operation. The URI's variables are its arguments, unless `arguments` is given.
    pub operation: Text,
    #[serde(default)]
    #[schemars(with = "ByName<YamlNode>")]
    pub arguments: Named<At<YamlNode>>,
    pub request: Option<At<Request>>,
    #[serde(default, deserialize_with = "present")]
    pub pages: Option<At<Pages>>,
    #[serde(default)]
    pub steps: Vec<Step>,
    pub error: Option<ErrorRule>,
    pub result: Option<At<Output>>,
    /// The content, where no request is needed.
    pub template: Text,
    /// A file with the content, relative to this one.
    pub file: Text,
}

/// Keeps a bare `pages:` from being read as no paging at all.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<At<Pages>>, D::Error> {
    At::deserialize(deserializer).map(Some)
}
