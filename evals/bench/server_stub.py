"""A System One and chat server that answers after a fixed delay. It prints its URL."""

import asyncio
import json
import re
import sys
import zlib
from math import log

_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def answer(head, content):
    if head.startswith(b"GET"):
        return {"data": [{"id": "stub"}]}
    p = (zlib.crc32(content) % 98 + 1) / 100
    if b"/systemone" in head:
        answers = {}
        for name, question in json.loads(content)["questions"].items():
            labels = question.get("criteria") or ()
            even = {"probabilities": {label: 1 / len(labels) for label in labels}}
            answers[name] = {"type": question["type"]}
            answers[name] |= {"noul": p} if question["type"] == "noul" else even
        usage = {"input_tokens": 50, "output_tokens": 0}
        return {"model": "stub", "usage": usage, "answers": answers}
    shares = {"0": 0.9 * p, "1": 0.9 * (1 - p)} | dict.fromkeys("abcdefghijklmnopqr", 0.005)
    top = [{"token": t, "logprob": log(s), "bytes": [ord(t)]} for t, s in shares.items()]
    choice = {"logprobs": {"content": [{**top[0], "top_logprobs": top}]}}
    return {"model": "stub", "choices": [choice], "usage": {"prompt_tokens": 50}}


class Connection(asyncio.Protocol):
    def __init__(self, delay):
        self.delay, self.received = delay, b""

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.received += data
        head, found, content = self.received.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        if not found or len(content) < int(length[1] if length else 0):
            return
        self.received = b""
        loop = asyncio.get_running_loop()
        due = loop.time() + self.delay
        body = json.dumps(answer(head, content)).encode()
        start = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
        loop.call_at(due, self.transport.write, start % len(body) + body)


async def serve(delay):
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: Connection(delay), "127.0.0.1", 0, backlog=1024)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(float(sys.argv[1]) / 1000))
