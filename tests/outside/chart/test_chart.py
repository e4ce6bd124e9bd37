"""The Helm chart, with the values that docs/replicas.md installs it with."""

import http.client
import json
import os
import re
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

import kubernetes_validate
import yaml  # type: ignore[import-untyped]

CHECKOUT = Path(__file__).resolve().parents[3]
TOLLBRIDGE = str(Path(os.environ["TOLLBRIDGE"]).resolve())
CHART = "charts/tollbridge"
EXAMPLE = ("--values", "examples/sidecar/helm-values.yaml", "--set-file", r"files.tasks\.yaml=specs/tasks.yaml")
OTHERWISE = (
    "--set=redis.enabled=false,replicas=1,config.http.prefix=tools/,config.http.tls.cert=/tls/tls.crt",
    "--set=ingress.host=tools.example,ingress.tlsSecret=certificate,ingress.className=nginx",
    "--set=volumes[0].name=tls,volumes[0].secret.secretName=tls,volumeMounts[0].name=tls,volumeMounts[0].mountPath=/tls",
)
SECRET = {
    "TOLLBRIDGE_STATE_KEY": "a-state-key-for-the-test-only-0123",
    "REDIS_PASSWORD": "redispassword",
    "AGENT_TOKEN": "agent-token",
    "SERVICE_KEY": "sample-service-key",
}


def helm(*arguments):
    done = subprocess.run(["helm", *arguments], cwd=CHECKOUT, capture_output=True, text=True, check=False)
    if done.returncode:
        raise ValueError(done.stdout + done.stderr)
    return done.stdout


def render(*values):
    documents = yaml.safe_load_all(helm("template", "tools", CHART, *values))
    return {(it["kind"], it["metadata"]["labels"]["app.kubernetes.io/component"]): it for it in documents if it}


def container(workload):
    return workload["spec"]["template"]["spec"]["containers"][0]


def expand(text, variables):
    return re.sub(r"\$\((\w+)\)", lambda name: variables[name[1]], text)


def environment(described):
    """As the kubelet makes it."""
    variables = dict(SECRET) if "envFrom" in described else {}
    for entry in described["env"]:
        value = entry.get("value")
        variables[entry["name"]] = (
            expand(value, variables) if value else SECRET[entry["valueFrom"]["secretKeyRef"]["key"]]
        )
    return variables


def request(port, path, message=None, headers=None):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    usual = {"Authorization": "Bearer agent-token", "Content-Type": "application/json", "Accept": "application/json"}
    body = message and json.dumps({"jsonrpc": "2.0", "id": 1, **message})
    connection.request("POST" if body else "GET", path, body, {**usual, **(headers or {})})
    reply = connection.getresponse()
    text = reply.read().decode()
    connection.close()
    return reply, text


class Chart(unittest.TestCase):
    def test_it_passes_lint_and_the_schemas_of_kubernetes(self):
        for values in EXAMPLE, EXAMPLE + OTHERWISE:
            helm("lint", "--strict", CHART, *values)
            for resource in render(*values).values():
                kubernetes_validate.validate(resource, "1.35", strict=True)

    def test_a_missing_or_misspelt_value_is_named(self):
        for change, named in [
            ("image=", "`image`"),
            ("secret=", "`secret`"),
            ("config.apis=null", "`config`"),
            ("replica=3", "replica"),
        ]:
            with self.assertRaisesRegex(ValueError, named):
                render(*EXAMPLE, "--set", change)

    def test_each_service_selects_only_its_own_pods(self):
        found = render(*EXAMPLE)
        pods = {
            part: it["spec"]["template"]["metadata"]["labels"]
            for (_, part), it in found.items()
            if "template" in it.get("spec", {})
        }
        for part in "server", "redis":
            selector = found["Service", part]["spec"]["selector"]
            self.assertEqual([name for name, labels in pods.items() if selector.items() <= labels.items()], [part])

    def test_probes_follow_the_configuration_and_redis_can_be_another(self):
        found = render(*EXAMPLE, *OTHERWISE)
        self.assertEqual({kind for kind, _ in found}, {"ConfigMap", "Deployment", "Service", "Ingress"})
        server = container(found["Deployment", "server"])
        self.assertEqual(
            server["readinessProbe"]["httpGet"], {"path": "/tools/readyz", "port": "mcp", "scheme": "HTTPS"}
        )
        self.assertEqual(server["env"][-1]["valueFrom"]["secretKeyRef"]["key"], "TOLLBRIDGE_STORE")

    def test_its_replicas_start_and_share_a_session(self):
        found, folder = render(*EXAMPLE), Path(self.enterContext(tempfile.TemporaryDirectory()))
        listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(4)]
        redis_port, service_port, *ports = [listener.getsockname()[1] for listener in listeners]
        for listener in listeners:
            listener.close()

        def moved(text):
            text = text.replace(found["Service", "redis"]["metadata"]["name"], "127.0.0.1").replace(
                "6379", str(redis_port)
            )
            return re.sub(r"^/(config|data)\b", str(folder), text).replace("tasks:8000", f"127.0.0.1:{service_port}")

        for name, text in found["ConfigMap", "server"]["data"].items():
            (folder / name).write_text(moved(text))
        redis, server = container(found["StatefulSet", "redis"]), container(found["Deployment", "server"])
        words = [moved(expand(word, environment(redis))) for word in redis["args"]]
        self.start(redis_port, [*words, "--bind", "127.0.0.1"], {})
        self.start(service_port, [TOLLBRIDGE, "demo", "--service", f"127.0.0.1:{service_port}"], {})
        for port in ports:
            variables = {name: moved(value) for name, value in environment(server).items()}
            self.assertEqual(variables["TOLLBRIDGE_HTTP"], f"0.0.0.0:{server['ports'][0]['containerPort']}")
            self.start(port, [TOLLBRIDGE, *server["args"]], {**variables, "TOLLBRIDGE_HTTP": f"127.0.0.1:{port}"})
            for probe in "startupProbe", "livenessProbe", "readinessProbe":
                self.assertEqual(request(port, server[probe]["httpGet"]["path"])[0].status, 200)

        opened, _ = request(ports[0], "/mcp", {"method": "initialize", "params": {"protocolVersion": "2025-11-25"}})
        call = {"method": "tools/call", "params": {"name": "create_task", "arguments": {"title": "Ship"}}}
        _, text = request(ports[1], "/mcp", call, {"Mcp-Session-Id": opened.headers["Mcp-Session-Id"]})
        self.assertEqual(json.loads(json.loads(text)["result"]["content"][0]["text"])["title"], "Ship")

    def start(self, port, command, variables):
        log = self.enterContext(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        process = subprocess.Popen(command, env={"PATH": os.environ["PATH"], **variables}, stdout=log, stderr=log)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        deadline = time.monotonic() + 60
        while process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    return
            time.sleep(0.05)
        log.seek(0)
        self.fail(f"{command[0]} does not listen:\n{log.read()}")


if __name__ == "__main__":
    unittest.main()
