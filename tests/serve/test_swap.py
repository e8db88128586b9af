import shutil
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest

from morrow.model.folder import MANIFEST
from morrow.model.model import Model

TAGGER, FROZEN = "morrow-9e2075becf21", "morrow-0b6cbb548529"


def settle(site):
    site.reloader.poll()
    site.reloader.poll()
    return site.get("/health").json()


def test_swaps_under_load_drop_nothing_and_keep_no_old_model(serve, put, until):
    site, stop, responses, models = serve(watch=0.01), threading.Event(), [], []

    def send():
        while not stop.is_set():
            responses.append(site.predict(texts=["make it 21", "play jazz"]))

    clients = [site.pool.submit(send) for _ in range(4)]
    try:
        for learner, new in [("frozen", FROZEN), ("finetune", TAGGER)]:
            models.append(weakref.ref(site.reloader.model))
            put(learner)
            until(lambda new=new: site.predict(text="").json()["model"] == new)
    finally:
        stop.set()
    assert [client.result() for client in clients] == [None] * 4
    assert {response.status_code for response in responses} == {200}
    until(lambda: not any(model() for model in models))
    assert site.samples("morrow_model_swaps_total") == {(): 2}
    assert site.samples("morrow_model_info") == {(TAGGER,): 1}


def test_a_request_finishes_on_the_model_that_it_started_with(serve, put):
    site = serve()
    spy, long = site.spied(), site.later(texts=["hold", *["a" * 100] * 200])
    spy.holding.wait(60)
    put("frozen")
    assert settle(site) == {"status": "ok", "model": FROZEN}
    later = site.later(texts=["make it 21"] * 100)
    site.await_open("medium", 2)
    spy.release.set()
    for response, model in [(long, TAGGER), (later, FROZEN)]:
        assert {row["model"] for row in response.result().json()["predictions"]} == {model}


def empty_in_place(folder, _):
    for path in folder.iterdir():
        if path.name != MANIFEST:
            path.write_bytes(b"")


def predict_with(run):
    """A model that loads, and fails only when it predicts."""

    def damage(folder, patch):
        broken = Model.load(folder)
        broken.predictor = type("Broken", (), {"labels": broken.labels, "run": staticmethod(run)})
        patch.setattr(Model, "load", lambda _: broken)
        (folder / "touched").touch()

    return damage


DAMAGE = {
    "removed": lambda folder, _: shutil.rmtree(folder),
    "manifest": lambda folder, _: (folder / MANIFEST).write_text("{"),
    "emptied in place": empty_in_place,
    "not a number": predict_with(lambda texts, _: (np.full((len(texts), 3), np.nan), [[] for _ in texts])),
    "raises": predict_with(lambda *_: 1 / 0),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_broken_model_is_rejected_until_a_working_one_comes(serve, folder, put, damage, capfd):
    site = serve()
    before = site.predict(text="make it 21", time="2024-07").json()
    with pytest.MonkeyPatch.context() as patch:
        DAMAGE[damage](folder, patch)
        assert settle(site) == settle(site) == {"status": "degraded", "model": TAGGER}
    assert site.predict(text="make it 21", time="2024-07").json() == before
    assert site.samples("morrow_model_refusals_total") == site.samples("morrow_model_folder_broken") == {(): 1}
    log = capfd.readouterr().err
    assert f"Kept {TAGGER}" in log and str(folder) in log
    put("frozen")
    assert settle(site) == {"status": "ok", "model": FROZEN}
    assert site.samples("morrow_model_folder_broken") == {(): 0}


def test_the_gap_in_a_rename_is_not_a_broken_model(serve, folder, put):
    site = serve()
    shutil.rmtree(folder)
    site.reloader.poll()
    put("frozen")
    assert settle(site) == {"status": "ok", "model": FROZEN}
    assert site.samples("morrow_model_refusals_total") == {(): 0}


def test_a_link_can_be_pointed_at_another_model(serve, folder, put, tmp_path):
    (link := tmp_path / "current").symlink_to(folder)
    site = serve(link)
    link.unlink()
    link.symlink_to(put("frozen", "newer"))
    assert settle(site)["model"] == FROZEN


@pytest.mark.parametrize("flag", [False, True])
def test_an_edited_entity_list_is_picked_up_and_a_bad_edit_is_not(flag, serve, folder, capsys):
    path = folder.with_name("names.csv") if flag else folder / "entities.csv"
    path.write_text("slot,value,canonical\nroom,living room,lounge\n")
    site = serve(entities=path if flag else None)
    encoder = site.reloader.model.predictor.network.encoder

    def after(content):
        path.write_text(content)
        return settle(site)["status"], site.predict(text="heat the living room").json()["spans"][0]["value"]

    (folder / ".entities.csv.swp").write_text("an editor is open")
    assert after("slot,value,canonical\nroom,living room,salon\n") == ("ok", "salon")
    assert after("") == after('slot,value,canonical\nroom,living room,"par') == ("degraded", "salon")
    assert f"Kept the old entity list: {path}, line 2" in capsys.readouterr().err
    assert after("slot,value,canonical\nroom,living room,parlour\n") == ("ok", "parlour")
    assert site.reloader.model.predictor.network.encoder is encoder

    (folder / ".entities.csv.swp").unlink()
    newer = Model.load(Path(__file__).parents[1] / "model" / "formats" / "3-finetune").save(folder)
    assert settle(site) == {"status": "ok", "model": newer.id}
    assert site.predict(text="heat the living room").json()["spans"][0]["value"] == "parlour"
