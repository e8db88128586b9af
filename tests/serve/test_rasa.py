"""The server as Rasa's clients use it."""

from itertools import permutations

import numpy as np
import pytest

import morrow
from morrow.serve.payloads import resolve_payload
from morrow.serve.rasa import to_rasa

LABELS = ["faq/hours", "faq/price", "greet", "small talk/age"]


def parse(probabilities, threshold=None):
    parsed = to_rasa({"text": "a", "spans": []}, np.array(probabilities), LABELS, threshold)
    return parsed.model_dump(exclude_unset=True)


def test_a_retrieval_intent_is_ranked_by_the_sum_of_its_labels():
    parsed = parse([0.15, 0.35, 0.4, 0.1], threshold=0.45)
    assert parsed["intent"] == {"name": "faq", "confidence": 0.5, "full_retrieval_intent_name": "faq/price"}
    assert [tuple(each.values()) for each in parsed["intent_ranking"]] == [
        ("faq", 0.5),
        ("greet", 0.4),
        ("small talk", 0.1),
    ]
    selector, price = parsed["response_selector"], {"intent_response_key": "faq/price", "confidence": 0.7}
    assert selector["all_retrieval_intents"] == ["faq", "small talk"]
    assert selector["faq"] == {
        "response": {**price, "utter_action": "utter_faq/price", "responses": [{"text": "faq/price"}]},
        "ranking": [price, {"intent_response_key": "faq/hours", "confidence": 0.3}],
    }
    assert parse([0.15, 0.35, 0.4, 0.1], threshold=0.6)["intent"] == {"name": "nlu_fallback", "confidence": 0.6}
    assert parse([0, 0, 1, 0])["intent"] == {"name": "greet", "confidence": 1}


@pytest.mark.parametrize(
    ("text", "intent", "confidence", "entities"),
    [
        ("/restart", "restart", 1, []),
        (" /small talk \n", "small talk", 1, []),
        ('/inform{"city":"Oslo"}', "inform", 1, [("city", "Oslo")]),
        (
            '/inform@0.4{"n": [1, null], "at": {"a": true}} rest',
            "inform",
            0.4,
            [("n", 1), ("n", None), ("at", {"a": True})],
        ),
        ('/inform {"city": "a@b"}', "inform", 1, [("city", "a@b")]),
        ("/inform@7", "inform", 1, []),
        ("/inform@1.2.3", "inform", 0, []),
        ("/inform{city: Oslo}", "inform", 1, []),
        ('/inform{"a": "\\ud800", "b": NaN}', "inform", 1, []),
        ('/inform{"a": ' + "[" * 5000 + "]" * 5000 + "}", "inform", 1, []),
    ],
    ids=lambda value: str(value)[:40],
)
def test_payloads(text, intent, confidence, entities):
    parsed = resolve_payload(text, LABELS)
    assert [(each.name, each.confidence) for each in (parsed.intent, *parsed.intent_ranking)] == [
        (intent, confidence)
    ] * 2
    assert [(each.entity, each.value) for each in parsed.entities] == entities


def test_a_payload_can_name_a_response_and_other_texts_are_classified():
    assert resolve_payload("/faq/price", LABELS).intent.full_retrieval_intent_name == "faq/price"
    assert not any(resolve_payload(text, LABELS) for text in ("/", "/etc/hosts", "/tmp is full", "a /greet", "/{}"))


def test_a_payload_over_http_skips_the_model(serve):
    site, text = serve(abstain=1), '/inform{"city":"Oslo"}'
    spy, intent = site.spied(), {"name": "inform", "confidence": 1}
    entity = {"entity": "city", "value": "Oslo", "start": 7, "end": 22, "extractor": "RegexMessageHandler"}
    parsed = site.post("/model/parse", json={"text": text}).json()
    assert parsed == {"text": text, "intent": intent, "intent_ranking": [intent], "entities": [entity]}
    assert not spy.batches


