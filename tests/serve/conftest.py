import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from morrow.files import staged
from morrow.serve.options import TOKEN_VARIABLE, Options
from morrow.serve.server import Server

FORMATS = Path(__file__).parents[1] / "model" / "formats"
PATIENCE = 60  # seconds after which a test counts as hung


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Site(httpx.Client):
    """A server in a thread, on a free port of loopback, and a client of it."""

    def __init__(self, folder, options):
        self.server = Server(folder, "127.0.0.1", 0, Options(**options))
        self.reloader = self.server.service.reloader
        self.journal = self.server.service.journal
        self.thread = threading.Thread(target=self.server.run, name="site")
        self.pool = ThreadPoolExecutor(16)
        self.spy = None
        super().__init__(base_url=self.server.url, timeout=PATIENCE, trust_env=False, verify=False)
        self.thread.start()
        wait_until(lambda: self.server.started)

    def stop(self):
        if self.spy:
            self.spy.release.set()
        self.pool.shutdown()
        self.close()
        self.server.should_exit = True  # the next test need not wait for it

    def predict(self, **content):
        return self.post("/predict", json=content)

    def feedback(self, *items, **item):
        return self.post("/feedback", json=list(items) or item)

    def connect(self):
        return socket.create_connection((self.base_url.host, self.base_url.port), timeout=PATIENCE)

    def later(self, **content):
        return self.pool.submit(self.predict, **content)

    def samples(self, name):
        families = text_string_to_metric_families(self.get("/metrics").text)
        found = (sample for family in families for sample in family.samples if sample.name == name)
        return {tuple(value for _, value in sorted(sample.labels.items())): sample.value for sample in found}

    def await_open(self, size, number):
        wait_until(lambda: self.samples("morrow_open_requests")[size,] == number)

    def spied(self):
        self.reloader.model = self.spy = Spy(self.reloader.model)
        return self.spy


class Spy:
    """A model that notes its batches, holds any with a text that begins `hold`, and fails on one that begins `fail`."""

    def __init__(self, model):
        self.model, self.predictor, self.batches, self.times = model, self, [], []
        self.holding, self.release = threading.Event(), threading.Event()

    def __getattr__(self, name):
        return getattr(self.model, name)

    def run(self, texts, times):
        self.batches.append(texts)
        self.times += list(times)
        for text in texts:
            if text.startswith("hold"):
                self.holding.set()
                assert self.release.wait(PATIENCE)
            if text.startswith("fail"):
                raise (BaseException if "panic" in text else RuntimeError)(f"cannot cope with {text}")
        return self.model.predictor.run([text[:100] for text in texts], times)


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)


@pytest.fixture
def until():
    return wait_until


@pytest.fixture
def put(tmp_path):
    """Put a tiny model in place, the way that `train --out` does."""

    def put(learner, name="model"):
        with staged(tmp_path / name) as new:
            shutil.copytree(FORMATS / f"1-{learner}", new)
        return tmp_path / name

    return put


@pytest.fixture
def folder(put):
    return put("finetune")


@pytest.fixture
def serve(folder):
    with ExitStack() as stack:

        def serve(folder=folder, **options):
            site = Site(folder, {"watch": 0, **options})
            stack.callback(site.stop)
            return site

        yield serve


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "journal.db"


@pytest.fixture(scope="package")
def site():
    """One server with the default settings, for tests that leave it as it is."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv(TOKEN_VARIABLE, raising=False)
        site = Site(FORMATS / "1-finetune", {})
    yield site
    site.stop()


@pytest.fixture(scope="package", autouse=True)
def all_stopped():
    yield
    wait_until(lambda: "site" not in [thread.name for thread in threading.enumerate()])
