"""Uses the Windows program under Wine, in the areas where Windows differs: pipes, paths, locks and processes."""

import json
import os
import shutil
import subprocess
import tempfile
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

CONTENT = bytes(range(256)) + b"\r\n"
KEY = {"TOLLBRIDGE_AUTH": "key-value"}
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


class Service(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/chart":
            self.answer("application/octet-stream", CONTENT)
        else:
            has_key = self.headers["authorization"] == "Bearer key-value"
            self.answer("application/json", json.dumps({"port": "Sète", "key": has_key}).encode())

    def do_PUT(self):
        is_whole = self.rfile.read(int(self.headers["content-length"])) == CONTENT
        self.answer("application/json", json.dumps({"whole": is_whole}).encode())

    def do_POST(self):
        self.answer("text/plain", b"noted")

    def answer(self, content_type, body):
        self.send_response(200)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


SERVICE = ThreadingHTTPServer(("127.0.0.1", 0), Service)
threading.Thread(target=SERVICE.serve_forever, daemon=True).start()
UPLOAD = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
DESCRIPTION = {
    "openapi": "3.0.3",
    "info": {"title": "Tides API", "version": "1"},
    "servers": [{"url": f"http://127.0.0.1:{SERVICE.server_port}"}],
    "paths": {
        "/tide": {"get": {"operationId": "get_tide"}, "post": {"operationId": "note_tide"}},
        "/chart": {"get": {"operationId": "get_chart"}, "put": {"operationId": "put_chart", "requestBody": UPLOAD}},
    },
}


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


class Windows(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="tollbridge é ")))
        (self.folder / "api.json").write_text(json.dumps(DESCRIPTION))

    def start(self, *args, program=os.environ["TOLLBRIDGE"], env=None, cwd=None):
        wine = {name: os.environ[name] for name in ("PATH", "WINEPREFIX", "WINEDEBUG", "WINEDLLOVERRIDES")}
        # WINEPATH is where a copy of the program finds the missing library.
        wine |= {"LC_ALL": "C.UTF-8", "WINEPATH": windows_path(Path(os.environ["TOLLBRIDGE"]).parent)}
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            ["wine", program, *args],
            cwd=cwd or self.folder,
            env=wine | (env or {}),
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        # A deadlock then fails its test.
        deadline = threading.Timer(120, process.kill)
        deadline.start()
        self.addCleanup(deadline.cancel)
        return process

    def command(self, *args, code=0, **options):
        process = self.start(*args, **options)
        output = b"".join(process.communicate()).decode()
        self.assertEqual(process.returncode, code, output)
        return output

    def converse(self, server, calls):
        """Gives the text of each call's result, and sees that the server exits when its input ends."""

        def ask(method, params):
            message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            server.stdin.write(json.dumps(message).encode() + b"\r\n")
            server.stdin.flush()
            line = server.stdout.readline() or self.fail(server.stderr.read().decode())
            return json.loads(line)["result"]

        ask("initialize", HELLO)
        results = [ask("tools/call", {"name": name, "arguments": arguments}) for name, arguments in calls]
        log = server.communicate()[1].decode()
        self.assertEqual(server.returncode, 0, log)
        self.assertNotIn("cannot", log)
        return [result["content"][0]["text"] for result in results]

    def assert_serves(self, server):
        [text] = self.converse(server, [("get_tide", {})])
        self.assertEqual(json.loads(text), {"port": "Sète", "key": True})

    def test_the_demo_converses_over_http(self):
        self.assertIn("tools/call", self.command("demo", "--once"))

    def test_stdio_serves_a_description_that_notepad_saved(self):
        (self.folder / "api.json").write_text(json.dumps(DESCRIPTION, indent=1), "utf-16", newline="\r\n")
        self.assert_serves(self.start("serve", "api.json", env=KEY))

    def test_an_entry_installed_from_npms_cache_starts_without_it(self):
        [user] = (path for path in Path(os.environ["WINEPREFIX"], "drive_c/users").iterdir() if path.name != "Public")
        settings, state = user / "AppData/Roaming/Claude", user / "AppData/Local/tollbridge"
        for folder in (settings, state):
            self.addCleanup(shutil.rmtree, folder, ignore_errors=True)
        (self.folder / "_npx").mkdir()
        program = shutil.copy(os.environ["TOLLBRIDGE"], self.folder / "_npx")
        self.command("install", "claude-desktop", "api.json", program=program, env=KEY)
        shutil.rmtree(self.folder / "_npx")

        file = settings / "claude_desktop_config.json"
        entry = json.loads(file.read_bytes())["mcpServers"]["tides"]
        self.assert_serves(self.start(*entry["args"], program=entry["command"], env=entry["env"], cwd="/"))
        self.command("uninstall", "claude-desktop")
        self.assertEqual(json.loads(file.read_bytes()), {"mcpServers": {}})
        self.assertEqual(list((state / "secrets").iterdir()), [])

    def test_two_servers_share_an_audit_file_that_rotates(self):
        config = {"apis": {"tides": {"spec": "api.json"}}, "audit": {"file": "audit.jsonl", "rotate_at": 2000}}
        (self.folder / "tollbridge.yaml").write_text(json.dumps(config))
        servers = [self.start("serve", "-c", "tollbridge.yaml") for _ in range(2)]
        writes: list[tuple[str, object]] = [("note_tide", {})] * 15
        with ThreadPoolExecutor() as pool:
            results = list(pool.map(lambda server: self.converse(server, writes), servers))
        self.assertEqual(results, [["noted"] * 15] * 2)
        self.assertGreater(len(list(self.folder.glob("audit.jsonl.0*"))), 2)
        # A write has one record before it is sent, and one after.
        self.assertIn("60 records", self.command("audit", "verify", "audit.jsonl"))

    def test_a_file_is_saved_and_uploaded_whole_and_no_path_leaves_the_folder(self):
        (self.folder / "files").mkdir()
        outside = ["../api.json", "..\\api.json", windows_path(self.folder / "api.json"), "charts/a.bin:stream", "NUL"]
        calls: list[tuple[str, object]] = [("get_chart", {"_save": "charts/a.bin"})]
        calls += [("put_chart", {"body": {"path": path}}) for path in ["charts/a.bin", *outside]]
        _, uploaded, *refusals = self.converse(self.start("serve", "api.json", "--files", "files"), calls)
        self.assertEqual((self.folder / "files/charts/a.bin").read_bytes(), CONTENT)
        self.assertEqual(uploaded, '{"whole":true}')
        self.assertEqual([text for text in refusals if "whole" in text], [])

    def test_a_script_calls_tools_and_is_stopped_at_its_limits(self):
        config = {"apis": {"tides": {"spec": "api.json"}}, "scripts": True, "limits": {"script_cpu": "2s"}}
        (self.folder / "tollbridge.yaml").write_text(json.dumps(config))
        scripts = ["return (await tools.get_tide({})).port", "const f = () => f() + 1; f()", "for (;;);"]
        calls = [("run_read_script", {"code": code}) for code in scripts]
        port, recursion, loop = self.converse(self.start("serve", "-c", "tollbridge.yaml"), calls)
        self.assertEqual(port, '"Sète"')
        self.assertIn("stack", recursion)
        self.assertIn("script_cpu", loop)
