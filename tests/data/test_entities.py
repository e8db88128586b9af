import pandas as pd
import pytest

import morrow
from morrow.data import limits
from morrow.data.entities import read_entities

ENTRIES = [("city", "Köln", "", ""), ("city", "NA", "Naples, FL", ""), ("room", "12", "", "")]
FRAME = pd.DataFrame(
    {"Slot": ["city", "city", "room"], "Value": ["Köln ", "NA", 12], "Canonical": [None, "Naples, FL", ""]}
)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", '\ufeffslot,value,canonical\r\ncity,Köln\r\n\r\ncity,NA,"Naples, FL"\r\nroom,12,\r\n,,\r\n'),
        ("a.csv", "My list\nEntity;Value;Canonical\ncity;Köln;\ncity;NA;Naples, FL\nroom;12;\n".encode("cp1252")),
        ("a.txt", "value\tslot\tcanonical\nKöln\tcity\t\nNA\tcity\tNaples, FL\n12\troom\t\n".encode("utf-16")),
        ("a.jsonl", FRAME.to_json(orient="records", lines=True)),
    ],
)
def test_tables_as_people_save_them(name, content, scratch):
    assert read_entities(scratch(name, content))[0].entries == ENTRIES


def test_a_frame_and_a_workbook(tmp_path):
    FRAME.to_excel(tmp_path / "a.xlsx", index=False)
    assert read_entities(FRAME)[0].entries == read_entities(tmp_path / "a.xlsx")[0].entries == ENTRIES


def test_a_rasa_project_whose_lists_are_in_files_of_their_own(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "cities.yml").write_text("nlu:\n- lookup: city\n  examples: |\n    - Oslo\n")
    (tmp_path / "data" / "nlu.yml").write_text("nlu:\n- intent: go\n  examples: |\n    - to [Oslo](city:Oslo)\n")
    expected = [("city", "Oslo", "", "")]
    assert read_entities(tmp_path / "data" / "cities.yml")[0].entries == read_entities(tmp_path)[0].entries == expected
    assert morrow.read(tmp_path).entries == expected
    assert "an entity list of 1 row" in morrow.check(tmp_path)["notes"][-1]


def test_a_header_alone_is_an_empty_list_and_an_unused_column_is_named(scratch):
    assert read_entities(scratch("a.csv", "slot,value\n"))[0].entries == read_entities([])[0].entries == []
    assert "not 'cannonical'" in read_entities(scratch("a.csv", "slot,value,cannonical\na,b,c\n"))[1][0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "a.csv has no entity list"),
        ("a.csv", "city,Oslo\ncity,Rome\n", "has the columns 'city', 'Oslo'. Give a table with the columns slot"),
        ("a.csv", "slot,value\ncity,Oslo\ncity\n", "line 3: the row has no value"),
        ("a.csv", "slot,value\n,Oslo\n", "line 2: the row has no slot"),
        ("a.csv", "slot,value\ncity,Paris, Texas\n", "line 2: 3 cells"),
        ("a.csv", "slot,value,pattern\nzip,1,2\n", "line 2: the row has both"),
        ("a.csv", "slot,pattern\nzip,[0-9\n", "line 2: the pattern '.0-9' is not a regular expression"),
        ("a.csv", "slot,regex\nzip,((a{999}){999}){999}\n", "line 2: the pattern .* has too many repeats"),
        ("a.jsonl", '{"slot": "city", "value": ["a", "b"]}', "line 1: a cell has several values"),
        ("a.yml", "nlu:\n- regex: zip\n  examples: |\n    - a\n    - (\n", "line 5: the pattern"),
        ("a.yml", "nlu:\n- lookup:\n  examples: |\n    - a\n", "line 2: a lookup item has no name"),
        ("a.yml", "nlu:\n- intent: a\n  examples: |\n    - a\n", "with lookup items"),
    ],
)
def test_a_mistake_is_refused_with_its_place(name, content, message, scratch):
    with pytest.raises(morrow.InputError, match=message):
        read_entities(scratch(name, content))


def test_the_size_is_limited(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ENTRIES", 2)
    with pytest.raises(morrow.InputError, match="has 3 entries, and the limit is 2"):
        read_entities(FRAME)
