"""Error with labels a day late, beside monthly retraining, a model of the last month alone, river and Vowpal Wabbit."""

from functools import partial

import numpy as np
import pandas as pd
import rivals
from common import arguments, print_table, stored
from online_peers import PEERS, progressive

import morrow
from morrow.backtesting.after_break import linear_model
from morrow.report.words import change
from morrow.settings import Settings
from morrow.workflows.setup import open_backtesters

SETS = ["thunderbird-support", "konstanz-reports", "mpv-commits", "tweettopic", "rasa-demo-dated"]
CONTROLS = ["msha-injuries", "reddit-seasonal"]  # these are scored without the peers, and left out of the means
UNTIL = {"thunderbird-support": "2025-02"}
DELAY, TUNING_MONTHS = np.timedelta64(1, "D"), 6
NAMES = {"window": "last month", "pooled": "pooled", "auto": "auto", "online": "online"}


def run_morrow(path, name):
    options = {"until": UNTIL.get(name), "strategies": "auto,window", "window": 1, "staleness": "off"}
    result = morrow.backtest(path, task="label", label_delay="1d", **options)
    return {"summary": result.summary, "rows": result.predictions.query("strategy == 'auto'").row.tolist()}


def peer_error(rows, name, peer, scored):
    """Each peer's settings are chosen on the months before the scored ones."""
    months = sorted(set(rows.month[rows.month < rows.month[scored].min()]))[-TUNING_MONTHS:]
    first, names = int((rows.month < months[0]).sum()), sorted(set(rows.label))
    wrong = {}
    for setting, make in PEERS[peer].items():
        found = stored(
            f"online-{name}-{peer}-{setting}", lambda make=make: progressive(make(names), rows, DELAY, first)
        )
        wrong[setting] = rows.label[first:] != found
    return 100 * min(wrong.values(), key=lambda each: each[rows.month[first:].isin(months)].mean())[scored].mean()


def daily_error(path, scored):
    """Fit `pooled` afresh each midnight, with its prior stacking weights, on the labels that have arrived by then."""
    settings = Settings.of(task="label")
    backtester = open_backtesters(path, settings).latest
    corpus, wrong = backtester.timeline.corpus, 0
    rows = corpus.take(np.isin(corpus.rows, scored))
    for day in np.unique(days := rows.times.astype("datetime64[D]")):
        own, past = rows.take(days == day), corpus.take(corpus.times < day - DELAY)
        model = linear_model(backtester.features, settings, int(own.periods[0]), past)
        wrong += int(np.sum(model(own).predictions.labels != own.labels))
    return 100 * wrong / len(rows)


def compare(path, name, daily):
    found = stored(f"online-{name}-morrow", partial(run_morrow, path, name))
    summary = found["summary"]
    print(f"{name}: {summary['verdict']}\n")
    print_table(
        ["month", "rows", *NAMES.values()],
        [
            [each["period"], each["rows"], *(f"{100 * each['scores'][key]['error']:.1f}" for key in NAMES)]
            for each in summary["periods"]
        ],
    )
    errors = {each["strategy"]: 100 * each["scores"]["error"] for each in summary["strategies"]}
    line = {"set": name, **{title: errors[key] for key, title in NAMES.items()}}
    line["online less auto"] = change(summary["online"]["change"])
    if name not in CONTROLS:
        rows = rivals.read(path)
        rows = rows[rows.month <= UNTIL.get(name, rows.month.max())]
        rows = rows.assign(when=pd.to_datetime(rows.time, utc=True).dt.tz_localize(None)).sort_values(
            "when", kind="stable"
        )
        line |= {peer: peer_error(rows, name, peer, found["rows"]) for peer in PEERS}
        line["% fewer than pooled"] = 100 * (1 - line["online"] / line["pooled"])
        line["% fewer than the better peer"] = 100 * (1 - line["online"] / min(line[peer] for peer in PEERS))
    if name in daily:
        line["daily retraining"] = stored(f"online-{name}-daily", partial(daily_error, path, found["rows"]))
    return line


if __name__ == "__main__":
    parser = arguments(__doc__, SETS + CONTROLS)
    parser.add_argument("--daily", nargs="*", default=["konstanz-reports"], help="the sets to retrain on every day")
    args = parser.parse_args()
    table = pd.DataFrame([compare(args.data / f"{name}.jsonl.gz", name, args.daily) for name in args.sets])
    table.loc[len(table)] = {"set": "mean", **table[~table.set.isin(CONTROLS)].mean(numeric_only=True)}
    print_table(table.columns, table.round(1).astype(object).fillna("").to_numpy())
