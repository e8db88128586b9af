"""Fine-tuning speed and peak memory beside the stock recipe, on the same batches of SNIPS.

Each recipe runs in its own process. It prepares the whole training set, and then takes the same few steps. The
rate is for one epoch: that preparation, plus the mean step times the steps in an epoch. Stock bf16 runs only where
the hardware has bf16.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import torch
import torchcrf
import transformers
from common import arguments, print_table

import morrow
from morrow.encoders.source import locate
from morrow.learners.finetune.network import INTENT_DROPOUT, SLOT_DROPOUT, decoder
from morrow.learners.finetune.school import School
from morrow.learners.finetune.stepper import CLIP, Stepper, has_bf16, pick_device
from morrow.settings import Settings
from morrow.strategies import STRATEGIES
from morrow.strategies.base import Situation

BATCH, WARM_UP = 32, 2


def stock(folder, name, device, bf16):
    """transformers and pytorch-crf, padded per batch, under fused AdamW."""
    tokenizer, encoder = transformers.AutoTokenizer.from_pretrained(name), transformers.AutoModel.from_pretrained(name)
    started = time.perf_counter()
    words, tags, labels = (
        [line.split() for line in (folder / file).read_text().splitlines()] for file in ("seq.in", "seq.out", "label")
    )
    tag_ids, label_ids = (
        {each: at for at, each in enumerate({x for row in rows for x in row})} for rows in (tags, labels)
    )
    encoded = tokenizer(words, is_split_into_words=True)
    # A word that the tokenizer drops takes the first piece of its text.
    heads = [
        [(encoded.word_to_tokens(row, word) or [1])[0] for word in range(len(own))] for row, own in enumerate(words)
    ]
    width = encoder.config.hidden_size
    intent = decoder(width, width, len(label_ids), INTENT_DROPOUT)
    slot = decoder(width, width, len(tag_ids), SLOT_DROPOUT)
    crf = torchcrf.CRF(len(tag_ids), batch_first=True)
    model = torch.nn.ModuleList([encoder, intent, slot, crf]).to(device).train()
    optimiser = torch.optim.AdamW(model.parameters(), lr=5e-5, fused=True)

    def padded(rows, fill=0):
        return torch.nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], True, fill).to(device)

    def step(rows):
        ids, mask = (padded([encoded[part][row] for row in rows]) for part in ("input_ids", "attention_mask"))
        first = padded([heads[row] for row in rows])
        gold = padded([[tag_ids[tag] for tag in tags[row]] for row in rows])
        with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            states = encoder(input_ids=ids, attention_mask=mask).last_hidden_state
            logits = intent(states.masked_fill(mask[:, :, None] == 0, -1e4).amax(1))
            emissions = slot(states.gather(1, first[:, :, None].expand(-1, -1, width)))
        truth = torch.tensor([label_ids[labels[row][0]] for row in rows], device=device)
        loss = torch.nn.functional.cross_entropy(logits.float(), truth) - crf(
            emissions.float(), gold, first > 0, "mean"
        )
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), CLIP)
        optimiser.step()
        optimiser.zero_grad()

    return step, len(words), time.perf_counter() - started


def tuned(folder, name, device, bf16):
    settings = Settings(encoder=name, device=device.type, precision="bf16" if bf16 else "fp32")
    school = School(
        locate(settings.encoder), settings, "semer", dev=morrow.read([{"text": "with dev rows, none is held out"}])
    )
    started = time.perf_counter()
    corpus = morrow.read(folder)
    situation = Situation(corpus, 1, settings)
    lesson = school.lesson(situation, STRATEGIES["pooled"].plan(situation))
    examples, network = lesson.examples[0], school.enrol(lesson).network.train()
    stepper = Stepper(network, settings, 1000)
    return lambda rows: stepper.step([examples[row] for row in rows]), len(examples), time.perf_counter() - started


def measure(recipe, steps, *arguments):
    step, rows, preparation = recipe(*arguments)
    on_gpu, times = arguments[2].type == "cuda", []
    for batch in np.random.default_rng(0).permutation(rows)[: BATCH * (WARM_UP + steps)].reshape(-1, BATCH):
        started = time.perf_counter()
        step(batch.tolist())
        if on_gpu:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    peak = torch.cuda.max_memory_allocated() if on_gpu else 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return rows / (preparation + np.mean(times[WARM_UP:]) * rows / BATCH), peak / 1e9


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--encoder", default="google-bert/bert-base-multilingual-cased")
    parser.add_argument("--steps", type=int, default=8)
    args, device = parser.parse_args(), pick_device("auto")
    recipes = {"stock fp32": (stock, False), "stock bf16": (stock, True), "Morrow": (tuned, has_bf16(device))}
    results = {}
    for title, (recipe, bf16) in recipes.items():
        if has_bf16(device) or not bf16:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                folder = args.data / "formats" / "snips" / "train"
                results[title] = process.submit(
                    measure, recipe, args.steps, folder, args.encoder, device, bf16
                ).result()
    print_table(
        ["recipe", "utterances a second", "Morrow's ratio", "peak GB"],
        [
            [title, f"{rate:.1f}", f"{results['Morrow'][0] / rate:.2f}", f"{peak:.2f}"]
            for title, (rate, peak) in results.items()
        ],
    )
