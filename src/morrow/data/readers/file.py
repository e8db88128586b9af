"""A file, gzipped file or pipe that can be read repeatedly as bytes, lines or one string."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from morrow.data import limits
from morrow.data.readers.decoding import BLOCK, encoding_of
from morrow.errors import InputError, Quotation, quote


class File:
    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path, self.source, self._given_encoding = path, str(path), encoding

    @cached_property
    def _piped(self) -> bytes | None:
        """The buffered content of a pipe, which can be read only once, or None for a regular file."""
        if self.path.is_file():
            return None
        with self.path.open("rb") as pipe:
            raw = pipe.read(limits.MAX_BYTES + 1)
        limits.require_size(self.source, len(raw))
        return raw

    @contextmanager
    def binary(self) -> Iterator[BinaryIO]:
        try:
            with self.path.open("rb") if self._piped is None else io.BytesIO(self._piped) as stored:
                unpacked: Any = gzip.open(stored) if self.path.suffix.lower() == ".gz" else stored  # noqa: SIM115
                yield unpacked
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{self.source} cannot be read ({error}). Check the file, or export it again.") from None

    @cached_property
    def size(self) -> int:
        """The decompressed size in bytes. Decompression stops just past the size limit."""
        if self.path.is_file() and self.path.suffix.lower() != ".gz":
            return self.path.stat().st_size  # opening and closing a journal would drop this process's locks on it
        with self.binary() as file:
            return file.seek(limits.MAX_BYTES + 1) if isinstance(file, gzip.GzipFile) else file.seek(0, io.SEEK_END)

    @cached_property
    def encoding(self) -> str:
        with self.binary() as file:
            return encoding_of(file, self._given_encoding)

    @cached_property
    def notes(self) -> list[str]:
        """Notes that name any encoding other than UTF-8 and quote a decoded line, so that the user can check it."""
        if self.encoding.startswith("utf-8"):
            return []
        notes = [f"Read {self.path.name} as {self.encoding}."]
        for number, line in enumerate(self.lines(), 1):
            if not line.isascii():
                start = max(0, next(index for index, char in enumerate(line) if not char.isascii()) - 30)
                shown = quote(line[start:].strip(), 80)
                return [*notes, Quotation(f"Line {number} has {shown}. If that is garbled, give --encoding.")]
        return notes

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        """Open the file as text, skipping any byte-order mark and leaving line ends untranslated."""
        with self.binary() as file, io.TextIOWrapper(file, self.encoding, newline="") as text:
            try:
                if text.read(1) != "\ufeff":
                    text.seek(0)
                yield text
            except UnicodeDecodeError as error:
                line = _line_at(file, file.tell() - len(error.object) + error.start)
                raise InputError(
                    f"{self.source}, line {line}: the byte {error.object[error.start]:#04x} is not {self.encoding}, "
                    "as other text in the file is. Correct that line, export the whole file again as UTF-8, "
                    "or name its encoding with --encoding."
                ) from None

    def read(self) -> str:
        limits.require_size(self.source, self.size)
        with self.text() as text:
            return text.read()

    def lines(self) -> Iterator[str]:
        return chain.from_iterable(self._blocks_of_lines())

    def _blocks_of_lines(self) -> Iterator[list[str]]:
        number = 0
        with self.text() as text:
            while lines := _split(text.read(BLOCK) + text.readline(limits.MAX_LINE + 1)):
                number += len(lines)
                if len(lines[-1]) > limits.MAX_LINE:
                    raise InputError(
                        f"{self.source}, line {number} has more than {limits.MAX_LINE:,} characters. "
                        "Write one row on each line, and leave out fields that hold whole files."
                    )
                yield lines

    def head(self) -> list[str]:
        """Return the first lines, for detecting the format. The last of them may be truncated."""
        with self.text() as text:
            return _split(text.read(1 << 20))


def _split(text: str) -> list[str]:
    """Split text into lines at CR, LF and CRLF only. `str.splitlines` also splits at other characters."""
    return io.StringIO(text, newline="").readlines()


def _line_at(file: BinaryIO, offset: int) -> int:
    file.seek(0)
    return 1 + sum(file.read(min(BLOCK, offset - start)).count(b"\n") for start in range(0, offset, BLOCK))
