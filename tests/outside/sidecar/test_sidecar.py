"""What docker-compose.yml promises, with one sidecar and with two behind nginx."""

import http.client
import json
import subprocess
import unittest

from stack import TOLLBRIDGE, Stack, compose

TOKEN = {"TOLLBRIDGE_TOKEN": "a-token-for-the-test"}
SHARED = {
    **TOKEN,
    "TOLLBRIDGE_STORE": "redis://redis:6379",
    "TOLLBRIDGE_STATE_KEY": "a-state-key-for-the-test-only-0123",
}
REPLICAS = ("--profile", "replicas")
REVISION = "2026-07-28"


def post(port, message, headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    usual = {
        "Authorization": f"Bearer {TOKEN['TOLLBRIDGE_TOKEN']}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }
    connection.request("POST", "/mcp", json.dumps({"jsonrpc": "2.0", "id": 1, **message}), {**usual, **headers})
    reply = connection.getresponse()
    body = reply.read().decode()
    connection.close()
    return reply, body


def call(port, tool, arguments, headers=None):
    meta = {"io.modelcontextprotocol/protocolVersion": REVISION, "io.modelcontextprotocol/clientCapabilities": {}}
    message = {"method": "tools/call", "params": {"name": tool, "arguments": arguments, "_meta": meta}}
    routing = {"MCP-Protocol-Version": REVISION, "Mcp-Method": "tools/call", "Mcp-Name": tool}
    reply, body = post(port, message, {**routing, **(headers or {})})
    return json.loads(body)["result"] if reply.status == 200 else reply.status


def answer(result):
    assert not result.get("isError"), result
    return json.loads(result["content"][0]["text"])


def outcomes(stack):
    audit = stack.volume / "audit.jsonl"
    subprocess.run([TOLLBRIDGE, "audit", "verify", audit], check=True, stdout=subprocess.DEVNULL)
    return [json.loads(line)["outcome"] for line in audit.read_text().splitlines()]


class Sidecar(unittest.TestCase):
    def test_it_does_not_come_up_without_a_token(self):
        with self.assertRaisesRegex(ValueError, "TOLLBRIDGE_TOKEN"):
            compose({})

    def test_only_the_gate_is_published_and_only_on_loopback(self):
        services = compose(SHARED, *REPLICAS)
        published = {name: port["host_ip"] for name, service in services.items() for port in service.get("ports", [])}
        self.assertEqual(published, {"tollbridge": "127.0.0.1", "balancer": "127.0.0.1"})
        self.assertEqual(set(compose(TOKEN)), {"service", "tollbridge"})

    def test_a_call_needs_the_token_and_is_audited(self):
        with Stack(TOKEN) as stack:
            stack.up()
            port = stack.ports["tollbridge"]
            self.assertEqual(call(port, "list_tasks", {}, {"Authorization": "Bearer wrong"}), 401)
            self.assertEqual(answer(call(port, "create_task", {"title": "Ship"}))["title"], "Ship")
            self.assertEqual(stack.stop("tollbridge"), 0)
            self.assertFalse(stack.is_healthy("tollbridge"))
            self.assertEqual(outcomes(stack)[-2:], ["started", "ok"])
            self.assertTrue([json.loads(line) for line in stack.log("tollbridge").splitlines()])

    def test_a_replica_does_not_start_with_limits_of_its_own(self):
        with (
            Stack(TOKEN, *REPLICAS) as stack,
            self.assertRaisesRegex(ChildProcessError, "TOLLBRIDGE_STATE_KEY"),
        ):
            stack.up("replica")

    def test_replicas_share_one_limit_and_one_audit(self):
        with Stack({**SHARED, "TOLLBRIDGE_RATE_LIMIT": "5/h"}, *REPLICAS) as stack:
            stack.up()
            results = [call(stack.ports[name], "get_task", {"id": 1}) for name in ["tollbridge", "replica"] * 4]
            self.assertEqual([bool(result.get("isError")) for result in results], [False] * 5 + [True] * 3)
            self.assertEqual([stack.stop("tollbridge"), stack.stop("replica")], [0, 0])
            self.assertEqual(sorted(outcomes(stack)), ["limited"] * 3 + ["ok"] * 5)

    def test_a_session_is_known_to_both_replicas(self):
        with Stack(SHARED, *REPLICAS) as stack:
            stack.up()
            hello = {
                "protocolVersion": "2025-11-25",
                "capabilities": {},
                "clientInfo": {"name": "test", "version": "1"},
            }
            reply, _ = post(stack.ports["balancer"], {"method": "initialize", "params": hello}, {})
            session = {"Mcp-Session-Id": reply.headers["Mcp-Session-Id"]}
            for _ in range(6):
                self.assertIn("create_task", post(stack.ports["balancer"], {"method": "tools/list"}, session)[1])

    def test_calls_go_on_when_either_replica_stops(self):
        for stopped in ("tollbridge", "replica"):
            with self.subTest(stopped), Stack(SHARED, *REPLICAS) as stack:
                stack.up()
                task = answer(call(stack.ports["balancer"], "create_task", {"title": "Ship"}))
                stack.stop(stopped)
                self.assertEqual(answer(call(stack.ports["balancer"], "get_task", {"id": task["id"]})), task)


if __name__ == "__main__":
    unittest.main()
