"""The server's settings, with their defaults."""

import math
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from morrow.errors import InputError
from morrow.files import PathLike
from morrow.settings import Settings

if TYPE_CHECKING:
    from morrow.model.model import Model

HOST = "127.0.0.1"
PORT = 5005
TOKEN_VARIABLE = "MORROW_TOKEN"


@dataclass(kw_only=True)
class Options:
    """The names are those of the command's flags. `token` has none, as other users can read a command line."""

    abstain: float | None = None  # takes the place of the model's threshold
    token: str | None = field(default=None, repr=False)  # else from `token_file`, else from the environment
    token_file: PathLike | None = None
    no_token: bool = False  # answer anyone, on any address
    max_bytes: int = 1 << 20  # of a request's body
    max_queue: int = 512  # small requests that may be open at once
    timeout: float = 10.0  # seconds in which a client must send its request
    watch: float = 1.0  # seconds between looks at the model's folder; 0 never looks

    def __post_init__(self) -> None:
        self.abstain = Settings(abstain=self.abstain).abstain
        for flag, value, least in [
            ("--max-bytes", self.max_bytes, 1),
            ("--max-queue", self.max_queue, 1),
            ("--timeout", self.timeout, 0.01),
            ("--watch", self.watch, 0),
        ]:
            if not least <= value < math.inf:
                raise InputError(f"{flag} is {value}. Give {least} or more.")
        self.token = self._find_token()
        if self.token and self.no_token:
            raise InputError(f"--no-token was given beside a token. Drop the flag, or {TOKEN_VARIABLE} and the file.")

    def threshold_of(self, model: "Model") -> float | None:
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
