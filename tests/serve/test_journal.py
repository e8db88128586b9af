"""The journal's file: who can read it, what leaves it, and what survives a kill or a full disk."""

import random
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import psutil
import pytest

import morrow
from morrow.data.journal import file
from morrow.serve import journal as module


def files_of(journal):
    return sorted(journal.parent.glob(f"{journal.name}*"))


def content(journal):
    """Read in another process, since closing the file here would drop the server's locks."""
    return subprocess.run(["cat", *files_of(journal)], capture_output=True, check=True).stdout


def test_only_the_owner_can_read_new_files_or_old_ones(serve, journal):
    for _ in range(2):
        assert serve(journal=journal).feedback(text="a", label="x").status_code == 200
        assert [path.stat().st_mode & 0o777 for path in files_of(journal)] == [0o600] * 3
        for path in files_of(journal):
            path.chmod(0o666)


@pytest.mark.parametrize("kind", ["text", "byte", "database", "newer"])
def test_another_file_is_left_alone(kind, run, folder, journal):
    if kind in ("text", "byte"):
        journal.write_text("notes " * 200 if kind == "text" else "x")
    else:
        marks = f"PRAGMA application_id = {file.APPLICATION_ID}; PRAGMA user_version = 99;" * (kind == "newer")
        with closing(sqlite3.connect(journal)) as database:
            database.executescript(f"CREATE TABLE entries (a); {marks}")
    journal.chmod(0o644)
    before = journal.read_bytes()
    for command in (["serve", folder, "--port", 0, "--journal"], ["check"], ["score"], ["forget", journal]):
        status, _, error = run(*command, journal)
        assert status == 2 and error.count("\n") == 1
        assert f"{journal} is {'a journal from a newer' if kind == 'newer' else 'not a Morrow journal'}" in error
    assert (journal.read_bytes(), journal.stat().st_mode & 0o777, files_of(journal)) == (before, 0o644, [journal])


def test_bad_settings(run, folder, tmp_path):
    for flags, words in [
        (["--journal", tmp_path / "a.csv"], ".db"),
        (["--journal", folder / "a.db"], "model's folder"),
        (["--retention", 5], "Give --journal"),
        (["--journal", tmp_path / "a.db", "--label-retention", 0], "--label-retention"),
    ]:
        status, _, error = run("serve", folder, "--port", 0, *flags)
        assert status == 2 and words in error
    assert not list(tmp_path.rglob("a.*"))


def test_answers_are_written_in_the_background_and_at_shutdown(serve, journal, until, monkeypatch):
    site = serve(journal=journal)
    site.predict(texts=["a"] * 600)
    until(lambda: site.samples("morrow_journal_answers_total") == {(): 600})
    monkeypatch.setattr(module, "WRITE_SECONDS", 1000)
    site = serve(journal=journal.with_name("other.db"))
    site.predict(text="last")
    site.stop()
    site.thread.join()
    assert list(morrow.read(journal.with_name("other.db")).texts) == ["last"]


@pytest.mark.parametrize(("options", "left"), [({}, ["labelled"]), ({"label_retention": 365}, [])])
def test_labels_expire_only_if_asked(options, left, serve, journal, monkeypatch):
    site = serve(journal=journal, **options)
    site.predict(texts=[{"text": text, "id": text, "time": "2001-01-01"} for text in ("labelled", "private")])
    site.feedback(id="labelled", label="x")
    start, revision = module.now(), site.journal.revision()
    for days, kept in [(89, ["labelled", "private"]), (91, ["labelled"]), (366, left)]:
        monkeypatch.setattr(module, "now", lambda days=days: start + days * module.DAY)
        site.journal.expire()
        with file.reading(journal) as database:
            assert [text for (text,) in database.execute("SELECT text FROM entries")] == kept
    assert b"private" not in content(journal) and (site.journal.revision() == revision) == bool(left)


