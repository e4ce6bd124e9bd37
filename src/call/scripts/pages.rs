//! `pages()`: which list a reply holds, and whether there is more. Where either is in doubt, the script gets an error.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::catalog::SELECT;

// Names are compared in lower case, by their letters and digits alone, and a header's without its `x-`.

/// Where a reply has several lists, the one with such a name is meant.
const LISTS: &str = "items results data value values records entries elements content rows hits";
/// Lists that are never the items.
const OTHER_LISTS: &str = "links errors warnings included";
/// Objects that hold the fields below.
const ENVELOPES: &str =
    "links meta metadata paging pagination page pages pageinfo info d responsemetadata resultinfo cursors";
/// A URL here is followed. Any other value shows that there is more, and none that there is not.
const NEXT: &str = "next nexturl nexturi nexthref nextlink odatanextlink nextpage nextpageurl nextpageuri nextrecordsurl \
    nextcursor nexttoken nextpagetoken nextmarker nextoffset continuationtoken continuation continue mscontinuation";
/// A text here may lead to more.
const CURSORS: &str = "cursor after endcursor marker offset scrollid bookmark";
const HAS_MORE: &str = "hasmore more hasnext hasnextpage moreavailable moreresults truncated istruncated";
const IS_LAST: &str = "islast islastpage last lastpage done";
const TOTALS: &str =
    "total totalcount totalitems totalresults totalelements totalsize totalrecords totalentries odatacount";
const TOTAL_PAGES: &str = "totalpages pagecount lastpage pages";
/// Arguments that set the size of a page, and those that choose one.
const SIZES: &str = "perpage pagesize limit size count top maxresults maxitems pagelen";
const POSITIONS: &str =
    "page pagenumber offset skip start startat cursor after startingafter pagetoken nexttoken marker";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PageError {
    #[error("pages() finds no list in the reply. Call the tool itself.")]
    NoList,
    #[error("pages() cannot tell which list in the reply is meant: {}. Loop over the tool itself.", .0.join(", "))]
    SeveralLists(Vec<String>),
    #[error("There are more pages (see `{0}`), but no next URL for pages() to follow. Loop over the tool itself.")]
    NoLink(String),
    #[error(
        "pages() cannot tell whether this page is the last: the tool takes `{0}`, and the reply has no next URL or total. Loop over the tool itself until a page is empty."
    )]
    MayHaveMore(String),
    #[error("The next URL leads to a page that pages() has read already.")]
    Loop,
    #[error("pages() needs the whole of each page, so it takes no `_select`.")]
    Selection,
    #[error("There is no such page.")]
    UnknownCursor,
}

/// One list, as far as it has been read.
pub struct Listing {
    pub tool: String,
    pub arguments: Map<String, Value>,
    next: Option<String>,
    followed: HashSet<String>,
    items_seen: usize,
}

#[derive(Debug, PartialEq)]
pub struct Page {
    pub items: Vec<Value>,
    next: Option<String>,
}

impl Listing {
    pub fn new(tool: String, arguments: Map<String, Value>) -> Result<Self, PageError> {
        if arguments.get(SELECT).is_some_and(|selection| !selection.is_null()) {
            return Err(PageError::Selection);
        }
        Ok(Self { tool, arguments, next: None, followed: HashSet::new(), items_seen: 0 })
    }

    pub fn next_link(&self) -> Option<&str> {
        self.next.as_deref()
    }

    /// Whether another page follows this one.
    pub fn advance(&mut self, page: &Page) -> Result<bool, PageError> {
        self.items_seen += page.items.len();
        self.next.clone_from(&page.next);
        match &page.next {
            Some(link) if !self.followed.insert(link.clone()) => Err(PageError::Loop),
            next => Ok(next.is_some()),
        }
    }

