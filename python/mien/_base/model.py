"""What detectors and landmarkers share: a container of arrays, a card, and files."""

import errno
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from mien._base.files import PathLike, write_bytes
from mien._engine import Container
from mien.errors import ModelError

Arrays = Mapping[str, NDArray[Any]]
Card = dict[str, Any]


def pack(kind: str, card: Card, arrays: Mapping[str, Any]) -> Container:
    """Build a container. A Python number becomes one float64; arrays keep their dtype and are flattened."""
    entries = {
        name: np.ascontiguousarray(value) if isinstance(value, np.ndarray) else np.array([value], np.float64)
        for name, value in arrays.items()
    }
    for name, text in (("kind", kind), ("card", json.dumps(card, sort_keys=True))):
        entries[name] = np.frombuffer(text.encode(), np.uint8)
    return Container.pack(sorted(entries.items()))


def kind_of(container: Container) -> str:
    return bytes(container.arrays().get("kind", b"")).decode(errors="replace")


def read_card(container: Container) -> Card:
    try:
        card = json.loads(container.arrays()["card"].tobytes())
    except (KeyError, ValueError, RecursionError) as error:
        raise ModelError(f"the card cannot be read: {error}") from None
    if not isinstance(card, dict):
        raise ModelError("the card is not a JSON object")
    if unprintable := [key for key in card if not key.isprintable()]:
        raise ModelError(f"the card has the unprintable key {unprintable[0]!r:.60}")
    return card


@contextmanager
def naming(path: PathLike, kind: type[Exception] = ModelError) -> Iterator[None]:
    """Put ``path`` in front of any error of this kind."""
    try:
        yield
    except kind as error:
        raise kind(f"{path}: {error}") from None


def read_container(path: PathLike) -> Container:
    """Read a model of any kind and format. The first bytes tell the format, whatever the name."""
    if not Path(path).exists():
        raise FileNotFoundError(errno.ENOENT, "No such model file", os.fspath(path))
    with Path(path).open("rb") as file:
        start = file.read(64)
    if start.startswith(b"\x89MIEN"):
        return Container.read(path)
    if start.startswith((b"\x01\x01", b"BZh")):
        from mien.landmarks.dlib_dat import read_shape_predictor

        return read_shape_predictor(Path(path), compressed=start.startswith(b"BZh"))
    if b"<" in start:
        from mien.detection.opencv_xml import read_cascade

        return read_cascade(Path(path))
    if not start:
        raise ModelError("the file is empty")
    raise ModelError("not a .mien model, an OpenCV cascade (.xml) or a dlib shape predictor (.dat, .dat.bz2)")


class Model:
    """Immutable, picklable and safe to share between threads."""

    PEER_SUFFIX: ClassVar[str]

    def __init__(self, container: Container) -> None:
        self._container = container
        self._arrays = container.arrays()
        read_card(container)

    @classmethod
    def _read(cls, path: PathLike) -> Self:
        with naming(path):
            return cls(read_container(path))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Open the contents of a .mien file."""
        return cls(Container.from_bytes(np.frombuffer(data, np.uint8)))

    def to_bytes(self) -> bytes:
        """Return the contents of this model's .mien file."""
        return self._container.bytes().tobytes()

    @property
    def card(self) -> Card:
        """Where the model came from: its source, settings, data and terms."""
        return read_card(self._container)

    @property
    def arrays(self) -> Arrays:
        """Flat, read-only views of the model's memory, named as in docs/formats.md."""
        return MappingProxyType(self._arrays)

    @property
    def nbytes(self) -> int:
        """The size of this model's .mien file."""
        return self._container.bytes().size

    def save(self, path: PathLike) -> None:
        """Write the model atomically, in the format that the suffix names."""
        self.check_suffix(path)
        with naming(path, ValueError):
            data = (
                self._export()
                if Path(path).suffix.lower() == self.PEER_SUFFIX
                else self._container.bytes().data
            )
        write_bytes(path, data)

    @classmethod
    def check_suffix(cls, path: PathLike) -> None:
        if Path(path).suffix.lower() not in (".mien", cls.PEER_SUFFIX):
            raise ValueError(f"{path}: a {cls.__name__.lower()} is saved as .mien or {cls.PEER_SUFFIX}")

    def _export(self) -> bytes | memoryview:
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)
