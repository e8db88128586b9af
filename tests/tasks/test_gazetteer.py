"""Decoding with an entity list, on emissions that are written by hand."""

import numpy as np
import pytest
import regex

from morrow.tasks import Spans
from morrow.tasks.gazetteer import Gazetteer

SLOTS = ["city", "city[role=to]", "device", "zip code"]


def decode(text, entries, scores=(), label_map=None):
    """Each word scores 0 as O and -20 as anything else, unless `scores` has its (word, tag)."""
    task, words = Spans(SLOTS), list(regex.finditer(r"\p{Han}|[\w--\p{Han}]+|\S", text, regex.V1))
    emissions = [[dict(scores).get((word[0], tag), -20 * (tag != "O")) for tag in task.tags] for word in words]
    task = task.with_gazetteer(Gazetteer([(*entry, "", "")[:4] for entry in entries], SLOTS, label_map or {}))
    (spans,), (margin,) = task.decode([text], [[word.span() for word in words]], [np.float32(emissions)])
    return [(span["text"], span["label"], span["value"]) for span in spans], margin


def found(*arguments, **keywords):
    return decode(*arguments, **keywords)[0]


def test_a_listed_word_is_an_entity_only_where_one_fits():
    scores = {("Nice", "B-city"): -0.5}
    assert found("nice weather in Nice", [], scores) == []
    assert found("nice weather in Nice", [("city", "NICE")], scores) == [("Nice", "city", "NICE")]


@pytest.mark.parametrize("others", [[], [("device", "Philips"), ("device", "Philips Hue"), ("city", "Hue")]])
def test_a_listed_name_is_not_cut_however_sure_the_model_is(others):
    entries, scores = [*others, ("device", "Philips Hue Go", "light.go")], {("philips", "B-device"): 30}
    assert found("dim philips hue go now", entries, scores) == [("philips hue go", "device", "light.go")]
    assert found("dim philips hue go now", entries) == []


def test_a_listed_name_does_not_split_a_longer_one():
    scores = {("New", "B-city"): 5, ("York", "I-city"): 5, ("Mills", "I-city"): 5}
    entries = [("city", "New York"), ("city", "York Mills"), ("city", "York")]
    assert found("New York Mills", entries, scores) == [("New York Mills", "city", "New York Mills")]


def test_the_margin_for_a_cascade_is_that_of_the_decision_with_the_list():
    scores = {("Nice", "B-city"): -1.6}
    assert decode("Nice", [], scores)[1] == pytest.approx(1.6, abs=1e-3)
    assert decode("Nice", [("city", "Nice")], scores)[1] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    ("listed", "typed"),
    [
        ("Große  Straße", "GROSSE\tSTRASSE"),
        ("Saint Malo", "saint   malo"),
        ("Café Bar", "cafe\u0301 bar"),
        ("L'Aquila", "l’aquila"),
        ("Room 12", "ｒｏｏｍ １２"),
        ("北京", "北京"),
    ],
)
def test_case_spacing_and_unicode_forms_are_ignored(listed, typed):
    scores = {(regex.match(r"\p{Han}|\w+", typed)[0], "B-city"): 1}
    assert found(f"👞  to {typed} now", [("city", "a\0b"), ("city", listed)], scores) == [(typed, "city", listed)]


def test_an_entry_holds_for_every_role_and_for_other_spellings_of_its_slot():
    scores = {("Bergen", "B-city[role=to]"): -1, ("0150", "B-zip code"): -0.5}
    entries = [("town", "Bergen"), ("Zip Code", "0150"), ("planet", "Mars")]
    expected = [("Bergen", "city[role=to]", "Bergen"), ("0150", "zip code", "0150")]
    assert found("Bergen 0150", entries, scores, {"town": "city"}) == expected


def test_which_value_a_span_gets():
    scores = {(word, "B-city"): 9 for word in ("nyc", "la", "oslo", "Rome")} | {("gotham", "B-city"): -1}
    entries = [("city", "NYC", "old"), ("city", "NYC", "New York"), ("city", "nyc"), ("", "NYC", "for any slot")]
    entries += [("", "LA", "Los Angeles"), ("device", "LA", "lamp"), ("city", "Oslo"), ("", "Gotham", "nyc")]
    values = [value for _, _, value in found("nyc la oslo Rome gotham", entries, scores)]
    assert values == ["New York", "Los Angeles", "Oslo", "Rome", "nyc"]


def test_a_pattern_matches_whole_words():
    scores = {(word, "B-zip code"): -2 for word in ("12345", "1234567", "ab")}
    entries = [("zip code", "", "", r"\d{5}\s?"), ("zip code", "", "uk", r"AB-\d"), ("city", "", "", "x*")]
    assert found("12345 1234567 ab-1", entries, scores) == [("12345", "zip code", "12345"), ("ab-1", "zip code", "uk")]


def test_a_pattern_that_backtracks_without_end_is_skipped_and_named_once(capsys):
    gazetteer = Gazetteer([("city", "", "", r"(a|aa)+$"), ("city", "", "", "!")], SLOTS)
    for _ in range(2):
        assert [match[:2] for match in gazetteer.matches("a" * 80 + "!", [(0, 80), (80, 81)])] == [(1, 1)]
    assert capsys.readouterr().err.count("(a|aa)+$") == 1