def test_forgotten_rows_leave_no_trace_even_after_moving_between_pages(serve, journal, run):
    site, draw = serve(journal=journal), random.Random(0)
    site.predict(texts=[{"id": f"id-{n}-", "text": f"secret-{n}- " * draw.randint(1, 9)} for n in range(600)])
    for size in (40, 300):
        site.feedback(*({"id": f"id-{n}-", "label": "x" * draw.randint(1, size)} for n in draw.sample(range(600), 500)))
    gone = draw.sample(range(600), 300)
    assert site.post("/forget", json={"ids": [f"id-{n}-" for n in gone[1:]] + ["no"]}).json() == {"deleted": 299}
    assert run("forget", journal, f"id-{gone[0]}-")[:2] == (0, f"Erased 1 row from {journal}.\n")
    found = content(journal)
    assert [n for n in range(600) if b"secret-%d-" % n not in found and b"id-%d-" % n not in found] == sorted(gone)
    assert site.feedback(id=f"id-{gone[0]}-", label="x").status_code == 404


def test_a_deletion_that_a_reader_holds_up_is_finished_by_a_retry(serve, journal, monkeypatch):
    monkeypatch.setattr(file, "BUSY_SECONDS", 0.01)
    site = serve(journal=journal)
    site.feedback(id=1, text="private", label="x")
    with file.reading(journal) as database:
        database.execute("BEGIN")
        database.execute("SELECT * FROM entries").fetchall()
        assert "not yet erased" in site.post("/forget", json={"ids": [1]}).json()["error"]
    assert site.post("/forget", json={"ids": [1]}).status_code == 200 and b"private" not in content(journal)


def test_a_full_disk_refuses_feedback_and_bounds_the_queue(serve, journal, monkeypatch, capfd):
    site = serve(journal=journal)
    monkeypatch.setattr(module, "MAX_QUEUE_SIZE", 20_000)

    def limit_pages(pages):
        with site.journal._writing() as store:
            store._database.execute(f"PRAGMA max_page_count = {pages}")

    limit_pages(1)
    assert {site.predict(text="private " * 1000, id=n).status_code for n in range(3)} == {200}
    assert site.feedback(id=0, label="x").status_code == 507
    assert site.get("/health").json()["journal"] == "failing"
    assert [site.samples(f"morrow_journal_{name}")[()] for name in ("failing", "queue", "dropped_total")] == [1, 2, 1]
    limit_pages(1_000_000)
    assert [site.feedback(id=n, label="x").status_code for n in range(3)] == [200, 200, 404]
    assert site.get("/health").json()["journal"] == "ok"
    log = capfd.readouterr().err
    assert (log.count("cannot be written"), log.count("written again"), log.count("private")) == (1, 1, 0)


def test_no_label_is_acknowledged_into_a_file_that_was_removed(serve, journal):
    site = serve(journal=journal)
    journal.unlink()
    assert (site.feedback(text="a", label="x").status_code, site.predict(text="a").status_code) == (503, 200)


@contextmanager
def process_with_file_limit(folder, journal, size):
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, -1))"
    script = f"import morrow.cli, morrow.serve.server; {limit}; morrow.cli.main()"
    command = [sys.executable, "-B", "-c", script, "serve", folder, "--port", "0", "--journal", journal]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line for line in process.stderr if line.startswith("Serving")).split()[-1]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                yield psutil.Process(process.pid), client
        finally:
            process.terminate()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux changes another process's limits.")
def test_it_starts_and_predicts_when_writes_fail_and_then_recovers(folder, journal):
    with process_with_file_limit(folder, journal, 10_000) as (process, client):
        for number in range(2):  # first at the start, and then with the journal open
            assert client.post("/predict", json={"text": "a", "id": number}).status_code == 200
            assert client.post("/feedback", json={"id": number, "label": "x"}).status_code in (503, 507)
            process.rlimit(psutil.RLIMIT_FSIZE, (-1, -1))
            assert client.post("/feedback", json={"id": number, "label": "y"}).json()["status"] == "added"
            process.rlimit(psutil.RLIMIT_FSIZE, (10_000, -1))
    assert list(morrow.read(journal).labels) == ["y", "y"]


def test_kills_under_load_lose_no_acknowledged_label(folder, python, tmp_path):
    script = Path(__file__).parents[2] / "benchmarks" / "journal.py"
    done = python(script, folder, "--kills", 3, "--seconds", 0)
    assert done.returncode == 0, done.stderr
    kills, acknowledged, lost, integrity = done.stdout.splitlines()[2].strip("| ").split(" | ")
    assert (kills, lost, integrity) == ("3", "0", "ok") and int(acknowledged.replace(",", "")) >= 3
