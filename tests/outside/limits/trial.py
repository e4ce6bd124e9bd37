"""One run of the binary in a folder of its own, against a service on loopback."""

import contextlib
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

BINARY = os.path.abspath(os.environ["TOLLBRIDGE"])
TEXT, OBJECT = {"type": "string"}, {"type": "object"}


def body(media_type, **properties):
    return {"content": {media_type: {"schema": {"type": "object", "properties": properties}}}}


PATHS = {
    "/": {
        "get": {"operationId": "read", "parameters": [{"name": "q", "in": "query", "schema": TEXT}]},
        "post": {"operationId": "write", "requestBody": body("application/json", text=TEXT, data=OBJECT)},
        "put": {"operationId": "form", "requestBody": body("application/x-www-form-urlencoded", name={})},
        "patch": {"operationId": "upload", "requestBody": body("multipart/form-data", file={"format": "binary"})},
    }
}


def description(**more):
    return {"openapi": "3.1.0", "info": {"title": "Limits", "version": "1"}, "paths": PATHS, **more}


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def message(number, method, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def call(tool, number=1, **arguments):
    return compact(message(number, "tools/call", name=tool, arguments=arguments))


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, content = self.server.reply()  # type: ignore[attr-defined]
        with contextlib.suppress(OSError):
            self.send_response(status)
            usual = {"Content-Type": "application/json", "Content-Length": len(content)}
            for name, value in (usual | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = answer

    def log_message(self, *_):
        pass


def succeed():
    return 200, {}, b'{"done":true}'


class Service(ThreadingHTTPServer):
    request_queue_size = 2048

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reply = succeed
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()


class Trial:
    """`said` is all that the binary wrote, and `megabytes` and `seconds` are what it took."""

    def __init__(self, folder, service):
        self.folder, self.service, self.said = folder, service, ""
        self.write("api", compact(description()))

    def write(self, name, content):
        (self.folder / name).write_text(content)

    @contextlib.contextmanager
    def started(self, *arguments):
        launcher = [sys.executable, "-I", "-S", str(Path(__file__).with_name("capped.py")), "report"]
        command = [*launcher, BINARY, *arguments, "--base-url", self.service.url]
        with (self.folder / "log").open("w") as log:
            process = subprocess.Popen(command, cwd=self.folder, stdin=-1, stdout=-1, stderr=log, text=True)
        try:
            yield process
        except BaseException:
            process.terminate()
            raise
        finally:
            self.said += process.communicate()[0] + self.log()
            self.code, self.megabytes, self.seconds = map(float, (self.folder / "report").read_text().split())

    def log(self):
        return (self.folder / "log").read_text()

    def run(self, *arguments):
        with self.started(*arguments):
            pass

    def load(self, *flags):
        self.run("call", "api", "read", *flags)

    @contextlib.contextmanager
    def session(self, *flags, revision="2025-11-25"):
        """Gives a function that sends lines on stdio, and waits for so many replies."""
        with self.started("serve", "api", *flags) as process:

            def exchange(lines, replies=1):
                with contextlib.suppress(BrokenPipeError):
                    print(*lines, sep="\n", file=process.stdin, flush=True)
                self.said += "".join(process.stdout.readline() for _ in range(replies))

            exchange([compact(message(0, "initialize", protocolVersion=revision))])
            yield exchange

    def send(self, line, *flags, **terms):
        with self.session(*flags, **terms) as exchange:
            exchange([line])

    @contextlib.contextmanager
    def listening(self):
        """Gives the address of an HTTP server."""
        with self.started("serve", "api", "--http", "127.0.0.1:0") as process:
            while not (found := re.search(r"listening on http://[\d.]+:(\d+)\D", self.log())):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    raise AssertionError(f"the server ended with {process.wait(0.02)}")
            yield "127.0.0.1", int(found[1])
            process.terminate()
