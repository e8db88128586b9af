"""Runs a loop in a thread for as long as the server is up."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def in_background(name: str, loop: Callable[[threading.Event], None]) -> Iterator[None]:
    """Start `loop(stop)`. At the end, set that event and wait for the loop to return."""
    stop = threading.Event()
    thread = threading.Thread(target=loop, args=[stop], name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
