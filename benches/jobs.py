"""Three jobs on the demo's service, each done by calls and by one script. Both ways must give the same answer."""

from __future__ import annotations

import json
import re
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import rig
from rig import Json

TASKS = 540
KEY = "sample-service-key"


@dataclass
class Model:
    """Counts what passes through a model's context: each call's name and arguments, and each result's text."""

    ask: Callable[[str, Json], bytes]
    calls: int = 0
    size: int = 0

    def call(self, tool: str, **arguments: object) -> list[str]:
        result = json.loads(self.ask("tools/call", {"name": tool, "arguments": arguments}))["result"]
        assert not result.get("isError"), result
        texts = [block["text"] for block in result["content"]]
        self.calls += 1
        self.size += len((tool + json.dumps(arguments, separators=(",", ":")) + "".join(texts)).encode())
        return texts

    def listed(self, select: str, **arguments: object) -> list[Any]:
        """As thrifty as a model can be: the largest pages, and only the fields that it needs."""
        items: list[Any] = []
        while True:
            body, *notes = self.call("list_tasks", limit=100, _select=select, **arguments)
            items += json.loads(body)
            if not (after := re.search(r"after=(\d+)", "".join(notes))):
                return items
            arguments["after"] = int(after[1])


def count(model: Model) -> int:
    return model.listed("[].priority").count("high")


def delete(model: Model) -> int:
    return len([model.call("delete_task", id=id) for id in model.listed("[].id", tag=["spam"])])


def retag(model: Model) -> int:
    tasks = model.listed("[].[id,tags]", tag=["q1"])
    return len([model.call("update_task", id=id, tags=[t.replace("q1", "q2") for t in tags]) for id, tags in tasks])


JOBS: dict[str, tuple[Callable[[Model], int], str]] = {
    "count the urgent tasks": (
        count,
        'let n = 0; for await (const t of pages("list_tasks", {limit: 100})) n += t.priority == "high"; return n',
    ),
    "delete the spam": (
        delete,
        'const spam = await Array.fromAsync(pages("list_tasks", {tag: ["spam"]})); '
        "await Promise.all(spam.map(({id}) => tools.delete_task({id}))); return spam.length",
    ),
    "rename a tag": (
        retag,
        'const all = await Array.fromAsync(pages("list_tasks", {tag: ["q1"]})); for (const {id, tags} of all) '
        'await tools.update_task({id, tags: tags.map(t => t.replace("q1", "q2"))}); return all.length',
    ),
}


@contextmanager
def new_model() -> Iterator[Model]:
    port = rig.free_port()
    with rig.started([rig.BINARY, "demo", "--service", f"127.0.0.1:{port}"], port) as service:
        for number in range(TASKS):
            tags = ["work", *["spam"] * (number % 18 == 0), *["q1"] * (number % 9 == 1)]
            task = {"title": f"Task number {number}", "priority": "high" if number % 7 == 0 else "normal", "tags": tags}
            headers = {"Content-Type": "application/json", "X-API-Key": KEY}
            urllib.request.urlopen(
                urllib.request.Request(f"{service.url}/v1/tasks", json.dumps(task).encode(), headers)
            )
        flags = ("--base-url", f"{service.url}/v1", "--header", f"X-API-Key: {KEY}", "--scripts")
        with rig.on_stdio("specs/tasks.yaml", *flags) as (_, ask):
            yield Model(ask)


def jobs() -> None:
    """Calls and bytes of context for three jobs, by calls and by a script"""
    for name, (by_calls, code) in JOBS.items():
        with new_model() as plain, new_model() as scripted:
            answer = by_calls(plain)
            assert json.loads(scripted.call("run_write_script", code=code)[0]) == answer
        print(f"  {name} ({answer}): {plain.calls} calls and {plain.size} bytes, or 1 call and {scripted.size} bytes")
