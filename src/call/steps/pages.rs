//! Follows a list from page to page.

use serde_json::Value;
use url::{Url, form_urlencoded};

use super::request::Sender;
use super::{Failure, Run};
use crate::mapping::{Cursor, Pages, Scope};
use crate::openapi::{Location, SchemeKind};

impl<'a> Run<'a, '_> {
    pub(super) async fn pages(&mut self, sender: Sender<'a>, pages: &Pages, scope: &mut Scope) -> Result<(), Failure> {
        let (mut items, mut next_url) = (Vec::new(), None);
        scope.take("cursor");
        for page in 1.. {
            scope.set(&["page"], page.into());
            scope.set(&["offset"], items.len().into());
            let mut request = self.build(sender, scope)?;
            let url = next_url.take().unwrap_or_else(|| request.url.clone());
            request.url.clone_from(&url);
            self.send(sender, request, scope).await?;
            let found = scope.list(&pages.items).map_err(|fault| self.failed(format!("{fault}.")))?;
            let is_empty = found.is_empty();
            items.extend_from_slice(found);
            let has_next = pages.more.as_ref().is_none_or(|more| more.holds(scope))
                && match &pages.cursor {
                    Cursor::Count => !is_empty,
                    Cursor::Value(cursor) => advance(scope.get(cursor).cloned(), scope),
                    Cursor::Link(link) => {
                        let in_body = link.as_ref().map(|link| scope.get(link).and_then(Value::as_str));
                        let link = in_body.unwrap_or_else(|| self.last.as_ref()?.next_link());
                        next_url = link
                            .filter(|link| !link.is_empty())
                            .map(|link| self.follow(sender, &url, link))
                            .transpose()?;
                        next_url.is_some()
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

    /// Only the link's query is taken, so that no reply can steer a request to another path or host.
    fn follow(&self, sender: Sender<'_>, current: &Url, link: &str) -> Result<Url, Failure> {
        let schemes = self.generation.catalog().apis.get(sender.request.api).map_or(&[][..], |api| &api.schemes);
        // A key that the link repeats is added again when the request is sent, and must not be recorded before.
        let is_key = |pair: &str| {
            let name = form_urlencoded::parse(pair.as_bytes()).next().unwrap_or_default().0;
            let key = SchemeKind::ApiKey { location: Location::Query, name: name.into_owned() };
            schemes.iter().any(|scheme| scheme.kind == key)
        };
        let target = current.join(link).ok();
        let query = target.as_ref().and_then(Url::query).unwrap_or_default();
        let query = query.split('&').filter(|pair| !is_key(pair)).collect::<Vec<_>>().join("&");
        if query.is_empty() || Some(query.as_str()) == current.query() {
            return Err(self.failed("The link to the next page has no new query, so it cannot be followed.".to_owned()));
        }
        let mut next = current.clone();
        next.set_query(Some(&query));
        Ok(next)
    }
}

/// Whether the cursor leads on. One that is empty, or the same as before, marks the end.
fn advance(cursor: Option<Value>, scope: &mut Scope) -> bool {
    let is_new =
        |cursor: &Value| !cursor.is_null() && cursor != "" && cursor != false && scope.root("cursor") != Some(cursor);
    cursor.filter(is_new).map(|cursor| scope.set(&["cursor"], cursor)).is_some()
}
