"""Which encoding a file has."""

from functools import partial
from itertools import islice
from typing import BinaryIO

BLOCK = 1 << 16  # bytes
SAMPLE = 32  # blocks


def encoding_of(file: BinaryIO) -> str:
    """By the byte-order mark, else UTF-8, else Windows-1252. Only blocks that are not ASCII can tell."""
    blocks = iter(partial(file.read, BLOCK), b"")
    sample = b"".join(islice((block for block in blocks if not block.isascii()), SAMPLE))
    if not sample:
        return "utf-8"
    from bs4.dammit import UnicodeDammit

    found = UnicodeDammit(sample, user_encodings=["utf-8", "windows-1252"])
    if found.detector.sniffed_encoding:
        return found.detector.sniffed_encoding
    # Windows-1252 accepts nearly any byte, and would garble every accent of a UTF-8 file with one stray byte.
    text = sample.decode(errors="ignore")
    strays, accents = len(sample) - len(text.encode()), len(text) - len(text.encode("ascii", "ignore"))
    return "utf-8" if strays < 4 * accents else found.original_encoding or "utf-8"