def test_the_token_in_the_body(serve):
    site = serve(token="12345", max_bytes=4000)

    def status(token, path="/model/parse", **more):
        return site.post(path, json={"token": token, "text": "hi", "message_id": None}, **more).status_code

    assert [status(token) for token in ("12345", 12345, "1234", None, ["12345"], "")] == [200, 200, *[401] * 4]
    assert status(None, params={"token": "12345"}) == status("12345", headers={"authorization": "Basic YTpi"}) == 200
    assert status("12345", "/predict") == status("12345", headers={"authorization": "Bearer 1"}) == 401
    bodies = (b"", b"[]", b"\xff", b"[" * 3000, b'{"token": "\\ud800"}', b" " * 4001, b'{"token": "12345"}')
    assert [site.post("/model/parse", content=body).status_code for body in bodies] == [*[401] * 5, 413, 422]


def test_a_client_that_leaves_before_its_token_is_no_failure(serve, until, capsys):
    site = serve(token="abc")
    site.headers["authorization"] = "Bearer abc"
    with site.connect() as connection:
        connection.sendall(b"POST /model/parse HTTP/1.1\r\nhost: localhost\r\ncontent-length: 20\r\n\r\n{")
    until(lambda: ("/model/parse", "499") in site.samples("morrow_requests_total"))
    assert "failed" not in capsys.readouterr().err


def test_version_is_public_and_status_is_not(serve):
    site = serve(token="abc")
    assert site.get("/version").json() == {
        "version": site.server.service.version,
        "minimum_compatible_version": "0.1.0",
    }
    assert site.get("/status").status_code == 401
    expected = {"model_file": "model", "model_id": site.reloader.model.id, "num_active_training_jobs": 0}
    assert site.get("/status", params={"token": "abc"}).json() == expected


def test_roles_groups_and_synonyms_from_training_data_to_the_response(encoder, serve, tmp_path):
    start, end = '{"entity": "room", "role": "from"}', '{"entity": "room", "role": "to", "group": 2}'
    rooms = permutations(["kitchen", "office", "hall", "attic", "bedroom"], 2)
    examples = "".join(
        f"    - from [{a}]{start} to [{b}]{end}\n    - to [{b}]{end} from [{a}]{start}\n" for a, b in rooms
    )
    synonym = "- synonym: loft\n  examples: |\n    - attic\n"
    (tmp_path / "nlu.yml").write_text(f"nlu:\n{synonym}- intent: move\n  examples: |\n{examples}")
    options = {"learning_rate": 0.003, "head_learning_rate": 0.005, "epochs": 60, "batch_size": 8, "patience": 0}
    model = morrow.train(tmp_path / "nlu.yml", encoder=encoder, out=tmp_path / "bot", **options)
    text, site = "to attic from hall", serve(tmp_path / "bot")
    spans = site.predict(text=text).json()["spans"]
    assert spans == model.predict(text)["spans"]
    first, second = (span.pop("confidence") for span in spans)
    assert spans == [
        {"start": 3, "end": 8, "label": "room", "text": "attic", "value": "loft", "role": "to", "group": "2"},
        {"start": 14, "end": 18, "label": "room", "text": "hall", "value": "hall", "role": "from"},
    ]
    room = {"entity": "room", "extractor": "morrow"}
    assert site.post("/model/parse", json={"text": text}).json()["entities"] == [
        {
            **room,
            "start": 3,
            "end": 8,
            "value": "loft",
            "role": "to",
            "group": "2",
            "processors": ["EntitySynonymMapper"],
        }
        | dict.fromkeys(["confidence_entity", "confidence_role", "confidence_group"], first),
        {**room, "start": 14, "end": 18, "value": "hall", "role": "from"}
        | dict.fromkeys(["confidence_entity", "confidence_role"], second),
    ]
    assert model.evaluate(tmp_path / "nlu.yml", all_periods=True, label_map={"room": "place"})["new_labels"] == []
