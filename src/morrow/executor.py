"""Runs independent tasks on local threads or on a Ray cluster, behind one interface."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

from morrow.errors import InputError, first_line
from morrow.files import staged
from morrow.store import cache_entry

type Work[S, T, R] = Callable[[S, T], R]  # takes the data that all tasks share and a task, and returns its result
MAX_THREADS = 6
RETRIES = 5  # how often Ray retries a task whose worker or node died


def cores() -> int:
    if (given := os.environ.get("MORROW_THREADS", "")).isdecimal() and int(given):
        return int(given)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Executor(Protocol):
    def map[S, T, R](
        self, work: Work[S, T, R], shared: S, tasks: Sequence[T], *, heavy: bool = False, most: int = MAX_THREADS
    ) -> Iterator[R]:
        """Yield `work(shared, task)` for each task, in order.

        A `heavy` task runs an encoder, on a GPU if there is one. At most `most` tasks run at once in this process.
        """


class Local:
    def map[S, T, R](
        self, work: Work[S, T, R], shared: S, tasks: Sequence[T], *, heavy: bool = False, most: int = MAX_THREADS
    ) -> Iterator[R]:
        if heavy:  # an encoder already uses all cores, so these tasks run one at a time
            yield from (work(shared, task) for task in tasks)
            return
        from threadpoolctl import threadpool_limits

        pool = ThreadPoolExecutor(min(cores(), most, MAX_THREADS))
        with threadpool_limits(1):
            try:
                yield from pool.map(lambda task: work(shared, task), tasks)
            finally:
                pool.shutdown(cancel_futures=True)


class Cluster:
    def __init__(self, address: str) -> None:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        try:
            import ray
        except ImportError:
            raise InputError("--ray needs Ray. Install Morrow with its extra, as morrow[ray].") from None
        try:
            ray.init(address, ignore_reinit_error=True, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise InputError(f"No Ray cluster answers at {address} ({first_line(error)}). Check --ray.") from None

    def map[S, T, R](
        self, work: Work[S, T, R], shared: S, tasks: Sequence[T], *, heavy: bool = False, most: int = MAX_THREADS
    ) -> Iterator[R]:
        import ray

        gpus = int(heavy and ray.cluster_resources().get("GPU", 0) >= 1)
        remote = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=RETRIES, scheduling_strategy="SPREAD")(_on_worker)
        reference = ray.put(shared)
        pending = [remote.remote(work, reference, task) for task in tasks]
        try:
            while pending:
                yield ray.get(pending.pop(0))
        except ray.exceptions.RayTaskError as error:
            raise error.cause if isinstance(error.cause, InputError) else error from None
        finally:
            for task in pending:
                ray.cancel(task)


def executor(address: str | None) -> Executor:
    return Cluster(address) if address else Local()


def _on_worker(work: Callable[[Any, Any], Any], shared: Any, task: Any) -> Any:
    os.environ["MORROW_THREADS"] = "1"  # the task was given one core
    return work(shared, task)


class FileBundle:
    """Files that are pickled with a task, so that workers need no shared disk or network. `key` names the content."""

    def __init__(self, folder: Path, files: Sequence[Path], key: str, in_memory: Mapping[str, bytes] = {}) -> None:
        self.folder, self._files, self._key, self._in_memory = folder, files, key, in_memory

    def __reduce__(self) -> tuple:
        import numpy as np  # Ray shares arrays between a node's workers without copying

        paths = {path.relative_to(self.folder).as_posix(): path for path in self._files}
        content = {
            name: np.frombuffer(self._in_memory.get(name) or paths[name].read_bytes(), np.uint8) for name in paths
        }
        return _unpack, (self._key, content)


def _unpack(key: str, content: dict[str, Any]) -> FileBundle:
    from filelock import FileLock

    folder = cache_entry("parcels", key)
    with FileLock(f"{folder}.lock"):
        sizes = {folder / name: len(each) for name, each in content.items()}
        if not all(path.is_file() and path.stat().st_size == size for path, size in sizes.items()):
            with staged(folder) as new:
                for name, each in content.items():
                    (new / name).parent.mkdir(parents=True, exist_ok=True)
                    each.tofile(new / name)
    return FileBundle(folder, [folder / name for name in content], key)