    /// `link` is the next URL in the `Link` header, and `input` gives the tool's schema.
    pub fn read(
        &self,
        mut body: Value,
        headers: &Map<String, Value>,
        link: Option<&str>,
        input: impl FnOnce() -> Value,
    ) -> Result<Page, PageError> {
        let items = take_items(&mut body)?;
        let mut fields: Vec<_> = headers.iter().map(|(name, value)| (name.trim_start_matches("x-"), value)).collect();
        collect_fields(&body, &mut fields);
        let named = |names: &'static str| fields.iter().copied().filter(move |(name, _)| is_among(names, name));
        let flag = |names| named(names).find_map(|(name, value)| Some((name, as_flag(value)?)));
        let has_more = flag(HAS_MORE).or_else(|| flag(IS_LAST).map(|(name, is_last)| (name, !is_last)));
        let more = |name: &str| Err(PageError::NoLink(name.to_owned()));
        let (seen, pages_seen) = ((self.items_seen + items.len()) as u64, self.followed.len() as u64 + 1);
        let number = |names| named(names).find_map(|(name, value)| Some((name, as_number(value)?)));

        // The order is that of how plainly each sign speaks.
        let next = link.or_else(|| named(NEXT).find_map(|(_, value)| as_url(value)));
        if next.is_some() || has_more.is_some_and(|(_, has_more)| !has_more) {
            let next = next.filter(|_| has_more.is_none_or(|(_, has_more)| has_more));
            return Ok(Page { items, next: next.map(str::to_owned) });
        }
        if let Some(name) = has_more.map(|it| it.0).or_else(|| named(NEXT).find(|it| is_set(it.1)).map(|it| it.0)) {
            return more(name);
        }
        let would_link = named(NEXT).next().is_some() || !self.followed.is_empty() || has_page_links(headers);
        if !would_link {
            if let Some((name, _)) = named(CURSORS).find(|(_, value)| is_set(value) && as_number(value).is_none()) {
                return more(name);
            }
            match (number(TOTALS), number(TOTAL_PAGES), number("count")) {
                (Some((name, total)), ..) | (None, _, Some((name, total))) if total > seen => return more(name),
                (None, Some((name, total)), _) if total > pages_seen => return more(name),
                (None, None, _) => self.check_is_short(items.len(), &input())?,
                _ => {}
            }
        }
        Ok(Page { items, next: None })
    }

    /// With no sign either way, a page is the last if the tool has no pages, or if this one is not full.
    fn check_is_short(&self, length: usize, input: &Value) -> Result<(), PageError> {
        let properties = || input["properties"].as_object().into_iter().flatten();
        let size = properties().find(|(name, _)| is_among(SIZES, name));
        let Some((name, _)) = size.or_else(|| properties().find(|(name, _)| is_among(POSITIONS, name))) else {
            return Ok(());
        };
        // A service may give fewer than it is asked for, but not fewer than the default or the maximum that it declares.
        let full = size.and_then(|(name, schema)| match self.arguments.get(name).and_then(as_number) {
            Some(asked) => Some(asked.min(as_number(&schema["maximum"]).or_else(|| as_number(&schema["default"]))?)),
            None => as_number(&schema["default"]),
        });
        if (length as u64) < full.unwrap_or(1) { Ok(()) } else { Err(PageError::MayHaveMore(name.clone())) }
    }
}

/// The body itself, or its one list at the top or, failing that, in an object there.
fn take_items(body: &mut Value) -> Result<Vec<Value>, PageError> {
    fn lists(object: &mut Map<String, Value>) -> impl Iterator<Item = (&String, &mut Vec<Value>)> {
        let lists = object.iter_mut().filter_map(|(name, value)| Some((name, value.as_array_mut()?)));
        lists.filter(|(name, _)| !is_among(OTHER_LISTS, name))
    }

    let object = match body {
        Value::Array(items) => return Ok(std::mem::take(items)),
        Value::Object(object) => object,
        _ => return Err(PageError::NoList),
    };
    let mut found: Vec<_> = if lists(object).next().is_some() {
        lists(object).collect()
    } else {
        object.values_mut().filter_map(Value::as_object_mut).flat_map(lists).collect()
    };
    if found.iter().filter(|(name, _)| is_among(LISTS, name)).count() == 1 {
        found.retain(|(name, _)| is_among(LISTS, name));
    }
    match &mut found[..] {
        [] => Err(PageError::NoList),
        [(_, items)] => Ok(std::mem::take(items)),
        several => Err(PageError::SeveralLists(several.iter().map(|(name, _)| format!("`{name}`")).collect())),
    }
}

/// The fields of the body, of its envelopes and of the object that held the list, and links of the form `{rel, href}`.
fn collect_fields<'a>(object: &'a Value, fields: &mut Vec<(&'a str, &'a Value)>) {
    for (name, value) in object.as_object().into_iter().flatten() {
        fields.push((name, value));
        if is_among(ENVELOPES, name) || value.as_object().is_some_and(|inner| inner.values().any(Value::is_array)) {
            collect_fields(value, fields);
            let links = value.as_array().into_iter().flatten();
            fields.extend(links.filter_map(|link| Some((link["rel"].as_str().or(link["relation"].as_str())?, link))));
        }
    }
}

fn has_page_links(headers: &Map<String, Value>) -> bool {
    let links = headers.get("link").and_then(Value::as_str).unwrap_or_default().replace('"', "");
    ["rel=first", "rel=prev", "rel=last"].iter().any(|relation| links.contains(relation))
}

fn is_among(names: &str, name: &str) -> bool {
    let plain = || name.bytes().filter(u8::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase());
    names.split(' ').any(|known| known.bytes().eq(plain()))
}

