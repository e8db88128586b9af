"""Texts a second and one text's latency, for both learners on short utterances and on tweets, beside stock paths.

Every side has the multilingual encoder. Morrow's models are trained once and kept. The stock fine-tuned path has heads
of the same shape with random weights. "ONNX" is the stock path with its encoder exported and run in ONNX Runtime, in
padded batches of 32, as sentence-transformers' ONNX back end does. "bf16" is timed on fewer texts.
"""

import statistics
from functools import cache, partial

import numpy as np
import onnxruntime
import pandas as pd
import stock
import torch
import torchcrf
import transformers
from common import RESULTS, arguments, print_table, seconds

import morrow
from morrow.features.shortlist import ENGLISH
from morrow.learners.finetune.network import decoder
from morrow.metrics.scores import METRICS

JOBS = {  # the file, the rows to learn from, and the options
    "frozen, utterances": ("formats/massive/de-DE.jsonl.gz", 8000, {"task": "label"}),
    "frozen, tweets": ("tweettopic.jsonl.gz", 5000, {"strategy": "pooled"}),
    "fine-tuned, utterances": ("formats/massive/de-DE.jsonl.gz", 8000, {"strategy": "pooled", "epochs": 3}),
    "fine-tuned, tweets": ("tweetner7.jsonl.gz", 3000, {"strategy": "pooled", "epochs": 2}),
}
FAST_JOBS = {  # which are timed beside sentence-transformers with MiniLM, and no classifier
    "fast, tweets": ("tweettopic.jsonl.gz", 5000, {"preset": "fast", "encoder": "auto"}),
    "fast, utterances": ("formats/massive/de-DE.jsonl.gz", 8000, {"preset": "fast", "task": "label"}),
    "fast, utterances with slots": ("formats/massive/de-DE.jsonl.gz", 8000, {"preset": "fast"}),
}
BATCH, SINGLES, BF16_TEXTS = 32, 60, 32


def prepared(folder, title):
    """The saved model, the rows that it learned from, and rows with distinct texts that it has not seen."""
    file, size, options = (JOBS | FAST_JOBS)[title]
    rows, saved = morrow.read(folder / file), RESULTS / f"runtime-{title.replace(', ', '-')}"
    order = np.random.default_rng(0).permutation(len(rows))
    if not saved.exists():
        morrow.train(rows.take(order[:size]), out=saved, **{"encoder": stock.ENCODER, **options})
    seen = rows.take(order[:size])
    known = set(seen.texts)
    unseen = {
        text: index for index, text in zip(order[size:], rows.texts[order[size:]], strict=True) if text not in known
    }
    return saved, seen, rows.take(np.array([*unseen.values()]))


