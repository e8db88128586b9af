import json
import re
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from morrow.serve.rasa import to_rasa
from morrow.serve.responses import Prediction

JAZZ = {"text": "👞 Play some Jazz in the living room", "time": "2025-01-01"}


def rounded(value):
    return json.loads(json.dumps(value), parse_float=lambda number: pytest.approx(float(number), abs=1e-4))


def test_one_text_gets_what_the_library_gives(site):
    response = site.predict(**JAZZ).json()
    assert response == rounded(site.reloader.model.predict(JAZZ["text"], time=JAZZ["time"]))
    assert [JAZZ["text"][span["start"] : span["end"]] for span in response["spans"]] == ["Jazz", "living room"]


def test_optional_keys_are_absent_rather_than_null(site):
    keys = ["text", "label", "confidence", "spans", "model"]
    assert list(site.predict(**JAZZ, id=None).json()) == keys
    found = site.predict(texts=[JAZZ, {"text": "", "id": 1}]).json()["predictions"]
    assert list(map(list, found)) == [keys, ["id", *keys, "abstained"]]


def test_many_texts_keep_their_order_ids_and_times(site):
    texts = ["make it 21", {"text": "make it 21", "time": "2024-07-01", "id": 0}, {**JAZZ, "id": "007"}, ""]
    found = site.predict(texts=texts, time="2024-03-15").json()["predictions"]
    assert [row.pop("id", None) for row in found] == [None, 0, "007", None]
    sent = [("make it 21", "2024-03-15"), ("make it 21", "2024-07-01"), JAZZ.values(), ("", "2024-03-15")]
    assert found == [rounded(site.reloader.model.predict(text, time=time)) for text, time in sent]
    assert found[0]["confidence"] != found[1]["confidence"]
    assert site.predict(texts=[]).json() == {"predictions": []}


def test_without_a_time_the_clock_is_used(serve):
    site = serve()
    spy, before = site.spied(), np.datetime64("now", "s")
    site.predict(text="a")
    site.predict(texts=["b", {"text": "c", "time": ""}], time=None)
    site.post("/model/parse", json={"text": "d"})
    after = np.datetime64(datetime.now(UTC).replace(tzinfo=None))  # NumPy's "now" can lag by some milliseconds
    assert [before <= time <= after for time in spy.times] == [True] * 4
    site.predict(texts=[{"text": "e", "time": 1706761800}, {"text": "f", "time": "2024-01-31T23:30-05:00"}])
    assert spy.times[4:] == [np.datetime64("2024-02-01T04:30")] * 2


@pytest.mark.parametrize("path", ["/predict", "/model/parse"])
def test_half_an_emoji_is_accepted(site, path):
    assert site.post(path, content=rb'{"text": "jazz \ud83d"}').json()["text"] == "jazz \ufffd"


def test_rasa_parse(site):
    # Rasa's docs call it with curl's default type, that of a form.
    body = json.dumps({"text": JAZZ["text"], "message_id": "b2831e73"})
    parsed = site.post("/model/parse", content=body, headers={"content-type": "application/x-www-form-urlencoded"})
    parsed, own = parsed.json(), site.predict(text=JAZZ["text"]).json()
    assert parsed["text"] == JAZZ["text"]
    assert parsed["intent"] == parsed["intent_ranking"][0] == {"name": own["label"], "confidence": own["confidence"]}
    probabilities = [intent["confidence"] for intent in parsed["intent_ranking"]]
    assert probabilities == sorted(probabilities, reverse=True) and sum(probabilities) == pytest.approx(1, abs=1e-4)
    room = {"entity": "room", "value": "living room", "start": 24, "end": 35, "extractor": "morrow"}
    assert parsed["entities"][-1] == {**room, "confidence_entity": own["spans"][-1]["confidence"]}


def test_rasa_ranks_ten_at_most_and_none_without_labels():
    record = {"text": "a", "spans": []}
    parsed = to_rasa(record, np.arange(12) / 66, list("abcdefghijkl"), 0.5).model_dump()
    assert [intent["name"] for intent in parsed["intent_ranking"]] == ["nlu_fallback", *"lkjihgfed"]
    parsed = to_rasa({"text": "", "spans": []}, np.zeros(0), [], 0.5).model_dump(exclude_unset=True)
    assert (parsed["intent"], parsed["intent_ranking"]) == ({"name": None, "confidence": 0}, [])


