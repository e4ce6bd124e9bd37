"""Many clients against a service that misbehaves, with reloads, cancellations and bursts of heavy work going on.

It fails unless each request is answered exactly once and with its own reply, no write is doubled or unrecorded, the
audit trail verifies, memory stays within `limits.memory`, and between the bursts memory and open files stay flat.
"""

import asyncio
import contextlib
import itertools
import json
import os
import random
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

import pressure
from clients import KINDS, WITH_SESSIONS, Stateless
from service import DESCRIPTION, MOODS, Service

BINARY = os.path.abspath(os.environ["TOLLBRIDGE"])
PATIENCE = 60
CALLERS = 8
MEBIBYTES = 256
AUDIT_KEY = "the-audit-key"


def kibibytes(process, field):
    """0 for a process that has ended."""
    with contextlib.suppress(OSError, IndexError):
        return int(re.findall(rf"{field}:\s*(\d+)", (process / "status").read_text())[0])
    return 0


def children(process):
    for thread in os.listdir(process / "task"):
        with contextlib.suppress(OSError):
            yield from (process / "task" / thread / "children").read_text().split()


class Soak:
    def __init__(self, folder, seconds, clients):
        self.folder, self.seconds, self.clients = folder, seconds, clients
        self.service = Service()
        self.numbers = itertools.count(1)
        self.calls, self.cancelled, self.succeeded, self.limited = set(), set(), set(), set()
        self.answers, self.waiting = Counter[int](), {}
        self.samples, self.reloads, self.problems = [], 0, []
        self.pressure, self.peak = pressure.Pressure(self.expect), 0

    def expect(self, holds, problem):
        if not holds:
            self.problems.append(problem)

    def configure(self):
        """Each configuration has a caller of its own, by which it can be seen to be in force."""
        callers = {f"c{number}": {"token": f"token-{number}"} for number in range(CALLERS)}
        callers["c0"]["rate_limit"] = "50/s"
        api = {
            "spec": "api.json",
            "base_url": self.service_url,
            "timeout": "1s",
            "rate_limit": f"{100_000 + self.reloads}/s",
        }
        settings = {
            "apis": {"moods": api},
            "callers": {**callers, **pressure.CALLERS, "probe": {"token": f"probe-{self.reloads}"}},
            "audit": {"file": "audit.jsonl", "key": AUDIT_KEY, "rotate_at": "1MiB"},
            # Kept results are meant to take memory. This much is full within the first seconds.
            "limits": {"kept_size": "1MiB", "memory": f"{MEBIBYTES}MiB"},
            "scripts": True,
        }
        (self.folder / "draft").write_text(json.dumps(settings))
        (self.folder / "draft").replace(self.folder / "config.json")

    async def run(self):
        listener = await asyncio.start_server(self.service.serve, "127.0.0.1", 0, backlog=1024)
        self.service_url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        (self.folder / "api.json").write_text(json.dumps(DESCRIPTION))
        self.configure()
        log = self.folder / "log"
        with log.open("w") as stderr:
            command = [BINARY, "serve", "-c", "config.json", "--http", "127.0.0.1:0"]
            self.process = subprocess.Popen(command, cwd=self.folder, stderr=stderr, env={})
        try:
            while not (listening := re.search(r"listening on http://[\d.]+:(\d+)\D", log.read_text())):
                assert self.process.poll() is None, "the server did not start"
                await asyncio.sleep(0.05)
            self.port, self.end = int(listening[1]), time.monotonic() + self.seconds
            bursts = self.pressure.run(self.port, self.running)
            await asyncio.gather(self.reload(), self.sample(), bursts, *map(self.converse, range(self.clients)))
            self.process.send_signal(signal.SIGTERM)
            self.expect(await asyncio.to_thread(self.process.wait, PATIENCE) == 0, "the server did not stop cleanly")
        except BaseException:
            print(log.read_text()[-3000:], file=sys.stderr)
            raise
        finally:
            self.process.kill()
        self.expect("panicked" not in log.read_text(), "the server panicked")

    def running(self):
        """A slow machine goes on until each quarter has a pause to measure in."""
        return time.monotonic() < self.end or self.pressure.bursts < 4

    async def reload(self):
        while self.running():
            self.reloads += 1
            self.configure()
            async with asyncio.timeout(PATIENCE):
                while not await self.admits(f"probe-{self.reloads}"):
                    await asyncio.sleep(0.2)
            await asyncio.sleep(0.5)

    async def admits(self, token):
        probe = Stateless(self.port, token, lambda _: None)
        try:
            await probe.request("GET", "/sse")
        except AssertionError:
            return False
        finally:
            await probe.close()
        return True

    async def sample(self):
        process = Path(f"/proc/{self.process.pid}")
        while self.running():
            megabytes = kibibytes(process, "RssAnon") / 1000
            if self.pressure.is_resting:
                self.samples.append((megabytes, len(os.listdir(process / "fd"))))
            engines = sum(kibibytes(Path("/proc", child), "RssAnon") for child in children(process))
            self.peak = max(self.peak, kibibytes(process, "VmHWM"), kibibytes(process, "VmRSS") + engines)
            await asyncio.sleep(0.05)

    async def converse(self, place):
        """One client after another, each for a few dozen calls, so that sessions come and go."""
        chance = random.Random(place)
        while self.running():
            client = KINDS[place % len(KINDS)](self.port, f"token-{chance.randrange(CALLERS)}", self.deliver)
            await client.open()
            if not isinstance(client, Stateless):
                hello = {
                    "protocolVersion": WITH_SESSIONS,
                    "capabilities": {},
                    "clientInfo": {"name": "soak", "version": "1"},
                }
                await self.ask(client, next(self.numbers), "initialize", hello)
                await client.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
            for _ in range(chance.randrange(10, 60)):
                if self.running():
                    await self.call(client, chance)
            await client.close()

    async def call(self, client, chance):
        number = next(self.numbers)
        self.calls.add(number)
        params = {"name": chance.choice(["read", "read", "write"]), "arguments": {"mark": f"m{number}"}}
        asking = asyncio.create_task(self.ask(client, number, "tools/call", params))
        if chance.random() < 0.2 and not (await asyncio.wait([asking], timeout=chance.random() / 30))[0]:
            self.cancelled.add(number)
            await client.cancel(number)
            asking.cancel()
            await asyncio.wait([asking])
            return
        result = (await asking)["result"]
        self.expect("limits.memory" not in str(result), f"call {number} was refused for the memory that others took")
        marks = set(re.findall(r"\bm\d+\b", result["content"][0].get("text", "")))
        self.expect(marks <= {f"m{number}"}, f"call {number} got the reply of {marks}")
        if not result.get("isError"):
            self.succeeded.add(number)
        elif "rate limit" in result["content"][0]["text"]:
            self.limited.add(number)

    async def ask(self, client, number, method, params):
        answer = self.waiting[number] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(PATIENCE):
                await client.send({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
                return await answer
        except TimeoutError:
            raise AssertionError(f"request {number} on {type(client).__name__} was never answered") from None
        finally:
            del self.waiting[number]

    def deliver(self, message):
        if "method" not in message:
            self.answers[message["id"]] += 1
            if (answer := self.waiting.get(message["id"])) and not answer.done():
                answer.set_result(message)

    def judge_calls(self):
        self.expect(max(self.answers.values()) == 1, f"answered twice: {self.answers.most_common(3)}")
        self.expect(max(self.service.writes.values()) == 1, f"written twice: {self.service.writes.most_common(3)}")
        self.expect(len(self.succeeded) > len(self.calls) / 2, "most calls failed")
        self.expect(
            self.cancelled and self.reloads > 1 and len(self.service.moods) == len(MOODS), "too little was tried"
        )
        print(f"{len(self.calls)} calls, {len(self.succeeded)} succeeded, {len(self.cancelled)} cancelled")
        print(f"{len(self.service.writes)} writes arrived; {self.reloads} reloads")

    def judge_audit(self):
        def audit(*arguments):
            command, variables = [BINARY, "audit", *arguments], {"TOLLBRIDGE_AUDIT_KEY": AUDIT_KEY}
            return subprocess.Popen(command, cwd=self.folder, env=variables, stdout=subprocess.PIPE, text=True)

        verifying = audit("verify", "audit.jsonl")
        print(verifying.communicate()[0], end="")
        self.expect(verifying.returncode == 0, "the audit trail does not verify")
        started, ended, ok, counted = set(), Counter[int](), set(), 0
        with audit("show", "audit.jsonl", "--json") as showing:
            for record in map(json.loads, showing.stdout):
                if record["caller"] in pressure.CALLERS:
                    continue
                if "count" in record:
                    counted += record["count"]
                    continue
                number = int(record["arguments"]["mark"][1:])
                if record["outcome"] == "started":
                    started.add(number)
                else:
                    ended[number] += 1
                    ok.update([number] * (record["outcome"] == "ok"))
        # The calls that went past their caller's rate may have been counted, with no record of their own.
        uncounted = len(self.limited - ended.keys()) - counted
        self.expect(
            -len(self.cancelled - ended.keys()) <= uncounted <= 0, f"the count of refusals is off by {uncounted}"
        )
        for missing, problem in [
            ({int(mark[1:]) for mark in self.service.writes} - started, "writes arrived without a record"),
            (
                (self.calls - self.cancelled - self.limited | started) - ended.keys(),
                "calls have no record of their end",
            ),
            ({number for number, count in ended.items() if count > 1}, "calls have two records of their end"),
            ((ok ^ self.succeeded) - self.cancelled, "calls have another outcome than their client saw"),
        ]:
            self.expect(not missing, f"{len(missing)} {problem}, such as {sorted(missing)[:3]}")

    def judge_growth(self):
        """The first quarter warms up. The last may exceed the second only by what load makes vary."""
        print(f"with its scripts, the server took {self.peak / 1024:.0f} MiB at most")
        self.expect(self.peak <= MEBIBYTES * 1024, "that is more than limits.memory")
        quarter = len(self.samples) // 4
        # Memory takes minutes to settle, which a short run has to allow for.
        megabytes = 2 if self.seconds >= 600 else 12
        for column, (what, slack) in enumerate([("memory in MB", megabytes), ("open files", 24)]):
            values = [sample[column] for sample in self.samples]
            early, late = median(values[quarter : 2 * quarter]), median(values[-quarter:])
            tenths = [values[len(values) * part // 10 : len(values) * (part + 1) // 10] for part in range(10)]
            print(f"{what}, between the bursts, by tenths of the run:", *(round(median(tenth)) for tenth in tenths))
            print(f"{what}: {early:.0f} in the second quarter, {late:.0f} in the last, {max(values):.0f} at most")
            self.expect(late <= early * 1.05 + slack, f"{what} grew")


def main():
    seconds, clients = map(int, sys.argv[1:])
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as folder:
        soak = Soak(Path(folder), seconds, clients)
        asyncio.run(soak.run())
        print(f"{clients} clients for {seconds} s")
        soak.judge_calls()
        soak.pressure.judge()
        soak.judge_audit()
        soak.judge_growth()
    sys.exit("\n".join(soak.problems[:20]) or 0)


if __name__ == "__main__":
    main()
