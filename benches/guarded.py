"""A server with everything on: sign-in, a rule, a mask, a rate limit and an audit file."""

from __future__ import annotations

import base64
import hashlib
import html
import http.client
import json
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode, urlsplit

import rig
from rig import Json, Process

REDIRECT = "http://127.0.0.1:9/done"
# The provider's token endpoint and its user endpoint can give the same answer.
PROVIDER_REPLY = {"access_token": "provider-token", "token_type": "Bearer", "expires_in": 3600, "sub": "1"}


@dataclass
class Browser:
    port: int
    cookies: dict[str, str] = field(default_factory=dict)

    def send(self, path: str, form: Json | None = None, document: Json | None = None) -> tuple[Json, str]:
        """The query of the redirect, and the body."""
        headers = {"Cookie": "; ".join(f"{name}={value}" for name, value in self.cookies.items())}
        headers["Content-Type"] = "application/json" if document else "application/x-www-form-urlencoded"
        body = json.dumps(document) if document else urlencode(form) if form else None
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("POST" if body else "GET", path, body, headers)
        reply = connection.getresponse()
        text = reply.read().decode()
        assert reply.status < 400, text
        for cookie in reply.headers.get_all("Set-Cookie", []):
            name, _, value = cookie.partition(";")[0].partition("=")
            self.cookies[name] = value
        return dict(parse_qsl(urlsplit(reply.getheader("Location", "")).query)), text


def sign_in(port: int) -> str:
    """Takes the parts of the client, the person and the provider's login page, and gives an access token."""
    browser, verifier = Browser(port), secrets.token_urlsafe(48)
    client = {"client_name": "bench", "redirect_uris": [REDIRECT], "token_endpoint_auth_method": "none"}
    common = {
        "client_id": json.loads(browser.send("/oauth/register", document=client)[1])["client_id"],
        "redirect_uri": REDIRECT,
        "resource": f"http://127.0.0.1:{port}/mcp",
    }
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=").decode()
    query = {**common, "response_type": "code", "code_challenge": challenge, "code_challenge_method": "S256"}
    page = browser.send(f"/oauth/authorize?{urlencode(query)}")[1]
    [action] = re.findall(r'action="([^"]*)"', page)
    # Reversed, so that the first button's value wins.
    fields = dict(reversed(re.findall(r'<(?:input|button)[^>]* name="([^"]*)" value="([^"]*)"', page)))
    state = browser.send(urlsplit(html.unescape(action)).path, fields)[0]["state"]
    code = browser.send(f"/oauth/callback?{urlencode({'code': 'any', 'state': state})}")[0]["code"]
    grant = {**common, "grant_type": "authorization_code", "code": code, "code_verifier": verifier}
    return str(json.loads(browser.send("/oauth/token", grant)[1])["access_token"])


@contextmanager
def serving(service: Process) -> Iterator[tuple[Process, Json]]:
    """The server, and the header of someone who is signed in."""
    port = rig.free_port()
    with rig.nginx(f"return 200 '{json.dumps(PROVIDER_REPLY)}';") as provider:
        endpoints = {f"{name}_url": f"{provider.url}/{name}" for name in ("authorization", "token", "user")}
        role = {"when": {"sub": "1"}, "rate_limit": "1000000/s"}
        client = {"client_id": "tollbridge", "client_secret": "secret", "roles": [role]}
        config = {
            "apis": {"shop": {"spec": str(rig.description(10)), "base_url": service.url}},
            "sign_in": {"public_url": f"http://127.0.0.1:{port}", **endpoints, **client},
            "state_key": secrets.token_urlsafe(32),
            "store": f"{port}.db",
            "rules": [{"tools": ["get_item"], "require": "args.id in ['7', '8']"}],
            "mask": {"fields": ["name"]},
            "audit": f"{port}.jsonl",
        }
        flags = ("-c", rig.saved(f"{port}.json", json.dumps(config)), "--ca-cert", rig.certificate()[0])
        with rig.started([rig.BINARY, "serve", *flags, "--http", f"127.0.0.1:{port}"], port) as server:
            yield server, {"Authorization": f"Bearer {sign_in(port)}"}
