import pytest


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    """Write a file for its path. Unlike `tmp_path`, this can serve every example of a property test."""
    folder = tmp_path_factory.mktemp("scratch")

    def write(name, content):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder / name

    return write


@pytest.fixture(scope="session")
def rows_of():
    """A corpus as (text, label, [(covered text, slot)]); the list is None where spans are not annotated."""

    def rows_of(corpus):
        return [
            (text, label, None if spans is None else [(text[start:end], slot) for start, end, slot in spans])
            for text, label, spans in zip(corpus.texts, corpus.labels, corpus.spans, strict=True)
        ]

    return rows_of


@pytest.fixture(scope="session")
def days_of():
    return lambda corpus: [str(day) for day in corpus.times.astype("datetime64[D]")]
