"""Renders the HTML pages. Each is one self-contained file, whose only script searches the list of errors."""

import base64
import hashlib
import html
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from morrow.metrics.intervals import LEVEL
from morrow.metrics.scores import METRICS
from morrow.report import charts, words
from morrow.strategies import ONLINE, POOLED

MAX_PERIODS, MAX_COLUMNS, MAX_LABELS, MAX_SHARE_PLOTS = 24, 12, 100, 16


def render_backtest(summary: dict[str, Any], mistakes: list[dict[str, Any]]) -> str:
    periods, drawn = summary["periods"][-MAX_PERIODS:], list(dict.fromkeys([POOLED, summary["featured"]]))
    drawn += [ONLINE] * bool(summary["online"])
    lower_is_better = METRICS[summary["metric"]].lower_is_better
    return _render(
        "report.html",
        summary,
        mistakes=mistakes,
        shown_periods=periods,
        drawn=drawn,
        top=max(0.1, *(period["scores"][name][summary["metric"]] or 0 for period in periods for name in drawn)),
        lower_is_better=lower_is_better,
        columns=[period["period"] for period in periods[-MAX_COLUMNS:]],
        max_share_plots=MAX_SHARE_PLOTS,
    )


def render_drift(summary: dict[str, Any]) -> str:
    return _render("drift.html", summary)


def as_iframe(page: str) -> str:
    """Wrap a page in an iframe for a notebook, so that their styles and scripts do not affect each other."""
    style = "width:100%;height:48rem;border:0"
    return f'<iframe sandbox="allow-scripts" title="Morrow" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


def _render(template: str, summary: dict[str, Any], **more: Any) -> str:
    pages = Environment(loader=PackageLoader("morrow.report"), autoescape=True, undefined=StrictUndefined)
    pages.filters.update(percent=words.percent, change=words.change, metric_title=words.title, segments=_segments)
    script = files("morrow.report").joinpath("templates", "search.js").read_text("utf-8")
    return pages.get_template(template).render(
        summary,
        **more,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        charts=charts,
        words=words,
        level=LEVEL,
        max_labels=MAX_LABELS,
    )


def _segments(text: str, spans: list[dict[str, Any]]) -> Iterator[tuple[str, str | None]]:
    """Split a text at its spans, and yield each segment with its slot or None."""
    done = 0
    for span in sorted(spans, key=lambda span: span["start"]):
        if span["start"] < len(text):
            yield from ((text[done : span["start"]], None), (text[span["start"] : span["end"]], span["label"]))
            done = span["end"]
    yield text[done:], None
