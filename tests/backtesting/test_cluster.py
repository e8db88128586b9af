"""A real Ray cluster of two nodes on loopback gives what this machine does, also when a worker is killed."""

import os
import shutil
import signal
import threading
import time

import pandas as pd
import psutil
import pytest

import morrow

ROWS = morrow.simulate(months=8, rows_per_month=50)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Each node has an empty cache of its own, so whatever a task needs must travel with it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # loopback alone
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        import ray
        from ray.cluster_utils import Cluster

        # Ray's API server asks cloud metadata addresses where it runs, even with usage statistics off.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        patch.setattr("ray._private.accelerators.tpu._get_tpu_metadata", lambda key: None)
        nodes, caches = Cluster(), [tmp_path_factory.mktemp("node") for _ in range(2)]
        for cache in caches:
            with pytest.MonkeyPatch.context() as own:
                own.setenv("MORROW_CACHE", str(cache))
                nodes.add_node(num_cpus=1, node_ip_address="127.0.0.1", include_dashboard=False, no_monitor=True)
        yield nodes.address, caches
        ray.shutdown()
        nodes.shutdown()


def kill_a_busy_worker(killed, stop):
    while not stop.is_set():
        for child in psutil.Process().children(recursive=True):
            try:
                if child.cmdline()[:1] == ["ray::_on_worker"]:
                    os.kill(child.pid, signal.SIGKILL)
                    return killed.append(child.pid)
            except psutil.Error:
                pass
        time.sleep(0.02)
    return None


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """A cache of the test's own, since it deletes entries that other tests' models were made from."""
    monkeypatch.setenv("MORROW_CACHE", str(tmp_path))
    return tmp_path


def test_a_frozen_backtest_is_the_same_though_a_worker_dies(cluster, encoder, own_cache, monkeypatch):
    (address, caches), options = cluster, {"encoder": encoder, "task": "label", "folds": 3, "seed": 3}
    monkeypatch.setattr("morrow.features.cache.SHARD", 2000)
    here = morrow.backtest(ROWS, **options)
    for stored in own_cache.glob("embeddings/*"):
        stored.unlink()
    killed, stop = [], threading.Event()
    threading.Thread(target=kill_a_busy_worker, args=(killed, stop), daemon=True).start()
    there = morrow.backtest(ROWS, ray=address, **options)
    stop.set()
    assert killed and all(any(each.glob("parcels/*/encoder.onnx")) for each in caches)
    for name in ("predictions", "stale"):
        pd.testing.assert_frame_equal(getattr(there, name), getattr(here, name), atol=1e-4, rtol=0)
    assert there.verdict == here.verdict and "ray" not in there.summary["settings"]


def test_fine_tuning_is_the_same(cluster, encoder, own_cache):
    options = {"encoder": encoder, "folds": 2, "epochs": 1, "strategies": "decay", "device": "cpu"}
    here = morrow.backtest(ROWS, **options).predictions
    shutil.rmtree(own_cache / "scores")
    there = morrow.backtest(ROWS, ray=cluster[0], **options).predictions
    columns = ["row", "strategy", "predicted", "confidence"]
    pd.testing.assert_frame_equal(there[columns], here[columns], atol=1e-4, rtol=0)
    assert any(path for cache in cluster[1] for path in cache.glob("parcels/*/model.safetensors"))
