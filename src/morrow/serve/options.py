"""The server's settings, with their defaults."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from morrow.errors import InputError
from morrow.settings import EntitySettings
from morrow.settings.base import setting
from morrow.settings.groups import AbstainSettings

if TYPE_CHECKING:
    from morrow.model.model import Model

HOST = "127.0.0.1"
PORT = 5005
TOKEN_VARIABLE = "MORROW_TOKEN"


class Options(EntitySettings, AbstainSettings):
    """`token` has no flag, because other users of a machine can read a command line."""

    token: str | None = setting(None, "The token itself, in place of `token_file`.")
    token_file: str | None = setting(None, f"A file with the clients' token. Default: ${TOKEN_VARIABLE}.", "FILE")
    no_token: bool = setting(False, "Serve anyone, on any address.")
    max_bytes: int = setting(1 << 20, "The largest request body.", low=1)
    max_queue: int = setting(512, "How many requests of up to 1,024 characters may wait for the model.", low=1)
    timeout: float = setting(10.0, "The time in which a client must send its request.", "SECONDS", low=0.01)
    watch: float = setting(1.0, "The time between checks for a new model or list; 0 never checks.", "SECONDS", low=0)
    journal: str | None = setting(None, "Keep answers and their texts in this SQLite file, for feedback.", "FILE.db")
    history: str | Any = setting(None, "The model's training data. With it, learn from the journal's labels.", "DATA")
    retention: float = setting(
        90.0, "How long the journal keeps an answer without a label.", "DAYS", low=0.01, high=1e5
    )
    label_retention: float | None = setting(
        None, "How long the journal keeps a labelled row. Default: until it is deleted.", "DAYS", low=0.01, high=1e5
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "token", self._find_token())  # first, so that no validation error can quote it
        super().__post_init__()
        if self.token and self.no_token:
            raise InputError(f"--no-token was given beside a token. Drop the flag, or {TOKEN_VARIABLE} and the file.")
        if self.journal is None and self.history is not None:
            raise InputError(
                "--history lets the server learn from feedback, which needs a journal. Give --journal too."
            )
        if self.journal is None and (self.retention != Options.retention or self.label_retention):
            raise InputError("--retention and --label-retention apply to a journal. Give --journal too.")

    def threshold_of(self, model: Model) -> float | None:
        return model.threshold if self.abstain is None else self.abstain

    def _find_token(self) -> str | None:
        if self.token is not None:
            source, token = "The token", self.token
        elif self.token_file is not None:
            source, token = str(self.token_file), Path(self.token_file).read_text("utf-8-sig", "replace")
        elif token := os.environ.get(TOKEN_VARIABLE, ""):
            source = TOKEN_VARIABLE
        else:
            return None
        if not re.fullmatch(r"\s*[!-~]+\s*", token):
            raise InputError(f"{source} is not one word of ASCII. Make a token with `openssl rand -hex 32`.")
        return token.strip()
