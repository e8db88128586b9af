"""The pages, in a real browser."""

import pytest
from browser import chromium, visit

import morrow

ODD = ["<script>alert(1)</script>", "{{x}}", "$a_b$", "[red]"]


def disguised(row):
    """Four labels, a slot and every text get characters that mean something to HTML, Jinja, TeX or Rich."""
    label = dict(zip(["PlayMusic", "PlayVideo", "SetAlarm", "SetReminder"], ODD, strict=True)).get(
        row["label"], row["label"]
    )
    spans = [{**span, "label": ODD[0] if span["label"] == "artist" else span["label"]} for span in row["spans"]]
    return {**row, "text": f"{row['text']} {' '.join(ODD)}", "label": label, "spans": spans}


ROWS = [disguised(row) for row in morrow.simulate(months=6, rows_per_month=60)]


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def pages(encoder, tmp_path_factory):
    folder, options = tmp_path_factory.mktemp("pages"), {"encoder": encoder, "learner": "frozen", "epochs": 5}
    result = morrow.backtest(
        ROWS, folds=2, strategies="auto", shots=2, draws=1, methods="refit", out=folder / "report", **options
    )
    new = [f"{ODD[0]} {ODD[1]} quokka {'x' * size}" for size in range(60)]
    morrow.drift(morrow.train(ROWS, task="label", **options), new, ROWS, out=folder / "drift")
    return result, (folder / "report" / "report.html").as_uri(), (folder / "drift" / "drift.html").as_uri()


def test_the_report_tells_its_story_in_order(browser, pages):
    result, url, _ = pages
    with visit(browser, url) as page:
        headings = [each.split(",")[0] for each in page.locator("h2").all_inner_texts()]
        assert headings[:3] == ["Strategies", "Staleness", "Repair from a few labels"]
        assert {"Label shares over time", "Labels", "Slots", "Top confusions", "Errors"} <= set(headings)
        assert result.verdict in page.locator(".verdict").inner_text()
        assert page.locator(".quoting").bounding_box()["y"] < page.locator("h2").first.bounding_box()["y"]
        assert page.locator(".heat td[style]").count() == result.staleness.notna().sum().sum()
        assert set(ODD) <= set(page.locator(".multiples .name").all_inner_texts())
        assert " ".join(ODD) in page.locator("#mistakes li").first.inner_text()
        assert ODD[0] in page.locator("#mistakes mark small").all_inner_texts()


def test_errors_can_be_searched(browser, pages):
    result, url, _ = pages
    with visit(browser, url) as page:
        page.fill("#search", "2023-06")
        wanted = sum(each["period"] == "2023-06" for each in result.mistakes)
        assert 0 < wanted == page.locator("#mistakes li:visible").count() < len(result.mistakes)
        assert page.inner_text("#found") == str(wanted)


@pytest.mark.parametrize("which", [1, 2])
def test_a_page_fits_a_phone_and_paper(which, browser, pages):
    with visit(browser, pages[which]) as page:
        assert ODD[0] in page.inner_text("body") and ODD[1] in page.inner_text("body")
        for media, width in [("screen", 360), ("print", 718)]:
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_notebook_shows_the_page_and_tables(browser, pages, tmp_path):
    (tmp_path / "cell.html").write_text(f"<meta charset='utf-8'>{pages[0]._repr_html_()}", "utf-8")
    with visit(browser, (tmp_path / "cell.html").as_uri()) as page:
        assert pages[0].verdict in page.frame_locator("iframe").locator(".verdict").inner_text()
    assert list(pages[0].strategies.index) == ["pooled", "auto"] and "change.low" in pages[0].strategies


def test_no_text_leaves_it_out_and_a_large_report_stays_small(encoder):
    rows = [{**row, "text": row["text"] + " secretword" * 60} for row in morrow.simulate(months=40, rows_per_month=40)]
    options = {"encoder": encoder, "task": "label", "strategies": "pooled"}
    quoting = morrow.backtest(rows, folds=38, **options).html()
    result = morrow.backtest(rows, folds=2, no_text=True, **options)
    silent = result.html()
    assert (result.predictions.predicted != result.predictions.label).any()  # so there were mistakes to quote
    assert "secretword" in quoting and len(quoting) < 300_000
    assert "secretword" not in silent and "quotes users" not in silent
