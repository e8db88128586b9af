"""The geometry of the pages' plots. Places are percentages, so that plots stretch and their text does not."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

# Okabe and Ito's colours, which colour-blind readers can tell apart; lines differ in their dashes too.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#000000", "#cc79a7", "#e69f00")
DASHES = ("", "7 4", "2 4")


class Axis(NamedTuple):
    low: float
    high: float
    ticks: list[float]

    def at(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)


def axis(values: Iterable[float | None], least: float = 0.01) -> Axis:
    """Round ends and about four steps, over at least `least`."""
    known = [value for value in values if value is not None] or [0.0]
    reach = max(max(known) - min(known), least) / 4
    unit = 10.0 ** math.floor(math.log10(reach))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= reach)
    first = math.floor(min(known) / step + 1e-9)
    last = max(math.ceil(max(known) / step - 1e-9), first + 1)
    return Axis(first * step, last * step, [place * step for place in range(first, last + 1)])


def around_zero(changes: Iterable[Mapping[str, float] | None]) -> Axis:
    reach = 1.05 * max([0.001, *(abs(end) for change in changes for end in (change or {}).values())])
    return Axis(-reach, reach, [0.0])


def heat(matrix: Sequence[Mapping[str, Any]], columns: Sequence[str], lower_is_better: bool) -> list[dict[str, Any]]:
    """Each cell's shade, from 0 to 1, is how much worse it is than the best model for its period."""
    sign = 1 if lower_is_better else -1
    rows = [row for row in matrix if any(row["scores"].get(name) is not None for name in columns)]
    best = {
        name: min((sign * score for row in rows if (score := row["scores"].get(name)) is not None), default=0)
        for name in columns
    }
    worse = [
        [None if (score := row["scores"].get(name)) is None else sign * score - best[name] for name in columns]
        for row in rows
    ]
    most = max([0.05, *(each for row in worse for each in row if each is not None)])
    return [
        {**row, "shades": [None if each is None else round(each / most, 2) for each in own]}
        for row, own in zip(rows, worse, strict=True)
    ]


def ageing(curve: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The staleness curve, and what is left of it once less data is taken out."""
    lines = [
        {
            "name": "change",
            "points": [(0, 0.0, None), *((each["lag"], each["change"]["value"], each["change"]) for each in curve)],
        }
    ]
    if curve[0]["less_data"] is not None:
        rest = [(each["lag"], each["change"]["value"] - each["less_data"], None) for each in curve]
        lines.append({"name": "due to age alone, with less data taken out", "points": [(0, 0.0, None), *rest]})
    return lines


def by_shots(lines: Sequence[Mapping[str, Any]], metric: str) -> list[dict[str, Any]]:
    points: dict[str, list[tuple[int, float, None]]] = {}
    for line in lines:
        if line["scores"][metric] is not None:
            points.setdefault(line["method"], []).append((line["shots"], line["scores"][metric], None))
    return [{"name": name, "points": own} for name, own in points.items()]


def laid_out(lines: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Each line's points are an x, a y and perhaps an interval."""
    points = [point for line in lines for point in line["points"]]
    xs = sorted({x for x, _, _ in points})
    up = axis(value for _, y, reach in points for value in (y, *(reach or {}).values()))
    across = Axis(xs[0] - 0.5, xs[0] + 0.5, xs) if len(xs) == 1 else Axis(xs[0], xs[-1], xs)
    styled = [
        {**line, "colour": COLOURS[place % len(COLOURS)], "dash": DASHES[(place + place // len(COLOURS)) % len(DASHES)]}
        for place, line in enumerate(lines)
    ]
    return {"across": across, "up": up, "lines": styled}
