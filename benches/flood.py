"""What one caller's flood costs another. It is a figure of its own: `benches/run flood`."""

from __future__ import annotations

import http.client
import json
import multiprocessing
import multiprocessing.synchronize
import statistics
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

import rig
from rig import STATELESS, Json

CONNECTIONS, ROUNDS, SECONDS = 16, 3, 2
MOST = 10
NESTED = [[[[0]]]] * 240_000
FLOODS: dict[str, tuple[str, Json]] = {
    "2 MB of arrays, to a tool that it may call": ("get_item", {"id": NESTED}),
    "2 MB of arrays, to a tool that it may not": ("put_item", {"id": NESTED}),
    "15 MB of text": ("get_item", {"id": "a" * 15_000_000}),
    "80 kB of wrong arguments": ("get_item", {f"k{number}": "y" * 2000 for number in range(40)}),
    "small calls past its rate": ("get_item", {"id": "7"}),
}


def poster(caller: str, tool: str, arguments: Json) -> Callable[[http.client.HTTPConnection], bytes]:
    body = json.dumps(rig.message("tools/call", {"name": tool, "arguments": arguments}, STATELESS)).encode()
    routing = {"MCP-Protocol-Version": STATELESS, "Mcp-Method": "tools/call", "Mcp-Name": tool}
    headers = {**rig.HEADERS, **routing, "Authorization": f"Bearer token-of-{caller}"}

    def post(connection: http.client.HTTPConnection) -> bytes:
        connection.request("POST", "/mcp", body, headers)
        return connection.getresponse().read()

    return post


def make_noise(port: int, name: str, answered: multiprocessing.synchronize.Event) -> None:
    """Runs in a process of its own, until that is killed."""
    post = poster("noisy", *FLOODS[name])

    def repeat() -> None:
        while True:
            with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection, suppress(OSError):
                while post(connection):
                    answered.set()

    for _ in range(CONNECTIONS):
        threading.Thread(target=repeat).start()


def probe(connection: http.client.HTTPConnection) -> bytes:
    connection.request("GET", "/healthz")
    response = connection.getresponse()
    assert response.status == 200
    return response.read()


def milliseconds(port: int) -> dict[str, list[float]]:
    """Each is asked a hundred times a second at most, as a quiet client would."""
    call = poster("quiet", "get_item", {"id": "7"})
    times: dict[str, list[float]] = {"a call": [], "/healthz": []}
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        end = time.monotonic() + SECONDS
        while time.monotonic() < end:
            for name, ask in zip(times, (call, probe), strict=True):
                time.sleep(0.005)
                began = time.perf_counter()
                answer = ask(connection)
                times[name].append((time.perf_counter() - began) * 1000)
                assert ask is probe or rig.PROOF.encode() in answer, answer[:300]
    return times


def flood() -> None:
    """A quiet caller's latency, while a read-only one that is limited to 1/s floods the server"""
    with rig.nginx(f"return 200 '{rig.reply(20)}';") as service:
        noisy = {"token": "token-of-noisy", "read_only": True, "rate_limit": "1/s"}
        settings = {
            "apis": {"items": {"spec": str(rig.description(10)), "base_url": service.url}},
            "callers": {"noisy": noisy, "quiet": {"token": "token-of-quiet"}},
            "audit": str(rig.FOLDER / "flood.jsonl"),
        }
        port, config = rig.free_port(), rig.saved("flood.json", json.dumps(settings))
        with rig.started([rig.BINARY, "serve", "-c", config, "--http", f"127.0.0.1:{port}"], port) as server:
            worst = max(compare(port, name) for name in FLOODS)
            written = (rig.FOLDER / "flood.jsonl").read_text().splitlines()
            size = sum(len(line) for line in written if '"caller":"noisy"' in line)
            print(f"  {server.megabytes():.0f} MB at most; the flood's records take {size / 1e6:.1f} MB")
    assert worst <= MOST, f"a median was {worst:.1f} times the usual"


def compare(port: int, name: str) -> float:
    """Prints the times with and without one flood, and gives the higher ratio of their medians."""
    usual, flooded = [], []
    for _ in range(ROUNDS):
        usual.append(milliseconds(port))
        answered = multiprocessing.Event()
        noise = multiprocessing.Process(target=make_noise, args=(port, name, answered))
        noise.start()
        try:
            assert answered.wait(60), "the flood was never answered"
            flooded.append(milliseconds(port))
        finally:
            noise.kill()
            noise.join()
        # What the flood has left waiting must not count as usual.
        time.sleep(1)
    print(f"  {name}")
    ratios = []
    for what in usual[0]:
        before, during = (sorted(one for times in rounds for one in times[what]) for rounds in (usual, flooded))
        medians = statistics.median(before), statistics.median(during)
        ratios.append(medians[1] / medians[0])
        tails = " to ".join(f"{times[len(times) * 99 // 100]:.1f}" for times in (before, during))
        print(f"    {what}: {medians[0]:.2f} to {medians[1]:.2f} ms ({ratios[-1]:.1f}x); 99th percentile {tails} ms")
    return max(ratios)
