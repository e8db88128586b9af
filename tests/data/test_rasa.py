import os
import subprocess
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import morrow
from morrow.data.read import read_corpus
from morrow.settings import Settings

NLU = """\
version: "3.1"
nlu:
- intent: travel
  examples: |
    - 👞 to [Oslo](city)
    - to [NYC](city:New York) [sic]
    # not an example
    - to [NYC]{"entity": "city", "role": "to", "value": "New York"} on [friday](trip.day)
    - via [Oslo][{"entity": "city"}, {"entity": "stop"}]
- synonym: New York
  examples: |
    - NYC
- regex: zip
  examples: |
    - [0-9]{5}
- lookup: city
  examples: |
    - Bergen
- intent: yes
  metadata: &batch {date: 2024-01-05, topic: chat}
  examples:
  - text: |
      sure
  - text: no
    metadata: {date: 2024-02-06}
- intent: 01
  metadata: {<<: *batch}
  examples:
  - one
"""


def test_every_form_of_entity_and_example(scratch, rows_of, days_of):
    corpus = morrow.read(scratch("nlu.yml", NLU))
    assert rows_of(corpus) == [
        ("👞 to Oslo", "travel", [("Oslo", "city")]),
        ("to NYC [sic]", "travel", [("NYC", "city")]),
        ("to NYC on friday", "travel", [("NYC", "city[role=to]"), ("friday", "trip.day")]),
        ("via Oslo", "travel", [("Oslo", "city")]),
        ("sure", "yes", []),
        ("no", "yes", []),
        ("one", "01", []),
    ]
    assert days_of(corpus) == ["NaT"] * 4 + ["2024-01-05", "2024-02-06", "2024-01-05"]
    assert corpus.notes == ("Kept only the first entity of 1 span with several.",)
    synonyms = {("", "NYC", "New York", ""), ("", "New York", "New York", "")}
    assert set(corpus.entries) == {*synonyms, ("zip", "", "", "[0-9]{5}"), ("city", "Bergen", "", "")}


def test_roles_follow_a_label_map_and_are_left_out_for_a_model_without_any(scratch):
    path = scratch("nlu.yml", NLU)
    assert morrow.read(path, label_map={"city": "town"}).slot_names == ["town", "town[role=to]", "trip.day"]
    assert morrow.read(path, label_map={"city[role=to]": "city"}).slot_names == ["city", "trip.day"]
    assert morrow.read(path, label_map={"city": ""}).slot_names == ["trip.day"]
    assert read_corpus(path, Settings(), {}, known=["travel", "city"]).slot_names == ["city", "trip.day"]


def test_roles_in_a_column_of_spans():
    span = {"start": 0, "end": 4, "label": "city", "role": None, "group": 1.0}
    assert morrow.read([{"text": "Oslo", "spans": [span]}]).slot_names == ["city[group=1]"]


def test_a_file_that_a_yaml_library_has_written_again(scratch, rows_of):
    again = yaml.safe_dump(yaml.load(NLU.replace("<<: *batch", ""), yaml.BaseLoader), allow_unicode=True, width=40)
    assert rows_of(morrow.read(scratch("a.yaml", again))) == rows_of(morrow.read(scratch("nlu.yml", NLU)))


def test_other_metadata_is_a_column_on_request(scratch, days_of):
    assert days_of(morrow.read(scratch("nlu.yml", NLU.replace("date", "seen")), time_col="seen"))[-1] == "2024-01-05"


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ("- intent: a\n  examples: |\n    - hi\n    there\n", "line 5: found 'there'"),
        ("- intent: a\n  examples: >\n    - hi\n    - there\n", r"line 3: write 'examples: \|'"),
        ('- intent: a\n  examples: |\n    - [x]{"role": "to"}\n', "line 4: found the entity"),
        ('- intent: a\n  examples: |\n    - [x]{"entity": "city"\n', "line 4: found the entity"),
        ("- intent: a\n  examples: [x]\n  intent: b\n", "line 4: a second 'intent'"),
        ("- intent: a\n  examples:\n  - note: hi\n", "line 4: an example has no 'text'"),
        ("- intent: a\n  example: hi\n", "line 2: an intent has no 'examples'"),
        ("- Intent: a\n", "line 2: an item names no intent"),
        ("- intent: a\n\texamples: x\n", "line 3: not valid YAML"),
        ("- intent: ü\n- \x07", "line 3: not valid YAML"),
        ("  text", "no list under 'nlu:'"),
    ],
)
def test_a_slip_is_refused_with_its_line(item, message, scratch):
    with pytest.raises(morrow.InputError, match=message):
        morrow.read(scratch("nlu.yml", "nlu:\n" + item))


