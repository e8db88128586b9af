"""`report.html`: one file, with no script and nothing fetched."""

import math
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from morrow.metrics.intervals import LEVEL
from morrow.metrics.scores import METRICS
from morrow.report import words
from morrow.strategies import POOLED

MOST_PERIODS = 24
MOST_LABELS = 100


def render(summary: dict[str, Any]) -> str:
    pages = Environment(loader=PackageLoader("morrow.report"), autoescape=True, undefined=StrictUndefined)
    pages.filters.update(percent=words.percent, change=words.change, metric_title=words.title)
    ends = [abs(end) for line in summary["strategies"] for end in (line["change"] or {}).values()]
    reach = max([*ends, 0.001]) * 1.05
    periods = summary["periods"][-MOST_PERIODS:]
    drawn = list(dict.fromkeys([POOLED, summary["featured"]]))
    highest = max(period["scores"][name][summary["metric"]] or 0 for period in periods for name in drawn)
    return pages.get_template("report.html").render(
        summary,
        shown_periods=periods,
        drawn=drawn,
        top=max(math.ceil(highest * 10), 1) / 10,
        across=lambda value: round(50 + 50 * value / reach, 2),  # a change's place on its axis, in percent
        lower_is_better=METRICS[summary["metric"]].lower_is_better,
        against=words.AGAINST_POOLED,
        level=LEVEL,
        most_labels=MOST_LABELS,
    )
