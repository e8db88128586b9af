"""A load generator that is light enough to share the server's cores: keep-alive sockets and no HTTP library."""

import asyncio
import json
import re
import time

LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)
HEAD = b"POST /predict HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"


async def send(port, texts, clients):
    """Each client sends the next text once it has its answer. Returns each answer's seconds, and the failures."""
    seconds, failures, texts = [], 0, iter(texts)

    async def client():
        nonlocal failures
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for text in texts:
            body, started = json.dumps({"text": text}).encode(), time.perf_counter()
            try:
                writer.write(HEAD % len(body) + body)
                head = await reader.readuntil(b"\r\n\r\n")
                answer = await reader.readexactly(int(LENGTH.search(head)[1]))
            except OSError, asyncio.IncompleteReadError:
                failures += 1
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
                continue
            if head.startswith(b"HTTP/1.1 200") and b'"label":' in answer:
                seconds.append(time.perf_counter() - started)
            else:
                failures += 1
        writer.close()

    await asyncio.gather(*(client() for _ in range(clients)))
    return seconds, failures
