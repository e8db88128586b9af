"""The files of an encoder, which are in the cache or were read into memory from a saved model."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self
from weakref import WeakValueDictionary

from morrow.checksums import Checksum, checksum, copy_unaltered, digest
from morrow.executor import FileBundle


@dataclass
class _Held:
    value: Any  # a tokenizer cannot be referenced weakly, but this can


_IN_USE: WeakValueDictionary[str, _Held] = WeakValueDictionary()


class EncoderFiles:
    names: ClassVar[tuple[str, ...]]  # the files that this kind of encoder needs
    tokenizer_name: ClassVar[str]

    def __init__(
        self, folder: Path, checksums: dict[str, Checksum] | None = None, content: dict[str, bytes] | None = None
    ) -> None:
        """Given the files' `content`, the folder is never read. Both mappings may hold other files too."""
        self.folder, self._checksums, self._content = folder, checksums or {}, {} if content is None else content
        self._held: list[_Held] = []

    def __reduce__(self) -> tuple:
        bundle = FileBundle(self.folder, [self.folder / name for name in self.names], self.key, self._content)
        return _unpickle, (type(self), bundle)

    @cached_property
    def checksums(self) -> dict[str, Checksum]:
        return {name: self._checksums.get(name) or checksum(self.folder / name) for name in self.names}

    @property
    def key(self) -> str:
        """A hash of the files. Copies share it, so a saved model finds the embeddings cached during its training."""
        return digest(list(self.checksums.values()))

    @property
    def size(self) -> int:
        return sum(each["bytes"] for each in self.checksums.values())

    @cached_property
    def tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = self._shared([self.tokenizer_name], lambda: Tokenizer.from_buffer(self.read(self.tokenizer_name)))
        tokenizer.encode_special_tokens = True  # treat "[SEP]" in a user's text as ordinary text
        return tokenizer

    def opened(self) -> Self:
        """Parse the files now, so that a model that cannot run fails here and not at its first prediction."""
        _ = self.tokenizer
        return self

    def read(self, name: str) -> bytes:
        return self._content.get(name) or (self.folder / name).read_bytes()

    def copy_to(self, folder: Path, names: Collection[str]) -> None:
        if not self._content:
            copy_unaltered(self.folder, folder, {name: self.checksums[name] for name in names})
        for name in names if self._content else ():
            (folder / name).write_bytes(self._content[name])

    def _shared(self, files: list[str], make: Callable[[], Any], threads: int = 0) -> Any:
        """Return `make()`, or the equal object of another open model or encoder.

        Making a tokenizer or a session holds Python's interpreter lock, which would stall a server that swaps models.
        """
        key = digest([threads, *(self.checksums[name] for name in files)])
        self._held.append(_IN_USE.get(key) or _IN_USE.setdefault(key, _Held(make())))
        return self._held[-1].value


def _unpickle(kind: Callable[[Path], EncoderFiles], bundle: FileBundle) -> EncoderFiles:
    return _on_this_worker(kind, bundle.folder)


@lru_cache(1)
def _on_this_worker(kind: Callable[[Path], EncoderFiles], folder: Path) -> EncoderFiles:
    """A worker's tasks reuse one open encoder."""
    return kind(folder)
