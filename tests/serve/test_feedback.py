import json
import re
from pathlib import Path

import numpy as np
import pytest

import morrow

JAZZ = "👞 Play some Jazz in the living room"
GENRE = {"start": 12, "end": 16, "label": "genre"}


@pytest.fixture
def site(serve, journal):
    return serve(journal=journal)


def stored(journal):
    rows = morrow.read(journal)
    return list(zip(rows.ids, rows.texts, rows.labels, strict=True))


def test_without_a_journal_nothing_is_kept_and_feedback_says_so(serve, tmp_path):
    site = serve()
    assert site.journal is None and "id" not in site.predict(text="a").json()
    assert "id" not in site.post("/model/parse", json={"text": "a", "message_id": "m"}).json()
    response = site.feedback(id=1, label="a")
    assert response.status_code == 404 and "--journal" in response.json()["error"]
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_label_is_added_repeated_and_corrected(site, journal):
    row_id = site.predict(text=JAZZ, time="2024-03-05T10:00:00.000001Z").json()["id"]
    receipts = [site.feedback(id=row_id, label=label).json() for label in ("PlayMusic", "play music", "Other")]
    assert [(each["status"], each["label"], each["new_names"]) for each in receipts] == [
        ("added", "PlayMusic", []),
        ("unchanged", "PlayMusic", []),
        ("corrected", "Other", ["Other"]),
    ]
    assert site.feedback(id=row_id, spans=[GENRE]).json()["label"] == "Other"
    rows = morrow.read(journal)
    assert (stored(journal), rows.spans[0]) == ([(row_id, JAZZ, "Other")], ((12, 16, "genre"),))
    assert rows.times[0] == np.datetime64("2024-03-05T10:00:00.000001")
    assert site.samples("morrow_feedback_total") == {("added",): 1, ("unchanged",): 1, ("corrected",): 2}
    assert site.samples("morrow_journal_answers_total") == {(): 1}


def test_feedback_finds_every_prediction_at_once(site, journal):
    def both(number):
        row_id = site.predict(text=f"play {number}").json()["id"]
        return site.feedback(id=row_id, label=f"label {number}").status_code

    assert set(site.pool.map(both, range(60))) == {200}
    assert {(text, label) for _, text, label in stored(journal)} == {(f"play {n}", f"label {n}") for n in range(60)}


def test_whole_rows_and_lists(site, journal):
    site.predict(texts=[{"text": "a\0b", "id": 17}, "unlabelled"])
    items = [{"id": "17", "label": 2}, {"text": "new", "label": "x"}, {"id": "w", "text": "own", "label": "y"}]
    first, second, *_ = site.feedback(*items, {"id": "w", "label": "z", "time": "2020-01-02", "spans": None}).json()
    rows = stored(journal)
    assert rows[0] == ("17", "a\0b", "2") and rows[1][1:] == ("unlabelled", None) and first["id"] == "17"
    assert rows[2:] == [(second["id"], "new", "x"), ("w", "own", "z")]
    assert morrow.read(journal).times[3] == np.datetime64("2020-01-02")


def test_a_list_is_stored_whole_or_not_at_all(site, journal):
    site.predict(text="a", id=1)
    response = site.feedback({"id": 1, "label": "x"}, {"text": "b", "label": "x"}, {"id": 2, "label": "x"})
    assert response.status_code == 404 and response.json()["error"].startswith("At '[2]': ")
    assert stored(journal) == [("1", "a", None)]


def test_a_repeated_id(site, journal):
    site.predict(texts=[{"text": "first", "id": 1}] * 2)
    site.predict(text="second", id="1")
    site.feedback(id=1, label="of second")
    site.feedback(id=1, text="first", label="of first")
    assert stored(journal) == [("1", "first", "of first"), ("1", "second", "of second")]
    site.predict(text="first", id=1)
    assert site.feedback(id=1, label="again").json()["status"] == "corrected"
    assert [label for *_, label in stored(journal)] == ["again", "of second"]


def test_an_answer_is_replaced_only_until_its_row_has_a_label(site, journal, put):
    models = [site.predict(text="a", id=1).json()["model"], site.predict(text="b", id=2).json()["model"]]
    site.feedback(id=1, label="x")
    site.reloader.model = morrow.load(put("frozen", "newer"))
    newer = site.predict(texts=[{"text": "a", "id": 1}, {"text": "b", "id": 2}]).json()["predictions"][0]["model"]
    site.feedback(id=2, label="x")
    assert [(line["model"], line["rows"]) for line in morrow.score(journal)["models"]] == [(models[0], 1), (newer, 1)]


def test_rasa_answers_are_kept_but_button_payloads_are_not(site, journal):
    bodies = [{"text": "a", "message_id": "m"}, {"text": "b", "message_id": [1]}, {"text": "/restart"}]
    own, generated, payload = (site.post("/model/parse", json=body).json() for body in bodies)
    assert site.feedback({"id": own["id"], "label": "x"}, {"id": generated["id"], "label": "y"}).status_code == 200
    assert "id" not in payload and stored(journal) == [("m", "a", "x"), (generated["id"], "b", "y")]


