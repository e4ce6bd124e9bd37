"""One function for each figure in docs/performance.md. What is compared takes turns within one run."""

from __future__ import annotations

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path

import guarded
import rig
from flood import flood
from jobs import jobs
from rig import SESSIONS, STATELESS, Cost, Json, Process, calling, description, on_stdio, serving

ROUNDS = 5
GITHUB = Path(os.environ["GITHUB_DESCRIPTION"])
NOWHERE = ("--base-url", "http://127.0.0.1:9")


def small_service(tls: bool = False) -> AbstractContextManager[Process]:
    return rig.nginx(f"return 200 '{rig.reply(20)}';", tls=tls)


def in_turns(loads: dict[str, Callable[[], Cost]]) -> dict[str, Cost]:
    """Prints the median cost of each load, and its ratio to the first."""
    rounds = [{name: run() for name, run in loads.items()} for _ in range(ROUNDS)]
    costs = {}
    for name in loads:
        own = [one[name] for one in rounds]
        microseconds, rate = statistics.median(c.microseconds for c in own), statistics.median(c.rate for c in own)
        costs[name] = Cost(sum(cost.calls for cost in own), microseconds, rate)
    first = next(iter(costs.values()))
    for name, cost in costs.items():
        cpu = f"{cost.microseconds:.1f} us of CPU ({cost.microseconds / first.microseconds:.2f}x)"
        print(f"  {name}: {cpu}, {cost.rate:.0f} calls/s ({cost.rate / first.rate:.2f}x)", flush=True)
    return costs


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def beside_nginx(service: Process, running: ExitStack, *flags: object) -> dict[str, Callable[[], Cost]]:
    pool = f"upstream pool {{ server 127.0.0.1:{service.port}; keepalive 32; keepalive_requests 100000000; }}"
    passing = f'proxy_pass {service.scheme}://pool; proxy_http_version 1.1; proxy_set_header Connection "";'
    proxy = running.enter_context(rig.nginx(f"{passing} proxy_ssl_protocols TLSv1.3;", pool))
    loads: dict[str, Callable[[], Cost]] = {"nginx": lambda: rig.load(proxy, "/items/7", [{}], None)}
    for revision in os.environ.get("REVISIONS", f"{SESSIONS} {STATELESS}").split():
        loads[revision] = calling(running.enter_context(serving(service, description(10), *flags)), revision)
    return loads


def call() -> None:
    """A call to a service on HTTPS, beside nginx passing the same reply on"""
    with small_service(tls=True) as service, ExitStack() as running:
        loads = beside_nginx(service, running, "--ca-cert", rig.certificate()[0])
        server, identity = running.enter_context(guarded.serving(service))
        in_turns({**loads, "with everything on": calling(server, identity=identity)})


def plain() -> None:
    """The same on plain HTTP"""
    with small_service() as service, ExitStack() as running:
        in_turns(beside_nginx(service, running))


def list_all(spec: Path) -> tuple[float, float]:
    """Seconds from the spawn to the last page parsed, and the peak of memory."""
    began = time.perf_counter()
    with on_stdio(spec, *NOWHERE, "--mode", "direct") as (process, ask):
        page: Json = json.loads(ask("tools/list", {}))["result"]
        while "nextCursor" in page:
            page = json.loads(ask("tools/list", {"cursor": page["nextCursor"]}))["result"]
        return time.perf_counter() - began, process.megabytes()


def start() -> None:
    """From a start to GitHub's tools listed, beside Python's json.loads of the description"""
    rounds = [(seconds(lambda: json.loads(GITHUB.read_bytes())), *list_all(GITHUB)) for _ in range(2 * ROUNDS + 1)]
    parse, listed, peak = map(statistics.median, zip(*rounds, strict=True))
    print(f"  {listed * 1e3:.0f} ms beside {parse * 1e3:.0f} ms ({listed / parse:.2f}x), {peak:.0f} MB at the peak")


