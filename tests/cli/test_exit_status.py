"""Exit status 1 means a failed gate or drift, and nothing else."""

import errno
import sqlite3
import sys

import pytest

import morrow

FAILURES = [
    MemoryError(),
    RuntimeError("a bug"),
    OSError(errno.ENOSPC, "No space left on device"),
    BrokenPipeError(errno.EPIPE, "Broken pipe"),
    EOFError(),
    SystemExit(1),
    BaseException("a panic in a Rust library"),
]


@pytest.mark.parametrize("failure", FAILURES, ids=repr)
@pytest.mark.parametrize("command", [["evaluate", "--against", "old"], ["drift", "--history", "old.csv"]])
def test_a_crash_exits_with_3(command, failure, run, monkeypatch):
    def crash(*_, **__):
        raise failure

    monkeypatch.setattr(morrow, command[0], crash, raising=False)
    # Typer wraps both streams after a broken pipe, and this puts them back.
    monkeypatch.setattr("sys.stdout", sys.stdout)
    monkeypatch.setattr("sys.stderr", sys.stderr)
    assert run(*command, "model", "new.csv")[0] == 3


def test_a_full_cache_disk_exits_with_3(saved, traffic_file, tmp_path, run, monkeypatch):
    def connect(*arguments, original=sqlite3.connect, **options):
        store = original(*arguments, **options)
        store.execute("PRAGMA max_page_count = 3")
        return store

    monkeypatch.setenv("MORROW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sqlite3, "connect", connect)
    status, _, said = run("suggest", saved, traffic_file, "--out", tmp_path / "sheet.csv")
    assert status == 3 and "disk space" in said and "Traceback" not in said


def test_too_little_memory_is_not_blamed_on_the_model(saved, traffic_file, run, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("Exception during initialization: std::bad_alloc")

    monkeypatch.setattr("onnxruntime.InferenceSession", fail)
    monkeypatch.setattr("morrow.features.encoder_files._IN_USE", {})  # or an open model would share its session
    status, _, said = run("evaluate", saved, traffic_file)
    assert status == 3 and "out of memory" in said and "Retrain" not in said


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no __cxa_atexit")
@pytest.mark.parametrize(
    ("outcome", "status"),
    [
        ("ctypes.CDLL(None).exit(1)", 3),
        ("Namespace(summary={}, drifted=True)", 1),
        ("Namespace(summary={}, drifted=False)", 0),
    ],
)
def test_a_native_library_that_ends_the_process_is_a_crash(outcome, status, python):
    """OpenBLAS calls `exit(1)` when it cannot allocate memory."""
    script = f"""
import ctypes, runpy, morrow
from argparse import Namespace
morrow.drift = lambda *_, **__: {outcome}
runpy.run_module("morrow")
"""
    done = python("-c", script, "drift", "model", "new.csv", "--history", "old.csv", "--json")
    assert (done.returncode, done.stdout) == (status, "" if status == 3 else "{}\n")


def test_a_path_that_cannot_be_written_is_bad_input(saved, traffic_file, run):
    status, _, said = run("predict", saved, traffic_file, "--out", f"{'a' * 300}.csv")
    assert status == 2 and "Check the path" in said and "Traceback" not in said
