"""Bytes to text."""


def decode(raw: bytes) -> tuple[str, list[str]]:
    """The text by its byte-order mark, else as UTF-8, else as Windows-1252; and a note unless it was UTF-8."""
    from bs4.dammit import UnicodeDammit

    found = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"])
    usual = found.original_encoding in (None, "utf-8")
    return found.unicode_markup or "", [] if usual else [f"Read the file as {found.original_encoding}."]