fn as_url(value: &Value) -> Option<&str> {
    let text =
        [value, &value["href"], &value["url"], &value["uri"], &value["link"]].into_iter().find_map(Value::as_str)?;
    // A cursor in base64 can start with a slash, but has no question mark.
    (text.starts_with("http://") || text.starts_with("https://") || text.contains('?')).then_some(text)
}

/// Headers have only text.
fn as_number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.trim().parse().ok()).or_else(|| value.get("value")?.as_u64())
}

fn as_flag(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.parse().ok())
}

fn is_set(value: &Value) -> bool {
    !value.is_null() && value != "" && value != false
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The items and the next URL of a first page, for a tool with these arguments.
    fn read(
        body: &Value,
        headers: &Value,
        properties: &Value,
        arguments: &Value,
    ) -> Result<(Value, Option<String>), PageError> {
        let listing = Listing::new("list".into(), arguments.as_object().unwrap().clone())?;
        let page =
            listing.read(body.clone(), headers.as_object().unwrap(), None, || json!({"properties": properties}))?;
        Ok((page.items.into(), page.next))
    }

    fn paged(body: &Value) -> Result<(Value, Option<String>), PageError> {
        read(body, &json!({}), &json!({"page": {}}), &json!({}))
    }

    #[test]
    fn a_next_url_is_found_where_services_put_it() {
        let url = "https://api.test/a?page=2";
        for body in [
            json!({"count": 9, "next": url, "previous": null, "results": [1]}),
            json!({"value": [1], "@odata.nextLink": url}),
            json!({"data": [1], "included": [2], "links": {"next": url}}),
            json!({"_embedded": {"orders": [1]}, "_links": {"next": {"href": url}}}),
            json!({"d": {"results": [1], "__next": url}}),
            json!({"items": [1], "facets": [2], "links": [{"rel": "self", "href": "/a"}, {"rel": "next", "href": url}]}),
            json!({"messages": [1], "next_page_uri": url}),
        ] {
            assert_eq!(paged(&body), Ok((json!([1]), Some(url.to_owned()))), "{body}");
        }
    }

    #[test]
    fn a_page_that_says_it_is_the_last_is_all() {
        for body in [
            json!({"count": 9, "next": null, "results": [1]}),
            json!({"data": [1], "has_more": false, "cursor": "abc"}),
            json!({"rows": [1], "total": 1}),
            json!({"rows": [1], "meta": {"total_pages": 1}}),
            json!({"members": [1], "response_metadata": {"next_cursor": ""}}),
        ] {
            assert_eq!(paged(&body), Ok((json!([1]), None)), "{body}");
        }
    }

    #[test]
    fn any_sign_of_more_without_a_url_is_an_error() {
        for (sign, value) in [
            ("has_more", json!(true)),
            ("isLast", json!(false)),
            ("nextPageToken", json!("/abc")),
            ("next_page", json!(2)),
            ("offset", json!("itr/rec")),
            ("total_count", json!(2)),
            ("count", json!(2)),
            ("totalPages", json!(2)),
        ] {
            let error = Err(PageError::NoLink(sign.to_owned()));
            assert_eq!(read(&json!({"rows": [1], sign: value}), &json!({}), &json!({}), &json!({})), error);
            assert_eq!(paged(&json!({"rows": [1], "meta": {sign: value}})), error);
        }
        let counted = read(&json!([1]), &json!({"x-total-count": "2"}), &json!({}), &json!({}));
        assert_eq!(counted, Err(PageError::NoLink("total-count".into())));
    }

    #[test]
    fn with_no_sign_only_a_page_that_cannot_be_full_is_all() {
        let is_all = |properties, arguments| read(&json!([1, 2]), &json!({}), &properties, &arguments).is_ok();
        assert!(is_all(json!({"state": {}}), json!({})));
        assert!(is_all(json!({"per_page": {"default": 30}}), json!({})));
        assert!(is_all(json!({"limit": {"maximum": 50}}), json!({"limit": 50})));
        assert!(!is_all(json!({"per_page": {"default": 30}}), json!({"per_page": 2})));
        assert!(!is_all(json!({"per_page": {"default": 2}}), json!({"per_page": 1000})));
        assert!(!is_all(json!({"page": {}}), json!({})));
        assert_eq!(paged(&json!([])), Ok((json!([]), None)));
    }

    #[test]
    fn the_list_is_never_guessed() {
        assert_eq!(
            paged(&json!({"cats": [], "dogs": []})),
            Err(PageError::SeveralLists(vec!["`cats`".into(), "`dogs`".into()]))
        );
        assert_eq!(paged(&json!({"id": 1})), Err(PageError::NoList));
    }
}
