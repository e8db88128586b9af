import pytest
from browser import chromium, visit
from playwright.sync_api import expect

import morrow


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def submit(page, text):
    page.get_by_label("Text").fill(text)
    page.get_by_role("button", name="Predict").click()


def test_spans_are_marked_after_an_emoji_and_markup_stays_text(browser, site):
    with visit(browser, f"{site.server.url}/") as page:
        page.get_by_label("Date").fill("2025-01-01")
        submit(page, "👞 Play some Jazz in the living room")
        expect(page.locator("#verdict")).to_have_text("PlayMusic (87.7%)")
        marks = page.locator("mark").all()
        found = [(mark.text_content(), mark.get_attribute("data-label")) for mark in marks]
        assert found == [("Jazz", "genre"), ("living room", "room")]

        markup = "<b>play</b> <img src=x> jazz &amp; <i>more</i>"
        page.get_by_label("Text").fill(markup)
        page.keyboard.press("Enter")
        expect(page.locator("#marked")).to_have_text(markup)
        assert page.locator("b, img, i").count() == 0


def test_it_asks_for_the_token_and_shows_errors_and_abstaining(browser, serve):
    site = serve(token="abc", abstain=0.9999, max_bytes=100)
    with visit(browser, f"{site.server.url}/") as page:
        submit(page, "make it 21")
        expect(page.get_by_role("alert")).to_have_text("This server needs its token.")
        page.get_by_label("Token").fill("abc")
        submit(page, "make it 21")
        expect(page.locator("#verdict")).to_contain_text("No label")
        expect(page.get_by_role("alert")).to_be_empty()
        submit(page, "a" * 100)
        expect(page.get_by_role("alert")).to_contain_text("larger than 100 bytes")
        expect(page.locator("#result")).to_be_hidden()


def test_an_answer_can_be_corrected_only_with_a_journal(browser, serve, site, journal):
    with visit(browser, f"{site.server.url}/") as page:
        submit(page, "make it 21")
        expect(page.locator("#verdict")).to_be_visible()
        expect(page.get_by_label("True label")).to_be_hidden()

    entities = [{"slot": "genre", "value": "jazz", "canonical": "<b>bebop</b>"}]
    with visit(browser, f"{serve(journal=journal, entities=entities).server.url}/") as page:
        submit(page, "👞 Play some Jazz in the living room")
        expect(page.locator("mark").first).to_have_attribute("data-details", " · <b>bebop</b>")
        assert page.locator("#labels option[value=PlayMusic]").count() == 1
        page.get_by_role("button", name="Send feedback").click()
        expect(page.get_by_role("alert")).to_contain_text("give the true `label`")
        page.get_by_label("True label").fill("<i>Typo</i>")
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text("<i>Typo</i>. The model does not have that label")
        page.get_by_label("True label").fill("play music")
        page.get_by_label("The marked spans are right").check()
        page.get_by_role("button", name="Send feedback").click()
        expect(page.get_by_role("status")).to_have_text("Saved as PlayMusic.")
        assert page.locator("b, i").count() == 0
    rows = morrow.read(journal)
    assert (list(rows.labels), rows.slot_names) == (["PlayMusic"], ["genre", "room"])