def test_the_label_map_is_applied_exactly_once(serve, folder, journal):
    manifest = json.loads((folder / "manifest.json").read_text())
    other = next(label for label in manifest["labels"] if label != "PlayMusic")
    mapping = {"song": "PlayMusic", "PlayMusic": other, "junk": "", "style": "genre"}
    manifest["settings"]["label_map"] = mapping
    (folder / "manifest.json").write_text(json.dumps(manifest))
    site = serve(journal=journal)
    items = [{"text": JAZZ, "label": label, "spans": [GENRE | {"label": "Style"}]} for label in ("Song", "PlayMusic")]
    receipts = site.feedback(*items, {"text": "a", "label": "junk"}).json()
    assert [each["label"] for each in receipts] == ["PlayMusic", "PlayMusic", None]
    assert receipts[0]["spans"] == [GENRE]
    assert list(site.journal.labelled()[0].labels) == ["PlayMusic"] * 2
    assert list(morrow.read(journal, label_map=mapping).labels) == ["PlayMusic", "PlayMusic", None]


BAD = [
    (b"", 400, '{"id": "...", "label": "..."}'),
    (b'"private"', 422, "not a JSON object"),
    (b'{"label": "a"}', 422, "give the `id`"),
    (b'{"id": 1}', 422, "give the true `label`"),
    (b'{"id": 1, "label": " "}', 422, "blank"),
    (b'{"id": 1, "labels": ["a", "b"]}', 422, "multi-label"),
    (b'{"id": 1, "label": ["a", "b"]}', 422, "Multi-label"),
    (b'{"id": 1, "label": "[a, b]"}', 422, "list of labels"),
    (b'{"id": 1, "label": "a", "model": "morrow-0123456789ab"}', 422, "`label` and `spans`"),
    (b'{"id": 1, "spans": "private"}', 422, '"start": 5'),
    (b'{"id": 1, "spans": [{"start": 0, "end": 99, "label": "a"}]}', 422, "outside a text of 7"),
    (b'{"id": 1, "spans": [[0, 3, "a"], [2, 5, "b"]]}', 422, "overlap"),
    (b'{"id": 1, "spans": [null]}', 422, "found the span"),
    (b'{"id": 2, "label": "a"}', 404, "Send `text`"),
    (b'{"text": "private", "label": "a", "time": "03/04/2024"}', 422, "'time'"),
    (b'[{"id": 1, "label": "a"}, 3]', 422, "At '[1]': give an object"),
    (b'[{"id": 1, "label": "a"}, {"id": 1}]', 422, "At '[1]': give the true"),
    (b"[%b{}]" % (b'{"id": 1, "label": "a"},' * 1000), 422, "several requests"),
]


def test_bad_feedback_gets_one_message_and_changes_nothing(site, journal, capfd):
    site.predict(text="private", id=1)
    site.journal.flush()
    capfd.readouterr()
    for body, status, words in BAD:
        response = site.post("/feedback", content=body)
        assert response.status_code == status and words in response.json()["error"], (body[:80], response.text)
        assert "texts" not in response.json()["error"]
    assert "give a list" in site.post("/forget", json={"ids": 1}).json()["error"]
    assert capfd.readouterr() == ("", "") and stored(journal) == [("1", "private", None)]
    halves = rb'{"id": "\ud83d", "text": "\ud83d", "label": "\ud83d", "spans": [[0, 1, "\ud83d"]]}'
    assert site.post("/feedback", content=halves).json()["new_names"] == ["\ufffd"]


def test_the_routes_need_the_token_and_are_described(serve, journal):
    site = serve(journal=journal, token="abc")
    assert [site.post(path, json={}).status_code for path in ("/feedback", "/forget")] == [401, 401]
    document = site.get("/openapi.json").json()
    operation = document["paths"]["/feedback"]["post"]
    assert "security" in operation and {"200", "404", "422", "503", "507"} <= set(operation["responses"])
    assert set(document["components"]["schemas"]["Feedback"]["properties"]) == {"id", "text", "time", "label", "spans"}


def test_the_requests_in_the_docs_succeed(site):
    page = (Path(__file__).parents[2] / "docs" / "feedback.md").read_text("utf-8")
    examples = re.findall(r"curl localhost:5005(\S+) -d '(.*?)'", page, re.DOTALL)
    assert {site.post(path, content=body).status_code for path, body in examples} == {200}


def test_the_cursor_and_the_revision(site):
    journal = site.journal
    assert (len(journal.labelled()[0]), journal.labelled()[1]) == (0, 0)
    site.predict(texts=[{"text": text, "id": text, "time": "2024-03-05"} for text in ("a", "b", "c", "d")])
    site.feedback({"id": "b", "label": "x"}, {"id": "a", "spans": []})
    rows, cursor = journal.labelled()
    assert (list(rows.ids), list(rows.labels), list(rows.spans)) == (["b", "a"], ["x", None], [None, ()])
    assert list(rows.times) == [np.datetime64("2024-03-05")] * 2

    first = journal.revision()
    site.feedback({"id": "b", "label": "x"}, {"id": "c", "label": "y"})
    site.post("/forget", json={"ids": ["d"]})
    later, cursor = journal.labelled(cursor)
    assert (list(later.ids), journal.revision(), journal.labelled(cursor)[1]) == (["c"], first, cursor)

    site.feedback(id="b", label="z")
    corrected, cursor = journal.labelled(cursor)
    second = journal.revision()
    assert (list(corrected.labels), corrected.rows[0]) == (["z"], rows.rows[0]) and second != first
    site.post("/forget", json={"ids": ["b"]})
    site.feedback(text="e", label="x")
    assert list(journal.labelled(cursor)[0].texts) == ["e"] and journal.revision() not in (first, second)
