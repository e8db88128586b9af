"""Dynamic batching: the requests that arrive while one batch runs form the next, so an idle server adds no delay.

Each size of request has its own queue and thread, so that large requests cannot delay or crowd out small ones.
"""

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from fastapi import HTTPException, Request

from morrow.model.model import Model
from morrow.serve.errors import CLIENT_DISCONNECTED
from morrow.serve.metrics import Metrics

# A size is a number of characters, plus TEXT_OVERHEAD for each text.
TEXT_OVERHEAD = 24
MAX_BATCH_SIZE = 16_384
# Each queue's name, the size of its largest request, and the divisor of --max-queue that gives its capacity.
QUEUES = [("small", 1024, 1), ("medium", 32_768, 4), ("large", np.inf, 32)]

Outputs = list[tuple[np.ndarray, list[dict]]]  # each text's probabilities and spans


class Job(NamedTuple):
    model: Model
    texts: list[str]
    times: list[int]
    size: int
    future: asyncio.Future[Outputs]


class Batcher:
    def __init__(self, max_queue: int, metrics: Metrics) -> None:
        self._queues = [BatchQueue(name, size, max(1, max_queue // divisor), metrics) for name, size, divisor in QUEUES]
        self.last_request = 0.0  # by the monotonic clock

    async def run(self, model: Model, texts: list[str], times: list[int], request: Request) -> Outputs:
        """Run the model on a request's texts. If the client disconnects, the remaining chunks are dropped."""
        chunks, self.last_request = list(_chunks(texts)), time.monotonic()
        total_size = sum(size for _, size in chunks)
        queue = next(queue for queue in self._queues if total_size <= queue.max_size)
        if queue.pending >= queue.capacity:
            raise HTTPException(503, f"Too many {queue.name} requests are queued. Retry shortly.", {"retry-after": "1"})
        # Once the body has been read, the only message left to receive is the disconnect.
        disconnect = asyncio.ensure_future(request.receive()) if len(chunks) > 1 else None
        queue.pending += 1
        try:
            outputs: Outputs = []
            for chunk, size in chunks:  # one at a time, so that the queue's requests take turns
                if disconnect and disconnect.done():
                    raise HTTPException(CLIENT_DISCONNECTED, "The client disconnected.")
                outputs += await queue.submit(model, texts[chunk], times[chunk], size)
            return outputs
        finally:
            queue.pending -= 1
            if disconnect:
                disconnect.cancel()


class BatchQueue:
    """Only inference runs in the thread. Everything else runs in the event loop, so it needs no lock."""

    def __init__(self, name: str, max_size: float, capacity: int, metrics: Metrics) -> None:
        self.name, self.max_size, self.capacity = name, max_size, capacity
        self.pending = 0  # requests that are waiting or running
        self._jobs: deque[Job] = deque()
        self._thread = ThreadPoolExecutor(1, f"morrow-{name}")
        self._draining: asyncio.Task | None = None
        self._metrics = metrics
        metrics.open_requests.labels(name).set_function(lambda: self.pending)

    def submit(self, model: Model, texts: list[str], times: list[int], size: int) -> asyncio.Future[Outputs]:
        job = Job(model, texts, times, size, asyncio.Future())
        self._jobs.append(job)
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return job.future

    async def _drain(self) -> None:
        while self._jobs:
            batch = self._next_batch()
            self._metrics.batch_texts.observe(sum(len(job.texts) for job in batch))
            results = await asyncio.get_running_loop().run_in_executor(self._thread, _run_batch, batch)
            for job, result in zip(batch, results, strict=True):
                if job.future.cancelled():
                    continue
                if isinstance(result, Exception):
                    job.future.set_exception(result)
                else:
                    job.future.set_result(result)

    def _next_batch(self) -> list[Job]:
        batch = [self._jobs.popleft()]
        model, size = batch[0].model, batch[0].size
        while self._jobs and self._jobs[0].model is model and (size := size + self._jobs[0].size) <= MAX_BATCH_SIZE:
            batch.append(self._jobs.popleft())
        return batch


def _chunks(texts: list[str]) -> Iterator[tuple[slice, int]]:
    """Yield slices of the texts that fit in a batch, with their sizes. A text that does not fit is a chunk alone."""
    start = size = 0
    for index, text in enumerate(texts):
        if size and size + len(text) + TEXT_OVERHEAD > MAX_BATCH_SIZE:
            yield slice(start, index), size
            start, size = index, 0
        size += len(text) + TEXT_OVERHEAD
    if size:
        yield slice(start, None), size


def _run_batch(jobs: list[Job]) -> list[Outputs | Exception]:
    """If the batch fails, retry each job alone, so that only the request at fault gets an error."""
    times = np.array([each for job in jobs for each in job.times], np.int64).view("datetime64[us]")
    try:
        probabilities, spans = jobs[0].model.predictor.run([text for job in jobs for text in job.texts], times)
        rows = zip(probabilities, spans, strict=True)
        return [[next(rows) for _ in job.texts] for job in jobs]
    except BaseException as error:  # a Rust panic in the tokenizer is not an Exception
        if len(jobs) > 1:
            return [_run_batch([job])[0] for job in jobs]
        return [error if isinstance(error, Exception) else RuntimeError().with_traceback(error.__traceback__)]
