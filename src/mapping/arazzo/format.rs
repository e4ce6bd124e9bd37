//! An Arazzo 1.0 or 1.1 document as it is written.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, IgnoredAny, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::mapping::source::{At, Named, YamlNode};

pub type Text = Option<At<String>>;
pub type List<T> = Vec<At<Open<T>>>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Document {
    pub arazzo: At<YamlNode>,
    #[serde(rename = "$self")]
    pub self_uri: Option<String>,
    #[serde(default, rename = "info")]
    _info: IgnoredAny,
    pub source_descriptions: List<SourceDescription>,
    pub workflows: List<Workflow>,
    #[serde(default)]
    pub components: Open<Components>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceDescription {
    pub name: String,
    pub url: At<String>,
    #[serde(default)]
    pub r#type: SourceKind,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceKind {
    #[default]
    Openapi,
    Arazzo,
    Asyncapi,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Components {
    pub inputs: Named<At<YamlNode>>,
    pub parameters: Named<At<Open<Parameter>>>,
    pub success_actions: Named<At<Open<Action>>>,
    pub failure_actions: Named<At<Open<Action>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Workflow {
    #[serde(rename = "workflowId")]
    pub id: At<String>,
    pub summary: Option<String>,
    pub description: Option<String>,
    pub inputs: Option<At<YamlNode>>,
    #[serde(default)]
    pub depends_on: Vec<At<String>>,
    pub steps: List<Step>,
    #[serde(default)]
    pub success_actions: List<Action>,
    #[serde(default)]
    pub failure_actions: List<Action>,
    #[serde(default)]
    pub outputs: Named<At<YamlNode>>,
    #[serde(default)]
    pub parameters: List<Parameter>,
}

impl Workflow {
    /// Those of its steps, and its own.
    pub fn actions(&self) -> impl Iterator<Item = &At<Open<Action>>> {
        let of_steps = self.steps.iter().flat_map(|step| step.on_success.iter().chain(&step.on_failure));
        of_steps.chain(&self.success_actions).chain(&self.failure_actions)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Step {
    #[serde(rename = "stepId")]
    pub id: At<String>,
    #[serde(default, rename = "description")]
    _description: IgnoredAny,
    pub operation_id: Text,
    pub operation_path: Text,
    pub workflow_id: Text,
    #[serde(default)]
    pub parameters: List<Parameter>,
    pub request_body: Option<At<Open<RequestBody>>>,
    #[serde(default)]
    pub success_criteria: List<Criterion>,
    #[serde(default)]
    pub on_success: List<Action>,
    #[serde(default)]
    pub on_failure: List<Action>,
    #[serde(default)]
    pub outputs: Named<At<YamlNode>>,
    #[serde(default)]
    pub depends_on: Vec<At<String>>,
    pub timeout: Option<At<YamlNode>>,
    /// This and the next two are for AsyncAPI.
    pub channel_path: Text,
    pub action: Text,
    pub correlation_id: Text,
}

/// A parameter, or a `reference` to one among the components.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Parameter {
    pub reference: Text,
    pub name: Text,
    pub r#in: Option<Location>,
    pub value: Option<At<YamlNode>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Location {
    Path,
    Query,
    Querystring,
    Header,
    Cookie,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RequestBody {
    pub content_type: Text,
    pub payload: Option<At<YamlNode>>,
    #[serde(default)]
    pub replacements: List<Replacement>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Replacement {
    pub target: At<String>,
    pub target_selector_type: Option<At<YamlNode>>,
    pub value: At<YamlNode>,
}

/// An action, or a `reference` to one among the components.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Action {
    pub reference: Text,
    pub name: Option<String>,
    pub r#type: Option<ActionKind>,
    pub workflow_id: Text,
    pub step_id: Text,
    pub retry_after: Option<At<f64>>,
    pub retry_limit: Option<usize>,
    #[serde(default)]
    pub parameters: List<Parameter>,
    #[serde(default)]
    pub criteria: List<Criterion>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ActionKind {
    End,
    Goto,
    Retry,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Criterion {
    pub context: Text,
    pub condition: At<String>,
    /// A name, or an object that has one as its `type`.
    pub r#type: Option<At<YamlNode>>,
    #[serde(default, rename = "version")]
    _version: IgnoredAny,
}

/// An object that may also have keys which start with `x-`.
#[derive(Default)]
pub struct Open<T>(pub T);

impl<T> Deref for Open<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Open<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(OpenVisitor(PhantomData))
    }
}

struct OpenVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for OpenVisitor<T> {
    type Value = Open<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<Open<T>, A::Error> {
        T::deserialize(MapAccessDeserializer::new(WithoutExtensions(members))).map(Open)
    }
}

struct WithoutExtensions<A>(A);

impl<'de, A: MapAccess<'de>> MapAccess<'de> for WithoutExtensions<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.0.next_key::<String>()? {
            if !key.starts_with("x-") && key != "$schema" {
                return seed.deserialize(key.into_deserializer()).map(Some);
            }
            self.0.next_value::<IgnoredAny>()?;
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.0.next_value_seed(seed)
    }
}
