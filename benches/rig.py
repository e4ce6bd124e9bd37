"""What the benchmarks share: nginx as the service and as the yardstick, the server under test, and load from wrk."""

from __future__ import annotations

import json
import os
import re
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

BINARY = os.environ["TOLLBRIDGE"]
SESSIONS, STATELESS = "2025-11-25", "2026-07-28"
# Every good reply holds this word, so a fast error cannot pass for a fast answer.
PROOF = "quince"
Json = dict[str, Any]

_folder = tempfile.TemporaryDirectory(prefix="tollbridge-bench-")
FOLDER = Path(_folder.name)


def saved(name: str, content: str) -> Path:
    path = FOLDER / name
    path.write_text(content)
    return path


def description(operations: int) -> Path:
    """`get_item` and `put_item`, then as many others as it takes."""
    key = [{"name": "id", "in": "path", "required": True, "description": "Which one", "schema": {"type": "string"}}]
    paths: Json = {"/items/{id}": {verb: {"operationId": f"{verb}_item", "parameters": key} for verb in ("get", "put")}}
    areas = ["order", "invoice", "customer", "shipment", "refund", "coupon", "review", "supplier", "ticket", "report"]
    for number in range(operations - 2):
        owner, part = areas[number % 10], areas[number // 10 % 10]
        summary = f"List the {part}s of a {owner} in region{number // 100}"
        paths[f"/r{number}/{owner}s/{{id}}/{part}s"] = {"get": {"summary": summary, "parameters": key}}
    return saved(f"api-{operations}.json", json.dumps({"openapi": "3.1.0", "info": {"title": "Bench"}, "paths": paths}))


def reply(rows: int) -> str:
    return json.dumps(
        {"proof": PROOF, "rows": [{"id": n, "name": f"item number {n}", "sold": False} for n in range(rows)]}
    )


@dataclass
class Process:
    popen: subprocess.Popen[bytes]
    port: int = 0
    scheme: str = "http"

    @property
    def url(self) -> str:
        return f"{self.scheme}://127.0.0.1:{self.port}"

    def cpu_seconds(self) -> float:
        user, system = Path(f"/proc/{self.popen.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, kind: str = "VmHWM") -> float:
        lines = Path(f"/proc/{self.popen.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(kind)) / 1024


@contextmanager
def started(command: Sequence[object], port: int = 0) -> Iterator[Process]:
    """The log goes to a file, so its cost is counted."""
    with tempfile.TemporaryFile() as log:
        pipe = None if port else subprocess.PIPE
        popen = subprocess.Popen([str(word) for word in command], stdin=pipe, stdout=pipe or log, stderr=log)
        try:
            while port and not is_listening(port):
                if popen.poll() is not None:
                    raise RuntimeError(os.pread(log.fileno(), 2000, 0).decode())
                time.sleep(0.02)
            yield Process(popen, port)
        finally:
            popen.kill()
            popen.wait()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@cache
def certificate() -> tuple[Path, Path]:
    """A certificate for the loopback address, and its key."""
    public, private = FOLDER / "certificate.pem", FOLDER / "key.pem"
    request = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=bench -addext basicConstraints=CA:FALSE".split()
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", str(public), "-keyout", str(private)]
    subprocess.run(request + names, check=True, capture_output=True)
    return public, private


@contextmanager
def nginx(rule: str, upstream: str = "", tls: bool = False) -> Iterator[Process]:
    port, listen = free_port(), ""
    if tls:
        listen = "ssl; ssl_protocols TLSv1.3; ssl_certificate {}; ssl_certificate_key {}".format(*certificate())
    server = f"server {{ listen 127.0.0.1:{port} {listen}; location / {{ {rule} }} }}"
    http = f"access_log off; default_type application/json; keepalive_requests 100000000; {upstream} {server}"
    file = saved(f"{port}.conf", f"daemon off; master_process off; pid {port}.pid; events {{}} http {{ {http} }}")
    with started(["nginx", "-e", "stderr", "-p", FOLDER, "-c", file], port) as process:
        process.scheme = "https" if tls else "http"
        yield process


@contextmanager
def serving(service: Process, spec: Path, *flags: object) -> Iterator[Process]:
    port = free_port()
    with started(
        [BINARY, "serve", spec, "--base-url", service.url, *flags, "--http", f"127.0.0.1:{port}"], port
    ) as process:
        yield process


def message(method: str, params: Json, revision: str = SESSIONS) -> Json:
    if revision == STATELESS:
        meta = {"protocolVersion": revision, "clientCapabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
        params = {**params, "_meta": {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}}
    return {"jsonrpc": "2.0", "id": 0, "method": method, "params": params}


HELLO = message(
    "initialize", {"protocolVersion": SESSIONS, "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
)
READY = {"jsonrpc": "2.0", "method": "notifications/initialized"}
HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}


@contextmanager
def on_stdio(*arguments: object) -> Iterator[tuple[Process, Callable[[str, Json], bytes]]]:
    """A greeted server, and a function that gives the line which answers a request."""
    with started([BINARY, "serve", *arguments]) as process:
        requests, replies = process.popen.stdin, process.popen.stdout
        assert requests and replies

        def send(body: Json) -> None:
            requests.write(json.dumps(body).encode() + b"\n")
            requests.flush()

        def ask(method: str, params: Json) -> bytes:
            send(message(method, params))
            line = replies.readline()
            assert b'"result"' in line[:100], line[:300]
            return line

        ask("initialize", HELLO["params"])
        send(READY)
        yield process, ask


def open_session(server: Process, identity: Json | None = None) -> Json:
    def post(body: Json, headers: Json) -> str:
        headers = {**HEADERS, **(identity or {}), **headers}
        request = urllib.request.Request(f"{server.url}/mcp", json.dumps(body).encode(), headers)
        with urllib.request.urlopen(request) as answer:
            return str(answer.headers.get("Mcp-Session-Id", ""))

    session = {"Mcp-Session-Id": found} if (found := post(HELLO, {})) else {}
    post(READY, session)
    return session


@dataclass
class Cost:
    calls: int
    microseconds: float
    rate: float


def load(
    process: Process, path: str, requests: Sequence[Mapping[str, str]], body: Json | None, seconds: int = 3
) -> Cost:
    """Sixteen connections, which take turns through the sets of headers in `requests`."""
    tables = ", ".join(
        "{" + ", ".join(f"[ [[{key}]] ] = [[{value}]]" for key, value in one.items()) + "}" for one in requests
    )
    text = "nil" if body is None else "[=[" + json.dumps(body).replace('"id": 0', '"id": ]=] .. sent .. [=[') + "]=]"
    script = f"""
        local sets, sent, threads = {{{tables}}}, {time.time_ns() // 1000 % 10**12}, {{}}
        proven = 0
        function setup(thread) threads[#threads + 1] = thread end
        function request()
          sent = sent + 1
          return wrk.format("{"POST" if body else "GET"}", nil, sets[sent % #sets + 1], {text})
        end
        function response(_, _, body) if body:find("{PROOF}", 1, true) then proven = proven + 1 end end
        function done(summary) print("tally", summary.requests, threads[1]:get("proven")) end"""
    before = process.cpu_seconds()
    command = ["wrk", "-t1", "-c16", f"-d{seconds}s", "-s", str(saved("load.lua", script)), process.url + path]
    [(answered, proven)] = re.findall(r"tally\s+(\d+)\s+(\d+)", subprocess.check_output(command, text=True))
    assert answered == proven != "0", f"only {proven} of {answered} replies were right"
    return Cost(int(proven), (process.cpu_seconds() - before) / int(proven) * 1e6, int(proven) / seconds)


def calling(
    server: Process, revision: str = SESSIONS, sessions: int = 1, tool: str = "get_item", identity: Json | None = None
) -> Callable[[], Cost]:
    named = {"Mcp-Method": "tools/call", "Mcp-Name": tool}
    own = [named] if revision == STATELESS else [open_session(server, identity) for _ in range(sessions)]
    headers = [{**HEADERS, "MCP-Protocol-Version": revision, **(identity or {}), **one} for one in own]
    body = message("tools/call", {"name": tool, "arguments": {"id": "7"}}, revision)
    return lambda: load(server, "/mcp", headers, body)
