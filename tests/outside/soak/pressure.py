"""Callers that ask for more than the server's memory, in bursts: large messages and replies, scripts, and a flood."""

import asyncio
import json
import random
import time
from collections import Counter

from clients import STATELESS

BURST, LULL, SETTLING = 2, 1.5, 0.5
CALLERS = {
    "heavy": {"token": "token-heavy"},
    "scripter": {"token": "token-scripter"},
    "noisy": {"token": "token-noisy", "read_only": True, "rate_limit": "1/s"},
}
SCRIPT = """
    const replies = await Promise.all([1, 2, 3].map(() => tools.download({megabytes: 1})));
    return new Uint8Array(12 << 20).fill(1).length + replies.length;
"""


def request(caller, tool, **arguments):
    meta = {"io.modelcontextprotocol/protocolVersion": STATELESS, "io.modelcontextprotocol/clientCapabilities": {}}
    params = {"name": tool, "arguments": arguments, "_meta": meta}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode()
    head = (
        f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer token-{caller}\r\n"
        f"Accept: application/json\r\nMCP-Protocol-Version: {STATELESS}\r\nMcp-Method: tools/call\r\n"
        f"Mcp-Name: {tool}\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


NESTED = [[[[0]]]] * 240_000
# The timeout is short for the sake of the other clients.
TIMEOUT = "timeout"
# The service closes pooled connections unannounced. That fails a call which is not tried again: a write, or a read
# whose caller has no quota left.
CLOSED = "failed before a reply"
# Each kind with its request, and with what may end it other than a success or `limits.memory`.
KINDS = {
    "large message": (request("heavy", "upload", data="a" * 12_000_000), [TIMEOUT, CLOSED]),
    "large tree": (request("heavy", "upload", data=NESTED[:40_000]), [TIMEOUT, CLOSED]),
    "huge tree": (request("heavy", "upload", data=NESTED), [TIMEOUT, CLOSED]),
    "large reply": (request("heavy", "download", megabytes=30), [TIMEOUT]),
    "selection": (request("heavy", "download", megabytes=5, _select="[*].[@, @] | length(@)"), [TIMEOUT]),
    "script": (request("scripter", "run_read_script", code=SCRIPT), [TIMEOUT]),
    "forbidden": (request("noisy", "upload", data=NESTED), ["Unknown tool"]),
    "invalid": (request("noisy", "download", **{f"k{number}": "y" * 2000 for number in range(40)}), ["is unknown"]),
    "over its rate": (request("noisy", "download", megabytes=0), ["rate limit", TIMEOUT, CLOSED]),
}


class Pressure:
    def __init__(self, expect):
        self.expect, self.is_resting, self.bursts = expect, False, 0
        self.done, self.shed = Counter[str](), Counter[str]()

    async def run(self, port, running):
        while running():
            self.is_resting, end = False, time.monotonic() + BURST
            kinds = random.sample([*KINDS] * 3, 3 * len(KINDS))
            await asyncio.gather(*(self.repeat(port, kind, end) for kind in kinds))
            await asyncio.sleep(SETTLING)
            self.is_resting = True
            await asyncio.sleep(LULL)
            self.bursts += 1

    async def repeat(self, port, kind, end):
        message, excuses = KINDS[kind]
        while time.monotonic() < end:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            try:
                async with asyncio.timeout(60):
                    for start in range(0, len(message), 1 << 18):
                        writer.write(message[start : start + (1 << 18)])
                        await writer.drain()
                    head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
                    reply = (await reader.readexactly(int(head.split("content-length:")[1].split()[0]))).decode()
            finally:
                writer.close()
            if '"isError":false' in reply:
                self.done[kind] += 1
            elif "limits.memory" in reply:
                self.shed[kind] += 1
            else:
                self.expect(any(excuse in reply for excuse in excuses), f"{kind}: a call ended in {reply[-300:]}")
            await asyncio.sleep(0.05)

    def judge(self):
        print(f"done: {dict(self.done)}\nshed for memory: {dict(self.shed)}")
        self.expect(self.shed, "the memory was never short")
        self.expect(self.done["script"], "no script ran to its end")
        self.expect(self.done["large message"] + self.done["large reply"], "nothing large got through")
        self.expect(not self.done["forbidden"] and not self.done["invalid"], "a call was not refused")
