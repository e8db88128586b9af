"""Simulated voice-assistant traffic with a known truth. No person said any of it."""

import calendar
import math
import random
import re
import tomllib
from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib.resources import files
from typing import Any

from morrow.errors import InputError, listing, quote

LANGUAGES = ("en", "de", "pt")
FIRST_YEAR = 2023


@dataclass(frozen=True)
class _Intent:
    share: float
    peak: int | None = None  # the month of its high season, from 0
    trend: float = 0.0  # how much its log share grows in 24 months
    born: float = 0.0  # the share of the months that pass before it exists
    vague: str | None = None  # phrases that it has in common with other intents
    names: str | None = None  # the slot in which it takes a made-up name


_INTENTS = {
    "PlayMusic": _Intent(3.0, vague="play", names="artist"),
    "PlayVideo": _Intent(2.0, vague="play", names="title"),
    "PlayRadio": _Intent(1.2, trend=-4.0, vague="listen", names="station"),
    "PlayPodcast": _Intent(1.2, trend=4.0, vague="listen", names="show"),
    "SetHeating": _Intent(1.3, peak=0, vague="climate"),
    "SetCooling": _Intent(1.3, peak=6, vague="climate"),
    "WaterGarden": _Intent(0.7, peak=6, vague="outside"),
    "HolidayLights": _Intent(0.7, peak=11, vague="outside"),
    "GetWeather": _Intent(1.5),
    "SetAlarm": _Intent(1.0, vague="wake"),
    "SetReminder": _Intent(1.0, vague="wake"),
    "AddToList": _Intent(1.2, vague="need"),
    "OrderItem": _Intent(0.8, peak=10, trend=1.5, vague="need"),
    "TrackParcel": _Intent(0.7, born=0.55),
    "ChargeCar": _Intent(0.7, born=0.85),
}
_SYLLABLES = "ka lo mi ren sul vo ta zin bel dor fa nu qui ros tem va wex yo bri cal".split()  # noqa: SIM905
_NAMES = 60  # for each slot that takes them
_VAGUE = 0.4  # the share of an intent's rows that use common phrases
_MISHEARD = 0.06  # of words
_MISLABELLED = 0.02  # of rows
_SLOT = re.compile(r"\{(\w+)\}")


def simulate(
    *,
    language: str = "en",
    months: int = 24,
    rows_per_month: int = 250,
    seasons: float = 1.0,
    trends: float = 1.0,
    new_intents: bool = True,
    drift: bool = True,
    seed: int = 0,
) -> list[dict[str, Any]]:
    """Rows with `id`, `time`, `text`, `label` and `spans`, oldest first.

    `seasons` scales how far intents swing through the year. `trends` scales how fast intents and names
    rise and die. `new_intents` lets two intents appear late. `drift=False` turns all three off, so that
    every month is drawn from one distribution. Errors remain for any model: intents share vague phrases,
    some words are misheard, and some labels are wrong.
    """
    if language not in LANGUAGES:
        raise InputError(f"There is no simulated traffic in {quote(language)}. Use one of {listing(LANGUAGES)}.")
    if not drift:
        seasons, trends, new_intents = 0.0, 0.0, False
    dice = random.Random(seed)
    speaker = _Speaker(tomllib.loads(files(__name__).joinpath(f"{language}.toml").read_text("utf-8")), dice)
    rows: list[dict[str, Any]] = []
    for month in range(months):
        start = datetime(FIRST_YEAR + month // 12, month % 12 + 1, 1)
        seconds = calendar.monthrange(start.year, start.month)[1] * 86400
        age = trends * (month - months / 2) / 24
        alive = {name: each for name, each in _INTENTS.items() if not new_intents or month >= each.born * months}
        shares = [_share(each, month, seasons, age) for each in alive.values()]
        for second in sorted(dice.randrange(seconds) for _ in range(rows_per_month)):
            label = dice.choices(list(alive), shares)[0]
            text, spans = speaker.say(label, age)
            if dice.random() < _MISLABELLED:
                label = dice.choices(list(alive), shares)[0]
            time = f"{start + timedelta(seconds=second):%Y-%m-%dT%H:%M:%SZ}"
            rows.append({"id": f"simulated-{len(rows)}", "time": time, "text": text, "label": label, "spans": spans})
    return rows


def _share(intent: _Intent, month: int, seasons: float, age: float) -> float:
    swing = 0 if intent.peak is None else math.cos(2 * math.pi * (month - intent.peak) / 12)
    return intent.share * math.exp(1.3 * seasons * swing + intent.trend * age)


class _Speaker:
    def __init__(self, phrases: dict[str, Any], dice: random.Random) -> None:
        self._phrases, self._dice = phrases, dice
        # All slots draw on one stock of names, so an artist's name may later be a film's.
        stock = ["".join(dice.choices(_SYLLABLES, k=dice.randint(2, 3))) for _ in range(2 * _NAMES)]
        stock = [f"{name} {dice.choice(stock)}" if dice.random() < 0.3 else name for name in stock]
        self._names = {
            intent.names: [(name, dice.uniform(-0.7, 0.7)) for name in dice.sample(stock, _NAMES)]
            for intent in _INTENTS.values()
            if intent.names
        }

    def say(self, label: str, age: float) -> tuple[str, list[dict[str, Any]]]:
        intent, dice, phrases = _INTENTS[label], self._dice, self._phrases
        vague = intent.vague and dice.random() < _VAGUE
        template = dice.choice(phrases["vague"][intent.vague] if vague else phrases["intents"][label])
        before, after = (dice.choice(phrases[side]) if dice.random() < 0.3 else "" for side in ("before", "after"))
        text, spans = "", []
        for place, part in enumerate(_SLOT.split(f"{before} {template} {after}".strip())):
            if place % 2:
                slot = intent.names if part == "name" and intent.names else part
                part = self._mishear(self._value(slot, age))
                spans.append({"start": len(text), "end": len(text) + len(part), "label": slot})
                text += part
            else:
                text += self._mishear(part)
        return text, spans

    def _value(self, slot: str, age: float) -> str:
        if slot not in self._names:
            return self._dice.choice(self._phrases["values"][slot])
        names = self._names[slot]  # each is in fashion round an age of its own
        fashion = [0.01 + math.exp(-0.5 * ((age - peak) / 0.12) ** 2) for _, peak in names]
        return self._dice.choices(names, fashion)[0][0]

    def _mishear(self, text: str) -> str:
        words = text.split(" ")
        for place, word in enumerate(words):
            if len(word) > 3 and self._dice.random() < _MISHEARD:
                at = self._dice.randrange(len(word))
                words[place] = word[:at] + self._dice.choice(["", *"aeiounst"]) + word[at + 1 :]
        return " ".join(words)