@cache
def stock_encoders():
    """By setting, a function from padded tokens to their vectors."""
    plain, half = (
        transformers.AutoModel.from_pretrained(stock.ENCODER, dtype=kind) for kind in ("float32", "bfloat16")
    )
    path, free = RESULTS / "runtime-stock.onnx", {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    if not path.exists():
        example = (torch.full((3, 7), 5), torch.ones(3, 7).long())
        torch.onnx.export(plain, example, path, input_names=["ids", "mask"], dynamic_shapes=(free, free), verbose=False)
    session = onnxruntime.InferenceSession(path)
    return {
        "stock": lambda ids, mask: plain(ids, mask).last_hidden_state,
        "bf16": lambda ids, mask: half(ids, mask).last_hidden_state.float(),
        "ONNX": lambda ids, mask: torch.from_numpy(session.run(None, {"ids": ids.numpy(), "mask": mask.numpy()})[0]),
    }


def padded(tokenizer, texts):
    for start in range(0, len(texts), BATCH):
        yield tokenizer(
            texts[start : start + BATCH], padding=True, truncation=True, max_length=256, return_tensors="pt"
        )


def frozen_peers(seen):
    encoder, some = stock.open_encoder(), seen.take(slice(1000))
    head = stock.fit(pd.DataFrame({"text": some.texts, "label": some.labels}), encoder.encode(list(some.texts)))

    def through_onnx(texts):
        order = np.argsort([len(text) for text in texts])
        batches = padded(encoder.tokenizer, [texts[at] for at in order])
        vectors = torch.cat([stock_encoders()["ONNX"](each.input_ids, each.attention_mask)[:, 0] for each in batches])
        return torch.nn.functional.normalize(vectors).numpy()[np.argsort(order)]

    ways = {"stock": encoder.encode, "bf16": stock.open_encoder("bfloat16").encode, "ONNX": through_onnx}
    return {name: lambda texts, way=way: stock.predict(head, texts, way(texts)) for name, way in ways.items()}


def finetuned_peers(seen):
    """At its best, the ONNX one also sorts its texts by length."""
    tokenizer, tags = transformers.AutoTokenizer.from_pretrained(stock.ENCODER), 2 * len(seen.slot_names) + 1
    width = transformers.AutoConfig.from_pretrained(stock.ENCODER).hidden_size
    intent, slot = (decoder(width, width, size, 0) for size in (len(seen.label_names), tags))
    crf = torchcrf.CRF(tags, batch_first=True)

    @torch.inference_mode()
    def predict(name, texts):
        for batch in padded(tokenizer, sorted(texts, key=len) if name == "ONNX" else texts):
            states, mask = stock_encoders()[name](batch.input_ids, batch.attention_mask), batch.attention_mask.bool()
            intent(states.masked_fill(~mask[:, :, None], -1e4).amax(1)).softmax(1)
            crf.decode(slot(states), mask)

    return {name: partial(predict, name) for name in stock_encoders()}


def fast_peers():
    from sentence_transformers import SentenceTransformer

    return {"stock": SentenceTransformer(ENGLISH.name).encode}


def measure(folder, title, count):
    saved, seen, rows = prepared(folder, title)
    model, rows = morrow.load(saved), rows.take(slice(count * (3 if "utterances" in title else 1)))
    ways, texts, cells = {"Morrow": model.predict}, list(rows.texts), {}
    if title in FAST_JOBS:
        ways |= fast_peers()
    else:
        ways["--exact"] = partial(model.predict, exact=True)
        ways |= frozen_peers(seen) if title.startswith("frozen") else finetuned_peers(seen)
    for name, way in ways.items():
        some, singles = (texts[:BF16_TEXTS], SINGLES // 6) if name == "bf16" else (texts, SINGLES)
        way(some[:8])
        waits = [seconds(partial(way, [text]), collect=False) for text in some[:singles]]
        cells[name] = len(some) / seconds(partial(way, some)), 1000 * statistics.mean(waits)
    (rate, wait), (stock_rate, stock_wait) = cells["Morrow"], cells["stock"]
    line = {name: "{:,.0f} ({:.1f})".format(*cell) for name, cell in cells.items()}
    line["speed-up"] = f"{rate / stock_rate:.1f} ({stock_wait / wait:.1f})"
    line["MB"] = f"{sum(path.stat().st_size for path in saved.iterdir()) / 1e6:.0f}"
    if title in JOBS:
        rows = rows.for_task(model.manifest["task"])
        outcomes = (model.predictor.exact(exact).predict(rows).outcomes(rows) for exact in (False, True))
        line["SemER, and with --exact"] = ", ".join(f"{100 * METRICS['semer'].score(each):.1f}" for each in outcomes)
        line["sent on"] = f"{check['redone']:.0%}" if (check := model.manifest["quick"]) else "all"
    return {"texts a second (ms for one)": title, **line}


if __name__ == "__main__":
    parser = arguments(__doc__, JOBS | FAST_JOBS)
    parser.add_argument("--texts", type=int, default=1000, help="tweets; there are three times as many utterances")
    args = parser.parse_args()
    for jobs in (JOBS, FAST_JOBS):
        if lines := [measure(args.data, title, args.texts) for title in args.sets if title in jobs]:
            print_table(lines[0], [line.values() for line in lines])
