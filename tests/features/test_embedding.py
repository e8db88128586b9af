import http.server
import json
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from tokenizers import Tokenizer

import morrow
from morrow.features import export, prepared, quantise, source
from morrow.features.cache import cached_vectors
from morrow.features.onnx_session import FILES, OnnxSession
from morrow.features.pretrained import SentenceEncoder, add_prompt, open_pretrained
from morrow.settings import Settings

TEXTS = ["play some jazz", "hi", "", "wake me at six tomorrow please", "turn it up", "long " * 400]


def exported(encoder, length=256, **options):
    return prepared.pretrained_encoder(Settings(encoder=encoder, max_length=length, **options)).session


def test_a_real_encoder_matches_sentence_transformers():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    graph, theirs = exported(name), SentenceTransformer(name).encode(TEXTS)
    np.testing.assert_allclose(graph.fp32.embed(TEXTS), theirs, atol=1e-4)
    int8_vectors = graph.embed(TEXTS)
    assert 0.97 < (int8_vectors * theirs).sum(axis=1).min() < 1 - 1e-5
    np.testing.assert_allclose(graph.embed(["hi", "jazz", "!"])[0], int8_vectors[1], atol=1e-6)


@pytest.mark.parametrize("mode", ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"])
def test_an_encoder_keeps_its_own_pooling_and_dense_layer(mode, encoder, tmp_path):
    assert_same_vectors(encoder, [modules.Pooling(32, mode), modules.Dense(32, 8)], tmp_path)


@pytest.mark.parametrize("width", [8, 32])
def test_a_dense_layer_keeps_its_residual_connection(width, encoder, tmp_path):
    assert_same_vectors(encoder, [modules.Pooling(32), modules.Dense(32, width, use_residual=True)], tmp_path)


def test_vectors_are_normalised_where_the_encoder_does_it(encoder, tmp_path):
    after = [modules.Pooling(32), modules.Normalize(), modules.Dense(32, 8), modules.Normalize()]
    assert_same_vectors(encoder, after, tmp_path)


def test_an_encoder_that_transformers_fetched_first_keeps_its_pooling(tmp_path, python):
    """transformers downloads only the files that it needs, and modules.json is not among them."""
    name, hub = "sentence-transformers/all-MiniLM-L6-v2", tmp_path / "hub"
    whole = source.locate(name)
    cached = hub / whole.parents[1].name
    partial = shutil.copytree(
        whole, cached / "snapshots" / whole.name, ignore=shutil.ignore_patterns("modules.json", "1_*")
    )
    shutil.copytree(whole.parents[1] / "refs", cached / "refs")
    script = f"from morrow.features.{{}} import *; from morrow.settings import Settings; name = {name!r}; {{}}"
    offline = python(
        "-c",
        script.format("prepared", "pretrained_encoder(Settings(encoder=name))"),
        HF_HUB_CACHE=str(hub),
        HF_HUB_OFFLINE="1",
    )
    assert "its pooling is unknown" in offline.stderr
    years = {"HF_HUB_ETAG_TIMEOUT": "1000000000"}  # more than the system's poll accepts
    assert python("-c", script.format("source", "locate(name)"), HF_HUB_CACHE=str(hub), **years).returncode == 0
    assert (partial / "modules.json").exists() and (partial / "1_Pooling" / "config.json").exists()


@pytest.mark.parametrize(
    ("config", "prompt"),
    [
        ({"prompts": {"Classification": "play: ", "query": "wake: "}, "default_prompt_name": "query"}, "play: "),
        ({"prompts": {"other": "play: "}, "default_prompt_name": "other"}, "play: "),
        ({"prompts": {"query": "wake: ", "document": "play: "}}, "wake: "),
        ({"prompts": {"query": "wake: ", "document": ""}}, ""),
    ],
)
def test_an_encoder_gets_its_own_prompt(config, prompt, encoder, tmp_path):
    folder = Path(shutil.copytree(encoder, tmp_path / "prompted"))
    (folder / "config_sentence_transformers.json").write_text(json.dumps(config))
    _, tokenizer, limit = open_pretrained(folder, 32)
    tokenizer.enable_truncation(limit)
    expected = [tokenizer.encode(prompt + text).ids for text in TEXTS]
    add_prompt(tokenizer, folder, limit)
    assert [Tokenizer.from_str(tokenizer.to_str()).encode(text).ids for text in TEXTS] == expected


def assert_same_vectors(encoder, after, tmp_path):
    theirs = SentenceTransformer(modules=[modules.Transformer(encoder), *after])
    theirs.save(str(tmp_path), create_model_card=False)
    network, tokenizer, _ = open_pretrained(tmp_path, 64)
    (ours,) = SentenceEncoder(network, tmp_path)(torch.tensor([tokenizer.encode(TEXTS[0]).ids]))
    np.testing.assert_allclose(ours.detach(), theirs.encode(TEXTS[:1], normalize_embeddings=True), atol=1e-5)


def test_a_vector_does_not_depend_on_its_batch(encoder):
    graph = exported(encoder, 256)
    np.testing.assert_allclose(graph.embed(TEXTS), [graph.embed([text])[0] for text in TEXTS], atol=1e-6)


def test_each_text_is_embedded_once_and_not_stored(encoder, monkeypatch):
    text_encoder, seen, tokenize = prepared.pretrained_encoder(Settings(encoder=encoder)), [], OnnxSession.tokenize
    texts = ["only here", "and only there"]
    expected = text_encoder.session.embed(texts)
    monkeypatch.setattr(OnnxSession, "tokenize", lambda self, texts: seen.extend(texts) or tokenize(self, texts))
    cached_vectors(text_encoder, [(texts[1], 0)])
    np.testing.assert_allclose(cached_vectors(text_encoder, [(text, 0) for text in texts]), expected, atol=1e-6)
    assert seen == texts[::-1]
    assert (
        b"only here"
        not in (text_encoder.session.folder.parents[1] / "embeddings" / f"{text_encoder.key}.sqlite").read_bytes()
    )


def test_whatever_shapes_a_vector_is_in_the_cache_key(encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("MORROW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(export, "export_encoder", lambda *given: [(given[-1] / name).touch() for name in FILES])
    monkeypatch.setattr(quantise, "write_int8", lambda folder: None)
    copy = Path(shutil.copytree(encoder, tmp_path / "copy"))

    def key(length=32, **options):
        return exported(str(copy), length, **options).folder

    keys = [key(), key(16), key(pooling="max")]
    assert exported(encoder, 32).folder == keys[0]
    tiny.encoder(copy, seed=1)
    keys.append(key())
    (copy / "1_Pooling").mkdir()
    (copy / "1_Pooling" / "config.json").write_text('{"pooling_mode": "cls"}')
    keys.append(key())
    monkeypatch.setattr(prepared, "EXPORT_VERSION", "other")
    assert len({*keys, key()}) == 6


@pytest.mark.parametrize("missing", ["config.json", "tokenizer*"])
def test_a_folder_that_is_no_encoder_is_refused(missing, encoder, tmp_path):
    shutil.copytree(encoder, tmp_path / "part", ignore=shutil.ignore_patterns(missing))
    with pytest.raises(morrow.InputError, match=r"config\.json|tokenizer"):
        exported(str(tmp_path / "part"), 32)


def test_missing_weights_are_not_silently_random(encoder, tmp_path):
    config = Path(shutil.copytree(encoder, tmp_path / "part")) / "config.json"
    config.write_text(config.read_text().replace('"num_hidden_layers": 1', '"num_hidden_layers": 2'))
    with pytest.raises(morrow.InputError, match="lacks the weights"):
        exported(str(config.parent), 32)


class EmptyHub(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.mark.parametrize(("offline", "remedy"), [("0", "Check the spelling"), ("1", "Connect to the network once")])
def test_an_unknown_encoder_and_no_network_are_told_apart(offline, remedy, traffic_file, tmp_path, python):
    with http.server.HTTPServer(("127.0.0.1", 0), EmptyHub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        command = ["-m", "morrow", "train", traffic_file, "--encoder", "nobody/nothing", "--out", tmp_path / "m"]
        done = python(*command, HF_ENDPOINT=f"http://127.0.0.1:{hub.server_port}", HF_HUB_OFFLINE=offline)
        hub.shutdown()
    assert done.returncode == 2
    assert remedy in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("file", ["modules.json", "model.safetensors.index.json"])
def test_an_encoder_cannot_name_files_outside_its_folder(file, encoder, tmp_path):
    folder = Path(shutil.copytree(encoder, tmp_path / "part"))
    content = [{"type": "Dense", "path": "../other"}] if file == "modules.json" else {"weight_map": {"a": "../other"}}
    (folder / file).write_text(json.dumps(content))
    with pytest.raises(morrow.InputError, match="outside its folder"):
        exported(str(folder))


def test_no_code_in_an_encoder_runs(encoder, tmp_path):
    folder, mark = Path(shutil.copytree(encoder, tmp_path / "part")), tmp_path / "ran"
    (folder / "own.py").write_text(f"open({str(mark)!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps({**config, "model_type": "own", "auto_map": classes}))
    with pytest.raises(morrow.InputError, match="cannot be opened"):
        exported(str(folder))
    assert not mark.exists()
