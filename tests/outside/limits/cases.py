"""Each limit at its default. A case makes an input of a given size, in the limit's own unit."""

import contextlib
import gzip
import itertools
import socket
import threading
from dataclasses import dataclass
from typing import Any

from trial import PATHS, TEXT, body, call, compact, description, message, succeed

MIB = 1 << 20
DONE = "done"


@dataclass
class Limit:
    name: str
    attempt: Any
    within: int
    past: list[int]
    refusal: str
    megabytes: int
    done: str


LIMITS: list[Limit] = []


def limit(within, refusal, *, past=None, far=None, megabytes=100, done=DONE):
    """`within` is done, and one more is refused, or else `past`. So is `far`. No run takes over `megabytes`."""

    def register(attempt):
        sizes = [past or within + 1, *[far] * bool(far)]
        LIMITS.append(Limit(attempt.__name__.replace("_", " "), attempt, within, sizes, refusal, megabytes, done))

    return register


def padded(text, size, filler="x"):
    return text.replace("PAD", filler * (size - len(text) + len("PAD")))


def nested(depth):
    return "[" * depth + "]" * depth


def as_yaml(value):
    return "".join(f"{key}: {compact(member)}\n" for key, member in value.items())


def bulky(size):
    """As real ones are: most of it is examples."""
    example = [{"id": number, "name": "A name of some length", "tags": ["one", "two"]} for number in range(1000)]
    item = {"get": {"responses": {"200": {"content": {"application/json": {"example": example}}}}}}
    item_text = compact(item)
    items = ",".join(f'"/r{number}":{item_text}' for number in range(size // (len(item_text) + 12) - 1))
    return description(paths={**PATHS, "MORE": 0}, pad="PAD"), items


@limit(256 * MIB, "limits.description_size", megabytes=800)
def description_in_JSON(trial, size):
    value, items = bulky(size)
    trial.write("api", padded(compact(value).replace('"MORE":0', items), size))
    trial.load()


@limit(256 * MIB, "limits.description_size", megabytes=1200)
def description_in_YAML(trial, size):
    prose = f"  - {'A sentence of some length. ' * 150}End.\n"
    trial.write("api", padded(as_yaml(description(pad="PAD")) + "x:\n" + prose * (size // len(prose) - 1), size))
    trial.load()


@limit(20_000, "20000 files")
def files_of_a_description(trial, count):
    for number in range(1, count):
        trial.write(f"{number}.json", "{}")
    trial.write("api", compact(description(parts=[{"$ref": f"{number}.json"} for number in range(1, count)])))
    trial.load()


@limit(128, "limits.nesting", far=1_000_000)
def nesting_in_JSON(trial, depth):
    trial.write("api", compact(description(x="DEEP")).replace('"DEEP"', nested(depth - 1)))
    trial.load()


@limit(128, "limits.nesting", far=1_000_000)
def nesting_in_YAML(trial, depth):
    trial.write("api", as_yaml(description()) + f"x: {nested(depth - 1)}\n")
    trial.load()


def aliases(levels):
    """Each level is ten times the one before."""
    lines = [f"l{level}: &l{level} [{', '.join([f'*l{level - 1}'] * 10)}]" for level in range(1, levels + 1)]
    return ", ".join(["{l0: &l0 x", *lines]) + "}"


@limit(5, "aliases multiply", far=30)
def aliases_in_a_description(trial, levels):
    trial.write("api", as_yaml(description()) + f"x: {aliases(levels)}\n")
    trial.load()


@limit(4, "aliases multiply", past=6, far=30, megabytes=200)
def aliases_in_a_mapping(trial, levels):
    trial.write("m", f"tools: {{big: {{result: {{json: {aliases(levels)}}}}}}}")
    trial.load("-m", "m")


def referring(count, item):
    paths = {f"/r{number}": {"$ref": "#/shared"} for number in range(count)}
    return compact(description(paths=PATHS | paths, shared=item))


@limit(250, "references multiply", past=300, far=100_000, megabytes=500)
def references_to_a_mebibyte_of_prose(trial, count):
    trial.write("api", referring(count, {"get": {"description": "x" * MIB}}))
    trial.load()


@limit(75, "references multiply", past=150, far=100_000, megabytes=500)
def references_to_ten_thousand_fields(trial, count):
    fields = {f"field{number}": TEXT for number in range(10_000)}
    trial.write("api", referring(count, {"post": {"requestBody": body("application/json", **fields)}}))
    trial.load()


def with_long_list(operations, fields):
    shared = {f"field{number}": {"$ref": "#/list"} for number in range(fields)}
    paths = {f"/r{number}": {"post": {"requestBody": {"$ref": "#/body"}}} for number in range(operations)}
    values = {"enum": list(range(100_000))}
    return compact(description(paths=PATHS | paths, body=body("application/json", **shared), list=values))


@limit(2, "reading of one operation", past=20, far=100_000, megabytes=500)
def fields_that_share_a_long_list(trial, count):
    trial.write("api", with_long_list(1, count))
    trial.load()


@limit(20, "references multiply", past=100, far=100_000, megabytes=500)
def operations_that_share_a_long_list(trial, count):
    trial.write("api", with_long_list(count, 1))
    trial.load()


@limit(64, "limit of 64", far=1_000_000)
def nesting_in_a_mapping(trial, depth):
    trial.write("m", f"tools: {{deep: {{result: {{json: {nested(depth - 4)}}}}}}}")
    trial.load("-m", "m")


@limit(16 * MIB, "16 MiB")
def configuration_file(trial, size):
    trial.write("c", padded("mode: auto\n# PAD", size))
    trial.load("-c", "c")


@limit(16 * MIB, "16 MiB", megabytes=200)
def mapping_file(trial, size):
    trial.write("m", padded("tools: {big: {description: PAD, operation: write}}", size))
    trial.load("-m", "m")


@limit(16 * MIB, "16 MiB", megabytes=250)
def overlay_file(trial, size):
    trial.write("o", padded("overlay: 1.0.0\nactions: [{target: $.info, update: {description: PAD}}]", size))
    trial.load("--overlay", "o")


@limit(19, "overlays add", far=100, megabytes=400)
def copies_in_an_overlay(trial, doublings):
    trial.write("api", compact(description(x=[0, 0])))
    trial.write("o", compact({"overlay": "1.1.0", "actions": [{"target": "$.x", "copy": "$.x"}] * doublings}))
    trial.load("--overlay", "o")


@limit(16 * MIB, "limits.message_size", far=256 * MIB, megabytes=200)
def message_size(trial, size):
    trial.send(padded(call("write", text="PAD"), size))


@limit(128, "limits.nesting", far=1_000_000)
def nesting_in_a_message(trial, depth):
    trial.send(call("write", data={"x": "DEEP"}).replace('"DEEP"', nested(depth - 4)))


@limit(1_000_000, "1000000 values", far=8_000_000, megabytes=200)
def values_in_a_message(trial, count):
    trial.send(call("write", data={"x": [0] * (count - 9)}))


@limit(1_000_000, "1000000 values", far=8_000_000, megabytes=200)
def values_in_an_argument_that_is_JSON_text(trial, count):
    trial.send(call("write", data=compact({"x": [0] * (count - 2)})))


@limit(1_000_000, "1000000 values", far=3_000_000, megabytes=600)
def nested_objects_in_a_message(trial, count):
    chains, rest = divmod(count - 9, 100)
    items = ['{"":' * 99 + "0" + "}" * 99] * chains + ["0"] * rest
    trial.send(call("write", data={"x": ["ITEMS"]}).replace('"ITEMS"', ",".join(items)))


@limit(100, "1 to 100 messages", far=100_000)
def messages_in_a_batch(trial, count):
    trial.send(f"[{','.join(call('read', number) for number in range(count))}]", revision="2025-03-26")


def rows(size):
    row = compact({"id": 1, DONE: True, "name": "A name of some length"}) + ","
    return padded(f'[{row * (size // len(row) - 1)}"PAD"]', size).encode()


@limit(64 * MIB, "limits.reply_size", megabytes=300)
def reply_size(trial, size):
    trial.service.reply = lambda: (200, {}, rows(size))
    trial.send(call("read"))


@limit(64 * MIB, "limits.reply_size", far=16 << 30, megabytes=300)
def compressed_reply(trial, size):
    members, rest = divmod(size, 64 * MIB)
    packed = gzip.compress(rows(64 * MIB)) * members + gzip.compress(b" " * rest)
    trial.service.reply = lambda: (200, {"Content-Encoding": "gzip"}, packed)
    trial.send(call("read"))


@limit(64 * MIB, "limits.reply_size", megabytes=1200)
def reply_that_a_template_reads(trial, size):
    trial.service.reply = lambda: (200, {}, rows(size))
    mapped(trial, operation="read", result={"template": "{{body.[0]}}"})


@limit(128, "nested past the limit", far=1_000_000, done="[[[")
def nesting_in_a_reply(trial, depth):
    trial.service.reply = lambda: (200, {}, nested(depth).encode())
    trial.send(call("read"))


@limit(10, "more than 10 times")
def redirects(trial, count):
    replies = itertools.chain([(307, {"Location": "/"}, b"")] * count, [succeed()])
    trial.service.reply = lambda: next(replies)
    trial.send(call("read"))


@limit(60_000, "limit of 60000", far=15 * MIB, megabytes=150)
def URL(trial, size):
    trial.send(call("read", q="x" * (size - len(f"{trial.service.url}/?q="))))


@limit(150_000, "too many items", past=160_000, far=990_000, megabytes=200)
def items_in_a_form(trial, count):
    trial.send(call("form", name=[0] * count))


@limit(12 * MIB, "12 MiB", megabytes=150)
def file_given_to_call(trial, size):
    trial.write("file", "x" * size)
    trial.run("call", "api", "upload", "file@=file")


@limit(4096, "limit of 4096", far=15 * MIB)
def length_of_a_selection(trial, size):
    trial.send(call("read", _select=padded("[@, PAD]", size)))


@limit(64, "64 levels", far=2000)
def levels_of_a_selection(trial, depth):
    trial.send(call("read", _select="|".join("@" * depth)))


@limit(100, "100 brackets", far=2000)
def brackets_in_a_selection(trial, count):
    trial.send(call("read", _select="(" * count + "@" + ")" * count))


@limit(17, "limit on its output", far=30)
def doublings_by_a_selection(trial, count):
    trial.send(call("read", _select="|".join(["[@,@]"] * count)))


def mapped(trial, **tool):
    trial.write("m", compact({"tools": {"mapped": tool}}))
    trial.send(call("mapped"), "-m", "m")


@limit(1000, "1000 expressions", far=1_000_000)
def expressions_in_a_template(trial, count):
    mapped(trial, operation="read", result={"template": "{{body}}" * count})


@limit(100, "100 blocks", far=100_000)
def blocks_in_a_template(trial, depth):
    mapped(trial, operation="read", result={"template": "{{#if body}}" * depth + DONE + "{{/if}}" * depth})


@limit(64, "64 MiB", far=1000, megabytes=250)
def mebibytes_from_a_template(trial, count):
    trial.service.reply = lambda: (200, {}, rows(MIB))
    mapped(trial, operation="read", result={"template": "{{body}}" * count})


@limit(100, "limits.steps")
def steps(trial, count):
    mapped(trial, steps=[{"id": f"s{number}", "operation": "read"} for number in range(count)])


@limit(8 * MIB, "8 MiB")
def file_of_a_resource(trial, size):
    trial.write("file", padded(f"{DONE}PAD", size))
    trial.write("m", "resources: {file: {uri: 'test://file', file: file}}")
    trial.send(compact(message(1, "resources/read", uri="test://file")), "-m", "m")


def arazzo(workflows, *sources):
    listed = [{"name": "api", "url": "api"}, *({"name": name, "url": name, "type": "arazzo"} for name in sources)]
    return compact({"arazzo": "1.0.1", "sourceDescriptions": listed, "workflows": workflows})


def workflow(number, **target):
    step = {"stepId": "step", **(target or {"operationId": "read"})}
    return {"workflowId": f"w{number}", "steps": [step], "outputs": {DONE: "$statusCode"}}


@limit(64, "64 documents")
def Arazzo_documents(trial, count):
    for number in range(count):
        trial.write(f"a{number}", arazzo([workflow(number)], *[f"a{number + 1}"] * (number + 1 < count)))
    trial.send(call("w0"), "-m", "a0")


@limit(16, "nested past the limit")
def nesting_of_workflows(trial, depth):
    calling = [workflow(number, workflowId=f"w{number + 1}") for number in range(depth)]
    trial.write("a", arazzo([*calling, workflow(depth)]))
    trial.send(call("w0"), "-m", "a")


@limit(1024, "limits.in_flight", megabytes=150)
def calls_in_flight(trial, count):
    arrived, released = threading.Semaphore(0), threading.Event()

    def held():
        arrived.release()
        released.wait()
        return succeed()

    trial.service.reply = held
    with trial.session() as exchange:
        exchange([call("read", number) for number in range(1, count + 1)], replies=count - 1024)
        assert all(arrived.acquire(timeout=60) for _ in range(1024)), "the calls did not all reach the service"
        released.set()
        exchange([], replies=1024)


def ask(address, request):
    with socket.create_connection(address, timeout=60) as connection:
        connection.sendall(request.encode())
        return connection.recv(4096).decode()


PROBE = "GET /healthz HTTP/1.1\r\nHost: localhost\r\nX: PAD\r\n\r\n"


@limit(64 << 10, " 431 ", done=" 200 ")
def head_of_a_request(trial, size):
    with trial.listening() as address:
        trial.said += ask(address, padded(PROBE, size))


@limit(4096, " 503 ", megabytes=200, done=" 200 ")
def connections_that_stall(trial, count):
    stalls = ["", "POST /mcp HT", "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 16000000\r\n\r\n{"]
    with trial.listening() as address, contextlib.ExitStack() as held:
        for start in itertools.islice(itertools.cycle(stalls), count - 1):
            held.enter_context(socket.create_connection(address)).sendall(start.encode())
        trial.said += ask(address, PROBE)
