"""A service that misbehaves in every way it can, and counts the writes that reach it."""

import asyncio
import contextlib
import functools
import json
import random
import re
import socket
import struct
from collections import Counter

MARK = {"name": "mark", "in": "path", "required": True, "schema": {"type": "string"}}
SIZE = {"name": "megabytes", "in": "path", "required": True, "schema": {"type": "integer"}}
DATA = {"type": "object", "properties": {"data": {}}}
DESCRIPTION = {
    "openapi": "3.1.0",
    "info": {"title": "Moods", "version": "1"},
    "paths": {
        "/marks/{mark}": {"parameters": [MARK], "get": {"operationId": "read"}, "post": {"operationId": "write"}},
        "/bulk": {
            "post": {"operationId": "upload", "requestBody": {"content": {"application/json": {"schema": DATA}}}}
        },
        "/bulk/{megabytes}": {"parameters": [SIZE], "get": {"operationId": "download"}},
    },
}
MOODS = {
    "well": 70,
    "slow": 8,
    "large": 1,
    "error": 4,
    "busy": 4,
    "stalled": 1,
    "stalled midway": 1,
    "reset": 3,
    "cut short": 2,
    "not HTTP": 2,
    "not JSON": 2,
    "not gzip": 1,
    "closes when idle": 1,
}


def reply(status, body, *headers):
    head = [f"HTTP/1.1 {status} Whatever", "Content-Type: application/json", f"Content-Length: {len(body)}", *headers]
    return "\r\n".join([*head, "", ""]).encode() + body


@functools.cache
def rows(megabytes):
    return reply(200, json.dumps([{"text": "word " * 37}] * 5000 * megabytes).encode())


async def answer_in_bulk(head, size, reader, writer):
    """Bodies go in pieces, so that the other clients of this loop are not held up."""
    left = int(found[1]) if (found := re.search(r"(?i)content-length: (\d+)", head)) else 0
    while left:
        left -= len(await reader.readexactly(min(left, 1 << 16)))
    body = rows(int(size) if size.isdigit() else 0)
    for start in range(0, len(body), 1 << 18):
        writer.write(body[start : start + (1 << 18)])
        await writer.drain()


class Service:
    def __init__(self):
        self.writes = Counter[str]()
        self.moods = Counter[str]()
        self.random = random.Random(1)

    async def serve(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
            while await self.answer(reader, writer):
                await writer.drain()

    async def answer(self, reader, writer):
        """Answers one request, and says whether the connection is good for another."""
        method, path, head = (await reader.readuntil(b"\r\n\r\n")).decode().split(" ", 2)
        mark = path.rsplit("/", 1)[1]
        if path.startswith("/bulk"):
            await answer_in_bulk(head, mark, reader, writer)
            return True
        if method == "POST":
            self.writes[mark] += 1
        [mood] = self.random.choices(list(MOODS), list(MOODS.values()))
        self.moods[mood] += 1
        body = json.dumps({"mark": mark, "rows": ["row"] * (20_000 if mood == "large" else 3)}).encode()
        match mood:
            case "error":
                writer.write(reply(self.random.choice([400, 401, 404, 500]), body))
            case "busy":
                writer.write(reply(self.random.choice([429, 502, 503, 504]), body, "Retry-After: 0"))
            case "stalled" | "stalled midway":
                writer.write(reply(200, body)[:-5] if mood == "stalled midway" else b"")
                await reader.read()
                return False
            case "reset":
                writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                return False
            case "cut short" | "not HTTP":
                writer.write(reply(200, body)[:-5] if mood == "cut short" else self.random.randbytes(200))
                return False
            case "not JSON":
                writer.write(reply(200, body[:-3] + b"\xff\x00"))
            case "not gzip":
                writer.write(reply(200, body, "Content-Encoding: gzip"))
            case _:
                await asyncio.sleep(self.random.random() / 3 if mood == "slow" else 0)
                writer.write(reply(200, body))
        return mood != "closes when idle"
