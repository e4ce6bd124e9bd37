//! JSON Schema ignores a keyword that it does not know. In a tool's `input`, such a key is a typo.

use super::{Compiled, Compiler};
use crate::mapping::node::{At, Node};
use crate::text::nearest::unknown;

/// Those whose value is a schema or a list of them.
const OF_SCHEMAS: &str = "items prefixItems contains additionalProperties propertyNames unevaluatedItems \
    unevaluatedProperties allOf anyOf oneOf not if then else contentSchema";
/// Those whose value has a schema for each name.
const OF_NAMES: &str = "properties patternProperties dependentSchemas $defs definitions";
const OTHERS: &str = "type enum const required dependentRequired title description default examples example format \
    deprecated readOnly writeOnly nullable minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength \
    maxLength pattern minItems maxItems uniqueItems minContains maxContains minProperties maxProperties \
    contentEncoding contentMediaType $ref $schema $id $anchor $comment";

impl Compiler<'_> {
    pub(super) fn check_keywords(&self, schema: &At<Node>) -> Compiled<()> {
        let members = match &schema.value {
            Node::Map(members) => members,
            Node::List(schemas) => return schemas.iter().try_for_each(|schema| self.check_keywords(schema)),
            _ => return Ok(()),
        };
        for (key, node) in members {
            let is_in = |keywords: &str| keywords.split(' ').any(|keyword| keyword == key.value);
            match &node.value {
                Node::Map(named) if is_in(OF_NAMES) => named.values().try_for_each(|one| self.check_keywords(one))?,
                Node::Text(dialect)
                    if key.value == "$schema" && !dialect.contains("json-schema.org/draft/2020-12/") =>
                {
                    return Err(self.source.fault(
                        node,
                        "this dialect is not supported; write JSON Schema 2020-12, and leave `$schema` out",
                    ));
                }
                _ if is_in(OF_SCHEMAS) => self.check_keywords(node)?,
                _ if is_in(OF_NAMES) || is_in(OTHERS) || key.starts_with("x-") => {}
                _ => {
                    let known = [OF_SCHEMAS, OF_NAMES, OTHERS].into_iter().flat_map(|keywords| keywords.split(' '));
                    let message = format!("{}; arguments go under `properties`", unknown("keyword", key, known));
                    return Err(self.source.fault(key, message));
                }
            }
        }
        Ok(())
    }
}
