"""Two replicas, one Redis, and a service that counts what reaches it."""

import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import threading
import time
import unittest
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

BINARY = os.path.abspath(os.environ["TOLLBRIDGE"])
REVISION = "2026-07-28"
PASSWORD = "redis-password"
DESCRIPTION = {
    "openapi": "3.1.0",
    "info": {"title": "Lamp", "version": "1"},
    "paths": {"/lamp": {"get": {"operationId": "look"}, "delete": {"operationId": "smash"}}},
}


def eventually(what, condition):
    deadline = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def end(process):
    process.kill()
    process.wait()


class Service(BaseHTTPRequestHandler):
    seen: list[str]

    def do_GET(self):
        self.seen.append(self.command)
        self.send_response(204)
        self.end_headers()

    do_DELETE = do_GET

    def log_message(self, *_):
        pass


class Replica:
    def __init__(self, config, log, variables):
        self.log = log
        with log.open("w") as stderr:
            command = [BINARY, "serve", "-c", config, "--http", "127.0.0.1:0"]
            self.process = subprocess.Popen(command, stderr=stderr, env=variables)

    def logged(self, pattern):
        return re.search(pattern, self.log.read_text())

    def call(self, tool, caller="ann", **more):
        origin = eventually("a replica", lambda: self.logged(r"listening on (http://[\d.:]+)\D"))[1]
        meta = {
            "io.modelcontextprotocol/protocolVersion": REVISION,
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
        }
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "_meta": meta, **more}}
        headers = {
            "Authorization": f"Bearer {caller}-token",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": REVISION,
            "Mcp-Method": "tools/call",
            "Mcp-Name": tool,
        }
        request = urllib.request.Request(f"{origin}/mcp", json.dumps(message).encode(), headers)
        try:
            reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return json.load(reply)

    def passes(self, caller="ann"):
        return not self.call("look", caller)["result"].get("isError")

    def approval(self):
        asked = self.call("smash")["result"]
        answers = {
            key: {"action": "accept", "content": dict.fromkeys(ask["params"]["requestedSchema"]["properties"], True)}
            for key, ask in asked["inputRequests"].items()
        }
        return {"inputResponses": answers, "requestState": asked["requestState"]}