def idle() -> None:
    """The binary, and its memory after one call on a small description"""
    # Linux maps more of a file that was just written than of one that it reads from the disk.
    with open(rig.BINARY, "rb") as binary:
        os.fsync(binary)
        os.posix_fadvise(binary.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    with small_service() as service, on_stdio(description(10), "--base-url", service.url) as (process, ask):
        ask("tools/call", {"name": "get_item", "arguments": {"id": "7"}})
        with serving(service, description(10)) as server:
            rig.open_session(server)
            for name, one in {"stdio": process, "HTTP": server}.items():
                print(f"  {name}: {one.megabytes('VmRSS'):.1f} MB, of which {one.megabytes('RssAnon'):.1f} anonymous")
    print(f"  binary: {os.path.getsize(rig.BINARY) / 1e6:.1f} MB")


def steady() -> None:
    """A call with many tools, with many sessions, and after many calls"""
    with small_service() as service, ExitStack() as running:
        few, many, crowded, worn = (
            running.enter_context(serving(service, description(tools), "--mode", "direct"))
            for tools in (10, 10_000, 10, 10)
        )
        wear, calls = calling(worn), 0
        while calls < 1_000_000:
            calls += wear().calls
        loads = {
            "10 tools": calling(few),
            "10,000 tools": calling(many),
            "1,000 sessions": calling(crowded, sessions=1000),
        }
        in_turns({**loads, "after a million calls": wear})
        print(
            f"  {few.megabytes('VmRSS'):.0f} MB with 10 tools, {worn.megabytes('VmRSS'):.0f} MB after a million calls"
        )


def large_reply(rows: int) -> tuple[float, float]:
    file = rig.saved(f"reply-{rows}.json", rig.reply(rows))
    with (
        rig.nginx(f"root {file.parent}; try_files /{file.name} =404;") as service,
        on_stdio(description(10), "--base-url", service.url) as (process, ask),
    ):
        began = time.perf_counter()
        assert rig.PROOF.encode() in ask("tools/call", {"name": "get_item", "arguments": {"id": "7"}})
        return time.perf_counter() - began, process.megabytes()


def growth() -> None:
    """Ten times the input"""
    cases = {
        "a description of 2,000 and of 20,000 operations": [partial(list_all, description(n)) for n in (2000, 20_000)],
        "a reply of 2.7 and of 28 MB": [partial(large_reply, rows) for rows in (45_000, 450_000)],
    }
    for name, (small, large) in cases.items():
        rounds = [(*small(), *large()) for _ in range(ROUNDS)]
        small_time, small_peak, large_time, large_peak = map(statistics.median, zip(*rounds, strict=True))
        print(f"  {name}: {large_time / small_time:.1f}x the time, {large_peak / small_peak:.1f}x the memory")


def audit() -> None:
    """Reads and writes with an audit file"""
    with (
        small_service() as service,
        serving(service, description(10)) as unaudited,
        serving(service, description(10), "--audit", rig.FOLDER / "audit.jsonl") as audited,
    ):
        loads = {
            "reads without": calling(unaudited),
            "reads": calling(audited),
            "writes": calling(audited, tool="put_item"),
        }
        writes = in_turns(loads)["writes"].rate
    with open(rig.FOLDER / "synced", "ab", buffering=0) as file:

        def append() -> None:
            file.write(b"x" * 400)
            os.fdatasync(file)

        syncs = 1 / statistics.median(seconds(append) for _ in range(500))
    print(f"  this disk syncs {syncs:.0f} times a second, so a sync serves at least {writes / syncs:.1f} writes")


def repeated_list() -> None:
    """GitHub's tools/list again, beside a pipe carrying the same bytes"""
    with on_stdio(GITHUB, *NOWHERE, "--mode", "direct") as (_, ask):
        line = ask("tools/list", {})
        again = statistics.median(seconds(lambda: ask("tools/list", {})) for _ in range(50))
    with rig.started(["cat", *[rig.saved("list.json", line.decode())] * 50]) as cat:
        assert cat.popen.stdout
        read = cat.popen.stdout.readline
        pipe = statistics.median(seconds(read) for _ in range(50))
    print(f"  {len(line) / 1e6:.2f} MB in {again * 1e3:.1f} ms beside {pipe * 1e3:.1f} ms ({again / pipe:.2f}x)")


def search() -> None:
    """A search of 10,000 tools, through stdio"""
    query = {"name": "search_tools", "arguments": {"query": "show me the refunds that a customer got in region42"}}
    with on_stdio(description(10_000), *NOWHERE) as (_, ask):
        first = seconds(lambda: ask("tools/call", query))
        assert b"refunds" in ask("tools/call", query)
        later = statistics.median(seconds(lambda: ask("tools/call", query)) for _ in range(200))
    print(f"  {later * 1e3:.2f} ms; the first, which builds the index, {first * 1e3:.0f} ms")


def scripts() -> None:
    """An empty script, and a thousand calls from a script beside the same from a client on stdio"""
    with small_service() as service, on_stdio(description(2), "--base-url", service.url, "--scripts") as (_, ask):

        def call(tool: str, proof: str, **arguments: str) -> None:
            line = ask("tools/call", {"name": tool, "arguments": arguments})
            assert proof.encode() in line and b'"isError":true' not in line, line[:300]

        def from_a_client() -> None:
            for _ in range(1000):
                answer = json.loads(ask("tools/call", {"name": "get_item", "arguments": {"id": "7"}}))
                # A script gets each reply parsed, so the client parses it too.
                assert json.loads(answer["result"]["content"][0]["text"])["proof"] == rig.PROOF

        loop = 'let last; for (let n = 0; n < 1000; n++) last = await tools.get_item({id: "7"}); return last.proof'
        empty = [seconds(lambda: call("run_read_script", "returned nothing", code="")) for _ in range(200)]
        rounds = [
            (
                seconds(lambda: call("run_read_script", rig.PROOF, code=loop)),
                seconds(from_a_client),
            )
            for _ in range(ROUNDS)
        ]
    scripted, direct = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"  empty: {statistics.median(empty) * 1e3:.1f} ms")
    print(f"  1000 calls: {scripted * 1e3:.0f} ms beside {direct * 1e3:.0f} ms ({scripted / direct:.2f}x)")


FIGURES: dict[str, Callable[[], None]] = {
    "call": call,
    "plain": plain,
    "start": start,
    "idle": idle,
    "steady": steady,
    "growth": growth,
    "audit": audit,
    "list": repeated_list,
    "search": search,
    "scripts": scripts,
    "jobs": jobs,
    "flood": flood,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - FIGURES.keys():
        sys.exit(f"unknown: {', '.join(unknown)}; there are {', '.join(FIGURES)}")
    for chosen in sys.argv[1:] or FIGURES:
        print(FIGURES[chosen].__doc__, flush=True)
        FIGURES[chosen]()
