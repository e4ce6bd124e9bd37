//! Servers: OpenAPI's list with its variables, and Swagger's host and base path.

use super::Reader;
use crate::openapi::Server;
use crate::openapi::document::{Member, Node};

/// Variables are left open in a longer one, since their values would multiply.
const LONGEST_URL: usize = 8 << 10;

impl<'a> Reader<'a> {
    pub(super) fn root_servers(&mut self, root: Node<'a>) -> Vec<Server> {
        let listed = self.servers(root.get("servers"));
        if listed.is_empty() { swagger_server(root).into_iter().collect() } else { listed }
    }

    pub(super) fn servers(&mut self, list: Option<Node<'a>>) -> Vec<Server> {
        let mut servers = Vec::new();
        for written in self.follow(list).each_item() {
            let server = self.follow(Some(written)).and_then(server);
            servers.extend(server.filter(|server| !servers.contains(server)));
        }
        servers
    }
}

fn server(node: Node<'_>) -> Option<Server> {
    let mut url = node.get("url").unwrap_or(node).as_str()?.trim().to_owned();
    for (name, variable) in node.get("variables").each_entry() {
        let [default, choices] = variable.pick(["default", "enum"]);
        let value = default.or_else(|| choices?.items().next()).and_then(Node::as_text);
        if let Some(value) = value.filter(|value| url.len() + value.len() <= LONGEST_URL) {
            // A value that names further variables could make the URL grow without end.
            url = url.replace(&format!("{{{name}}}"), &value.replace('{', "%7B"));
        }
    }
    Some(Server(url))
}

fn swagger_server(root: Node<'_>) -> Option<Server> {
    let [host, base_path] = root.pick(["host", "basePath"]).map(Member::text);
    let (host, base_path) = (host.trim().trim_end_matches('/'), base_path.trim().trim_start_matches('/'));
    let schemes = root.get("schemes").texts();
    let scheme =
        ["https", "http"].into_iter().find(|scheme| schemes.iter().any(|listed| listed.eq_ignore_ascii_case(scheme)));
    Some(Server(match (host, scheme) {
        ("", _) if base_path.is_empty() => return None,
        ("", _) => format!("/{base_path}"),
        _ if host.contains("://") => format!("{host}/{base_path}"),
        (_, Some(scheme)) => format!("{scheme}://{host}/{base_path}"),
        (_, None) => format!("//{host}/{base_path}"),
    }))
}