class Replicas(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "api.json").write_text(json.dumps(DESCRIPTION))
        self.service = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Service))
        self.seen = Service.seen = []
        threading.Thread(target=self.service.serve_forever, args=[0.05], daemon=True).start()
        self.addCleanup(self.service.shutdown)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = str(free.getsockname()[1])
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}"

    def redis(self, *options):
        log = Path(tempfile.mkdtemp(dir=self.folder)) / "log"
        usual = [
            "--bind",
            "127.0.0.1",
            "--port",
            self.port,
            "--save",
            "",
            "--requirepass",
            PASSWORD,
            "--logfile",
            str(log),
        ]
        process = subprocess.Popen(["redis-server", *usual, *options], cwd=self.folder)
        self.addCleanup(end, process)
        eventually("Redis", lambda: log.exists() and "Ready to accept" in log.read_text())
        return process

    def ask_redis(self, *command):
        variables = {**os.environ, "REDISCLI_AUTH": PASSWORD}
        return subprocess.check_output(["redis-cli", "-p", self.port, *command], text=True, env=variables).split()

    def replica(self, rate, **variables):
        base_url = f"http://127.0.0.1:{self.service.server_port}"
        settings = {
            "apis": {"lamp": {"spec": "../api.json", "base_url": base_url, "rate_limit": rate}},
            "callers": {"ann": {"token": "ann-token"}, "bob": {"token": "bob-token", "rate_limit": "2/h"}},
            "limits": {"redis": self.url},
            "confirm": ["smash"],
            "state_key": "shared-by-replicas",
        }
        home = Path(tempfile.mkdtemp(dir=self.folder))
        (home / "config.json").write_text(json.dumps(settings))
        replica = Replica(home / "config.json", home / "log", variables)
        self.addCleanup(end, replica.process)
        return replica

    def test_a_burst_on_two_replicas_gets_exactly_the_limit(self):
        self.redis()
        replicas = [self.replica("7/h"), self.replica("7/h")]
        with ThreadPoolExecutor(8) as pool:
            self.assertEqual(sum(pool.map(Replica.passes, replicas * 20)), 7)
        self.assertEqual(len(self.seen), 7)
        refusal = self.replica("7/h").call("look")["result"]["content"][0]["text"]
        self.assertIn(int(re.findall(r"Retry in (\d+) s", refusal)[0]), range(400, 516))

    def test_a_daily_quota_is_shared_and_later_requests_do_not_put_off_its_end(self):
        self.redis()
        one, other = self.replica("3/d"), self.replica("3/d")
        self.assertTrue(one.passes())
        self.ask_redis("EXPIRE", *self.ask_redis("KEYS", "*"), "1000")
        self.assertEqual([other.passes(), one.passes()], [True, True])
        refusal = other.call("look")["result"]["content"][0]["text"]
        self.assertIn(int(re.findall(r"Retry in (\d+) s", refusal)[0]), range(900, 1001))

    def test_a_caller_over_its_limit_spends_nobody_elses(self):
        self.redis()
        replicas = [self.replica("5/h"), self.replica("5/h")]
        self.assertEqual(sum(replica.passes("bob") for replica in replicas * 5), 2)
        self.assertEqual(sum(replica.passes("ann") for replica in replicas * 5), 3)

    def test_what_was_spent_carries_over_to_another_rate_and_comes_back(self):
        self.redis()
        for rate, passed in [("3/h", 3), ("5/h", 2)]:
            replica = self.replica(rate)
            self.assertEqual(sum(replica.passes() for _ in range(6)), passed)
        eventually("quota to come back", self.replica("2/s").passes)

    def test_an_approval_is_spent_on_all_replicas_and_every_key_expires(self):
        self.redis()
        replicas = [self.replica("9/h"), self.replica("9/h")]
        approval = replicas[0].approval()
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda replica: replica.call("smash", **approval), replicas * 4))
        self.assertEqual(self.seen, ["DELETE"])
        self.assertEqual([int(self.ask_redis("TTL", key)[0]) > 0 for key in self.ask_redis("KEYS", "*")], [True] * 2)

    def test_when_redis_dies_or_hangs_a_replica_goes_on_from_what_it_has_spent(self):
        for fault in signal.SIGKILL, signal.SIGSTOP:
            redis, replica = self.redis(), self.replica("5/h")
            self.assertTrue(replica.passes() and replica.passes())
            redis.send_signal(fault)
            self.assertEqual(sum(replica.passes() for _ in range(8)), 3)
            self.assertTrue(replica.logged("rate limits are local"))
            end(redis)

    def test_limits_are_shared_again_when_redis_is_back(self):
        replica = self.replica("1000/s")
        self.assertTrue(replica.passes())
        self.redis()
        eventually("the replica to notice", lambda: replica.passes() and replica.logged("answers again"))
        self.assertEqual([one.passes("bob") for one in [replica, self.replica("1000/s"), replica]], [True, True, False])

    def test_a_dropped_connection_and_a_forgotten_script_go_unnoticed(self):
        self.redis()
        one, other = self.replica("3/h"), self.replica("3/h")
        self.assertTrue(one.passes() and other.passes())
        self.ask_redis("SCRIPT", "FLUSH")
        self.assertTrue(one.passes())
        self.ask_redis("CLIENT", "KILL", "TYPE", "normal")
        self.assertFalse(other.passes() or other.logged("rate limits are local"))

    def test_a_wrong_password_is_reported_and_not_shown(self):
        self.redis("--requirepass", "another")
        replica = self.replica("1/h")
        self.assertEqual([replica.passes(), replica.passes()], [True, False])
        self.assertTrue(replica.logged("(?i)password") and not replica.logged(PASSWORD))

    def test_redis_is_reached_over_tls_only_where_its_certificate_is_trusted(self):
        cert, key = self.folder / "cert.pem", self.folder / "key.pem"
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=redis"
        extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        subprocess.run(
            [*f"{request} {extensions}".split(), "-out", cert, "-keyout", key], check=True, capture_output=True
        )
        files = ["--tls-cert-file", cert, "--tls-key-file", key, "--tls-auth-clients", "no"]
        self.redis("--port", "0", "--tls-port", self.port, *files)
        self.url = self.url.replace("redis:", "rediss:")
        trusting = [self.replica("1/h", SSL_CERT_FILE=str(cert)) for _ in range(2)]
        self.assertEqual([replica.passes() for replica in trusting], [True, False])
        wary = self.replica("1/h")
        self.assertTrue(wary.passes() and wary.logged("certificate"))


if __name__ == "__main__":
    unittest.main()