def intent(name, *texts):
    return f"nlu:\n- intent: {name}\n  examples: |\n" + "".join(f"    - {text}\n" for text in texts)


def test_a_project_gives_its_training_data_alone(tmp_path):
    files = {
        "config.yml": "language: en\n",
        "requirements.txt": "rasa\n",
        "data/nlu.yml": intent("greet", "hi"),
        "data/faq/more.yaml": intent("faq/price", "how much"),
        "data/stories.yml": "stories:\n- story: a\n",
        "tests/nlu.yml": intent("greet", "held out"),
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert list(morrow.read(tmp_path).labels) == ["faq/price", "greet"]


def test_git_dates_the_examples_without_a_time(tmp_path, days_of, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    (project := tmp_path / "bot").mkdir()

    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        subprocess.run(["git", *identity, *map(str, words)], cwd=project, check=True, capture_output=True)

    def commit(content, day):
        (project / "nlu.yml").write_text(content)
        git("add", ".")
        git("commit", "-m", "Add examples", "--date", f"{day}T12:00:00Z")

    (project / "nlu.yml").write_text(intent("greet", "hi"))
    with pytest.raises(morrow.InputError, match=r"git cannot date .* Commit the file"):
        morrow.read(project, git_times=True)
    git("init")
    commit(intent("greet", "hi"), "2023-01-10")
    listed = "- intent: bye\n  examples:\n  - text: |\n      bye\n  - {text: ciao, metadata: {time: 2020-05-05}}\n"
    commit(intent("greet", "hello", "hi") + listed, "2023-03-10")
    commit((intent("greet", "hello", "hi") + listed).replace("    - h", "      - h"), "2023-06-10")
    assert days_of(morrow.read(project, git_times=True)) == ["2023-03-10", "2023-01-10", "2023-03-10", "2020-05-05"]
    assert days_of(morrow.read(project))[0] == "NaT"
    git("clone", "--depth", 1, project.as_uri(), tmp_path / "shallow")
    with pytest.raises(morrow.InputError, match="--unshallow"):
        morrow.read(tmp_path / "shallow", git_times=True)


PIECES = [*'a [](){}:",', "[a]", '{"entity": "e"}', "\n    - ", "\n- intent: ", "\n  examples: ", "&a ", "*a", "<<: "]


@given(st.lists(st.sampled_from(PIECES), max_size=15).map("".join))
def test_any_example_gives_rows_or_a_clear_error(scratch, example):
    try:
        corpus = morrow.read(scratch("nlu.yml", intent("a", example)))
    except morrow.InputError as error:
        assert "nlu.yml, line " in str(error)
    else:
        assert all(
            text[a:b].strip() for text, spans in zip(corpus.texts, corpus.spans, strict=True) for a, b, _ in spans
        )


def test_the_example_in_the_manual(scratch, days_of):
    manual = (Path(__file__).parents[2] / "docs" / "data.md").read_text("utf-8")
    corpus = morrow.read(scratch("nlu.yml", manual.partition("```yaml\n")[2].partition("```")[0]))
    assert list(zip(corpus.texts, days_of(corpus), strict=True))[1:] == [
        ("to NYC", "2024-03-05"),
        ("sure", "2024-04-01"),
    ]
