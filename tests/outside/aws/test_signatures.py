"""A service that lets a request in only where botocore comes to the same signature."""

import hashlib
import json
import os
import random
import re
import subprocess
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

BINARY = os.path.abspath(os.environ["TOLLBRIDGE"])
KEY_ID, SECRET, REGION = "AKIDEXAMPLE", "a/secret+key/for/this/test", "eu-west-1"
KEYS = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}
SERVICES = ["s3", "execute-api"]
AUTHORIZATION = re.compile(
    rf"AWS4-HMAC-SHA256 Credential={KEY_ID}/\d{{8}}/{REGION}/([\w-]+)/aws4_request, "
    r"SignedHeaders=(\S+), Signature=(\w+)"
)
FILE = random.Random(1).randbytes(1_000_001)


class Service(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        path = self.path.partition("?")[0]
        status = 403 if not self.is_signed(body) else 307 if path == "/moved" else 200
        token = self.headers["X-Amz-Security-Token"]
        reply = json.dumps({"path": unquote(path), "size": len(body), "token": token}).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        if status == 307:
            self.send_header("Location", "/here?a=b")
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_PUT = do_POST = do_DELETE = answer

    def is_signed(self, body):
        if not (claimed := AUTHORIZATION.fullmatch(self.headers["Authorization"] or "")):
            return False
        service, signed = claimed[1], claimed[2].split(";")
        if any(name.lower() not in signed for name in self.headers if re.match("(?i)host|x-amz-", name)):
            return False
        path, _, query = self.path.partition("?")
        if service == "s3":
            # S3 wants the body's digest in a header, and checks its own spelling of the key.
            if self.headers["X-Amz-Content-SHA256"] != hashlib.sha256(body).hexdigest():
                return False
            path = quote(unquote(path))
        headers = {name: self.headers[name] for name in signed}
        params = parse_qsl(query, keep_blank_values=True)
        request = AWSRequest(self.command, f"http://{self.headers['Host']}{path}", headers, body, params)
        request.context["timestamp"] = self.headers["X-Amz-Date"]
        signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(Credentials(KEY_ID, SECRET), service, REGION)
        text = signer.string_to_sign(request, signer.canonical_request(request))
        return signer.signature(text, request) == claimed[3]

    def log_message(self, *_):
        pass


class Signatures(unittest.TestCase):
    def setUp(self):
        self.server = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Service))
        threading.Thread(target=self.server.serve_forever, args=[0.01]).start()
        self.addCleanup(self.server.shutdown)
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.home / "files").mkdir()
        (self.home / "files/large.bin").write_bytes(FILE)

    def run_call(self, service, tool, arguments, variables=KEYS):
        api = {
            "spec": str(Path(__file__).with_name("objects.yaml")),
            "base_url": f"http://127.0.0.1:{self.server.server_port}",
            "auth": {"default": {"aws": {"region": REGION, "service": service}}},
        }
        config = self.home / "tollbridge.json"
        config.write_text(json.dumps({"files": "files", "apis": {"objects": api}}))
        values = [f"{name}:={json.dumps(value)}" for name, value in arguments.items()]
        environment = {"HOME": str(self.home), **variables}
        return subprocess.run(
            [BINARY, "call", "-c", config, tool, *values], env=environment, capture_output=True, text=True, timeout=60
        )

    def call(self, *args, **options):
        done = self.run_call(*args, **options)
        self.assertEqual(done.returncode, 0, f"{args}: {done.stdout}{done.stderr}")
        return json.loads(done.stdout)

    def test_paths(self):
        for service in SERVICES:
            for key in ["plain.txt", "a b/c+d=e&f.txt", "é/日本:@,;$!*'()~", "100%.txt"]:
                self.assertEqual(self.call(service, "get_object", {"bucket": "b", "key": key})["path"], f"/b/{key}")

    def test_queries(self):
        queries: list[dict] = [{"prefix": "a b+c/é*~=&", "list-type": 2}, {"tag": ["z", "a", "A", "é"]}, {"prefix": ""}]
        for service in SERVICES:
            for query in queries:
                self.call(service, "list_objects", {"bucket": "b", **query})

    def test_bodies_and_headers(self):
        for service in SERVICES:
            self.call(service, "put_json", {"bucket": "b", "note": "é"})
            self.call(service, "delete_object", {"bucket": "b", "key": "k"})
            put = {"bucket": "b", "key": "k", "body": {"text": "hello"}, "x-amz-meta-note": "two  spaces"}
            self.assertEqual(self.call(service, "put_object", put)["size"], 5)

    def test_streamed_uploads(self):
        file = {"path": "large.bin"}
        for service in SERVICES:
            whole = self.call(service, "put_object", {"bucket": "b", "key": "k", "body": file})
            self.assertEqual(whole["size"], len(FILE))
            self.assertGreater(self.call(service, "post_form", {"bucket": "b", "file": file})["size"], len(FILE))
            self.assertGreater(self.call(service, "put_json", {"bucket": "b", "data": file})["size"], len(FILE))

    def test_a_redirect_is_signed_anew(self):
        moved = self.call("s3", "put_json", {"bucket": "moved", "data": {"path": "large.bin"}})
        self.assertEqual(moved["path"], "/here")

    def test_temporary_keys_from_a_profile(self):
        (self.home / ".aws").mkdir()
        (self.home / ".aws/credentials").write_text(
            "[default]\naws_access_key_id = other\naws_secret_access_key = other\n\n# For the tests\n[work]\n"
            f"aws_access_key_id = {KEY_ID}\naws_secret_access_key={SECRET}\naws_session_token = a+session/token==\n"
        )
        listed = self.call("s3", "list_objects", {"bucket": "b"}, variables={"AWS_PROFILE": "work"})
        self.assertEqual(listed["token"], "[redacted]")

    def test_a_wrong_key_is_refused(self):
        done = self.run_call("s3", "list_objects", {"bucket": "b"}, {**KEYS, "AWS_SECRET_ACCESS_KEY": "another-key"})
        self.assertEqual(done.returncode, 1)
        self.assertIn("403", done.stdout + done.stderr)


if __name__ == "__main__":
    unittest.main()
