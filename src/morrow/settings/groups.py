"""The groups of settings that the parts of Morrow take. Each setting is declared once, with its help and range."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from morrow.errors import InputError, quote
from morrow.settings.base import SettingsGroup, setting

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


class DataSettings(SettingsGroup):
    text_col: tuple[str, ...] = setting(
        (), "The text column. Repeat it to join columns such as subject and body.", "NAME"
    )
    label_col: str | None = setting(None, "The label column.", "NAME")
    time_col: str | None = setting(None, "The time column.", "NAME")
    id_col: str | None = setting(None, "The id column.", "NAME")
    period_col: str | None = setting(None, "A column of named periods, such as releases or events.", "NAME")
    date_format: str | None = setting(None, "How times are written, such as '%d/%m/%Y'.", "FORMAT")
    encoding: str | None = setting(
        None, "The encoding of non-Unicode files, such as cp1250. Default: detected.", "NAME"
    )
    git_times: bool = setting(False, "Use git blame to date Rasa examples that have no time.")
    label_map: str | Mapping[Any, Any] | None = setting(None, "Rename, merge or drop labels and slots.", "FILE")
    label_separator: str | None = setting(None, "What joins several labels in a cell; such cells are refused.", "TEXT")
    task: Literal["label", "spans", "both"] | None = setting(None, "What to learn or score. Default: all the data has.")
    period: Literal["day", "week", "month", "quarter", "year"] | None = setting(None, "Period length. Default: month.")
    until: str | None = setting(None, "Leave out rows after this period.", "PERIOD")


class SeedSettings(SettingsGroup):
    seed: int = setting(0, "The random seed.", low=0, high=2**32 - 1)


class StrategySettings(SettingsGroup):
    min_rows: int = setting(30, "The labelled rows that a period needs to be scored.", low=1, high=1e6)
    weight: float = setting(2.0, "The weight that weight-* strategies give to favoured rows.", "W", low=1, high=1000)
    half_life: float | None = setting(None, "The half-life of the decay strategy.", "PERIODS", low=0.01, high=1e6)
    window: int | None = setting(None, "The history that the window strategy keeps.", "PERIODS", low=1, high=1e6)
    replay_share: float = setting(0.5, "The share of older rows in replay's second pass.", low=0, high=0.99)


class FoldSettings(StrategySettings, SeedSettings):
    folds: int = setting(6, "How many of the last periods to score.", low=1, high=1e6)
    gap: int = setting(0, "The number of periods by which labels arrive late.", low=0, high=1000)
    metric: Literal["semer", "error", "accuracy", "macro-f1", "span-f1", "exact-match"] = setting(
        "semer", "The metric that decides. Without slots, semer (semantic error rate) is the error rate."
    )


class BacktestSettings(FoldSettings):
    strategies: tuple[str, ...] = setting(
        (), "Strategies to compare with pooled (plain training), such as decay,auto.", "A,B"
    )
    label_delay: str | None = setting(
        None, "Also score online learning, with each label this late, such as 30m, 4h or 7d.", "TIME"
    )
    staleness: Literal["auto", "full", "off"] = setting("auto", "How fully to measure the cost of a model's age.")
    budget: float | None = setting(
        None,
        "The time that auto may spend on fine-tuning or on a larger encoder, by a laptop's CPU. Default: 10 or more.",
        "MINUTES",
        low=0,
        high=1e6,
    )
    ray: str | None = setting(None, "Spread the work over this Ray cluster.", "ADDRESS")

    @property
    def delay_seconds(self) -> int | None:
        if self.label_delay is None:
            return None
        if not (match := re.fullmatch(r"(\d{1,5}(?:\.\d+)?) *([smhdw])|0", self.label_delay.strip().lower())):
            raise InputError(f"--label-delay cannot be {quote(self.label_delay)}. Give a time such as 30m, 4h or 7d.")
        return round(float(match[1]) * _SECONDS[match[2]]) if match[1] else 0


class EncoderSettings(SettingsGroup):
    encoder: str = setting(
        "auto", "A Hugging Face encoder or a local folder. auto picks by the data.", "NAME_OR_FOLDER"
    )
    max_length: int = setting(256, "The most tokens that the encoder reads at once.", low=8, high=8192)
    pooling: Literal["cls", "mean", "max"] | None = setting(None, "The frozen encoder's pooling. Default: its own.")


class LearnerSettings(EncoderSettings, SeedSettings):
    epochs: int | None = setting(None, "The most epochs. Default: set by the size of the data.", low=1, high=1000)


class FinetuneSettings(LearnerSettings):
    from_scratch: bool = setting(False, "Fine-tune each model from the pretrained encoder, not from the last period's.")
    validation: Literal["all", "recent"] = setting("all", "Which held-out rows choose the best epoch.")
    patience: int = setting(3, "Epochs without a gain before training stops; 0 never stops early.", low=0, high=1e6)
    recent_epochs: int = setting(3, "The epochs that finetune-recent and replay add.", low=1, high=1000)
    batch_size: int = setting(32, "The examples in a training step.", low=1, high=4096)
    learning_rate: float | None = setting(
        None, "The encoder's peak learning rate. Default: higher for narrow encoders.", "RATE", low=1e-8, high=1
    )
    head_learning_rate: float = setting(1e-3, "The peak rate of the heads and the CRF.", low=1e-8, high=1)
    schedule: Literal["linear", "noam"] = setting("linear", "How the learning rate falls after the warm-up.")
    warmup: float = setting(0.1, "The share of steps before the learning rate peaks.", low=0, high=1)
    weight_decay: float = setting(0.01, "AdamW's weight decay.", low=0, high=1)
    head_width: int | None = setting(None, "The heads' hidden size. Default: the encoder's.", low=1, high=8192)
    intent_weight: float = setting(1.0, "The weight of the intent loss.", low=0, high=1000)
    slot_weight: float = setting(1.0, "The weight of the slot loss.", low=0, high=1000)
    month_weight: float = setting(0.4, "The weight of the auxiliary month loss.", low=0, high=10)
    device: Literal["auto", "cpu", "cuda"] = setting("auto", "Where to fine-tune.")
    precision: Literal["auto", "fp32", "bf16"] = setting("auto", "The number format used in fine-tuning.")


class AbstainSettings(SettingsGroup):
    abstain: float | None = setting(
        None, "Give no label below this confidence. Default: the model's threshold.", "P", low=0, high=1
    )


class PredictSettings(AbstainSettings):
    target_precision: float | None = setting(None, "Abstain so as to reach this precision.", "P", low=0, high=1)
    exact: bool = setting(False, "Run the encoder on every text, and in fp32.")


class AdaptSettings(FoldSettings, LearnerSettings):
    method: str = setting("auto", "A repair method, such as refit or keep. auto picks by backtest.", "NAME")
    new_label: tuple[str, ...] = setting((), "A label or slot to add. It can be repeated.", "NAME")
    label_weight: float = setting(5.0, "The weight of a newly labelled row.", low=0.01, high=1000)
    components: int = setting(100, "The dimension of the subspace methods' subspaces.", low=1, high=8192)
    shots: tuple[int, ...] = setting((), "Also score adapt's methods, with this many labels per class.", "K,L")
    methods: tuple[str, ...] = setting((), "The methods that --shots scores. Default: all.", "A,B")
    draws: int = setting(3, "How many times --shots samples its labels.", low=1, high=1000)
