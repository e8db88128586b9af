import morrow


def rows(label, months, each=6, text=None):
    return [
        {"text": text or f"{label} {month} {n}", "label": label, "time": f"{2022 + month // 12}-{month % 12 + 1:02}-20"}
        for month in months
        for n in range(each)
    ]


STEADY = rows("lamp", range(30)) + rows("road", range(30))


def warnings(data):
    return morrow.check(data, min_rows=1)["warnings"]


def test_steady_and_seasonal_labels_give_no_warning():
    assert warnings(STEADY + rows("snow", [0, 11, 23])) == []


def test_absent_and_new_labels():
    new, absent = warnings(STEADY + rows("fax", range(10)) + rows("scooter", [28, 29]))
    assert new.startswith("Labels first seen in 2024-04 or later: 'scooter'.")
    assert absent.startswith("Labels with no row in 2023-07 or later: 'fax'.")


def test_placeholders():
    (warning,) = warnings(STEADY + rows("Uncategorised", [0, 29]) + rows("?", [0, 29], 3) + rows("👍", [0, 29]))
    assert "on 18 rows: 'Uncategorised', '?'." in warning


def test_repeats_count_only_across_periods():
    data = rows("a", [0], text="Same") + rows("a", [1], text="same ") + rows("b", [0]) + rows("b", [1], text="twin")
    result = morrow.check(data, min_rows=1)
    assert result["repeats"] == 0.5 and "50.0% of rows repeat" in result["warnings"][0]


def test_the_times_are_shown_beside_their_cells():
    data = [{"text": "a", "label": "x", "date": day} for day in ("25/04/2024", "03/04/2024 17:05", "")]
    assert morrow.check(data)["notes"] == [
        "Dates are read day first.",
        "In UTC, the times run from 3 April 2024, 17:05 (written '03/04/2024 17:05') "
        "to 25 April 2024, 00:00 (written '25/04/2024').",
    ]
    assert morrow.check(morrow.read(data))["notes"][-1].endswith("25 April 2024, 00:00.")


def test_every_broken_span_is_listed():
    spans = [[[0, 3, "a"]], [[0, 8, "a"], [4, 8, "b"]], *[[[4, 99, "a"]]] * 30]
    result = morrow.check([{"text": "new york", "spans": each} for each in spans])
    assert (len(result["broken_spans"]), result["slots"]) == (31, {"a": 1})
    assert "31 rows" in result["warnings"][0]
    assert "row 1: the spans 0..8 and 4..8 overlap" in result["warnings"][1]
    assert "row 2: the span 4..99" in result["warnings"][2]


def test_too_many_labels():
    assert any("limit is 1,000" in each for each in warnings([{"text": "a", "label": n} for n in range(1001)]))