@pytest.mark.parametrize(("flag", "threshold"), [(None, 0.999), (0.9999, 0.9999), (0, 0)])
def test_abstaining(serve, flag, threshold):
    site = serve(abstain=flag)
    site.reloader.model.manifest["threshold"] = 0.999
    response, parsed = site.predict(text="hm").json(), site.post("/model/parse", json={"text": "hm"}).json()
    assert (response["label"] is None) == ("abstained" in response) == bool(threshold)
    assert (parsed["intent"] == {"name": "nlu_fallback", "confidence": threshold}) == bool(threshold)
    assert site.get("/model").json()["threshold"] == threshold
    assert site.samples("morrow_abstentions_total") == {(): 2 if threshold else 0}
    assert set(response) <= set(Prediction.model_fields)


def test_an_empty_text_gets_no_label(serve):
    site = serve(abstain=0)
    assert site.predict(text=" ").json()["label"] is None
    assert site.post("/model/parse", json={"text": ""}).json()["intent"] == {"name": None, "confidence": 0}


def test_model_information_has_no_paths(serve, folder):
    site = serve()
    manifest = site.reloader.model.manifest
    manifest["settings"]["encoder"], manifest["notes"] = str(folder), [f"Read {folder}."]
    facts = site.get("/model")
    assert facts.json()["labels"] == ["PlayMusic", "SetCooling", "SetHeating"]
    assert (facts.json()["id"], facts.json()["target"]) == (manifest["id"], "2024-03")
    assert str(folder.parent) not in facts.text
    assert site.get("/health").json() == {"status": "ok", "model": manifest["id"]}
    assert site.head("/health").status_code == 200


def test_metrics_count_requests_under_bounded_labels(serve):
    site = serve()
    label = site.predict(**JAZZ).json()["label"]
    site.predict(text=1)
    for number in range(3):
        site.get(f"/unknown/{number}")
    counts = {("/predict", "200"): 1, ("/predict", "422"): 1, ("other", "404"): 3}
    assert site.samples("morrow_requests_total") == counts
    assert site.samples("morrow_request_seconds_count")["/predict",] == 2
    assert site.samples("morrow_predictions_total") == {(label,): 1}


def fits(value, schema, document):
    """Whether the keys of a JSON value, all the way down, are those that a schema allows and requires."""
    if "$ref" in schema:
        return fits(value, document["components"]["schemas"][schema["$ref"].rpartition("/")[2]], document)
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        return any(fits(value, choice, document) for choice in choices)
    kinds = {dict: "object", list: "array", str: "string", int: "integer number", float: "number", bool: "boolean"}
    if "type" in schema and schema["type"] not in kinds.get(type(value), "null"):
        return False
    if known := schema.get("properties"):
        keys_fit = set(schema["required"]) <= set(value) <= set(known)
        return keys_fit and all(fits(value[key], known[key], document) for key in value)
    return not isinstance(value, list) or all(fits(item, schema["items"], document) for item in value)


@pytest.mark.parametrize(
    ("path", "sent", "status"),
    [
        ("/predict", {**JAZZ, "id": 1}, 200),
        ("/predict", {"texts": ["a", {**JAZZ, "id": "b"}], "time": 1706761800}, 200),
        ("/predict", {"texts": "a"}, 422),
        ("/model/parse", {"text": JAZZ["text"]}, 200),
        ("/health", None, 200),
        ("/version", None, 200),
        ("/status", None, 200),
        ("/model", None, 200),
    ],
)
def test_openapi_describes_what_is_sent(site, path, sent, status):
    document, method = site.get("/openapi.json").json(), "post" if sent else "get"
    operation, response = document["paths"][path][method], site.request(method, path, json=sent)
    assert response.status_code == status
    assert fits(response.json(), operation["responses"][str(status)]["content"]["application/json"]["schema"], document)
    if sent:
        assert fits(sent, operation["requestBody"]["content"]["application/json"]["schema"], document) == (
            status == 200
        )


def test_no_page_comes_from_a_cdn(site):
    assert [site.get(path).status_code for path in ("/docs", "/redoc")] == [404, 404]


def test_the_requests_in_the_docs_succeed(site):
    page = (Path(__file__).parents[2] / "docs" / "serving.md").read_text("utf-8")
    examples = re.findall(r"curl localhost:5005(\S+) -d '(.*?)'", page, re.DOTALL)
    assert {site.post(path, content=body).status_code for path, body in examples} == {200}
