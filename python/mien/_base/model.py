"""What detectors and landmarkers share: a container of arrays, a card, and files."""

import errno
import io
import json
import os
from collections.abc import Buffer, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType
from typing import Any, BinaryIO, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from mien._base.files import PathLike, write_bytes
from mien._base.model_formats import MIEN_SIGNATURE, PeerFormat, read_peer_file
from mien._engine import Container
from mien.errors import ModelError

type Arrays = Mapping[str, NDArray[Any]]
type Card = dict[str, Any]

CHECKPOINT_KIND = "checkpoint"
_BUNDLED = Path(__file__).parents[1] / "models"


def pack(kind: str, card: Card, arrays: Mapping[str, Any]) -> Container:
    """Build a container. A number becomes one float64, and a string its UTF-8. Arrays are flattened."""
    values = {**arrays, "kind": kind, "card": json.dumps(card, sort_keys=True)}
    return Container.pack([(name, _as_array(values[name])) for name in sorted(values)])


def _as_array(value: Any) -> NDArray[Any]:
    if isinstance(value, str):
        return np.frombuffer(value.encode(), np.uint8)
    return np.ascontiguousarray(value) if isinstance(value, np.ndarray) else np.array([value], np.float64)


def kind_of(container: Container) -> str:
    kind = bytes(container.arrays().get("kind", b"")).decode(errors="replace")
    if not kind or not kind.isprintable():
        raise ModelError("array 'kind' is missing, or is not text")
    return kind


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


class Model:
    """Immutable, picklable and safe to share between threads."""

    KINDS: ClassVar[tuple[str, ...]]
    """The kinds of container that the class opens."""
    PEER_FORMAT: ClassVar[PeerFormat]
    """The format of another library that `_import` reads and `_export` writes."""
    PEER_SUFFIX: ClassVar[str]

    def __init__(self, container: Container) -> None:
        self._container = container
        self._arrays = container.arrays()
        read_card(container)

    @classmethod
    def from_bytes(cls, data: Buffer) -> Self:
        """Open the contents of a model file, in any format that ``load`` reads.

        Examples
        --------
        >>> data = mien.Detector.load().to_bytes()
        >>> mien.Detector.from_bytes(data).window
        (24, 30)
        """
        contents = np.frombuffer(data, np.uint8)
        if contents[: len(MIEN_SIGNATURE)].tobytes() == MIEN_SIGNATURE:
            return _open_container(Container.from_bytes(contents), [cls])
        return _import_file(io.BytesIO(data), "bytes", [cls])

    def to_bytes(self) -> bytes:
        """Return the contents of this model's .mien file.

        Examples
        --------
        >>> mien.Detector.load().to_bytes()[1:5]
        b'MIEN'
        """
        return self._container.bytes().tobytes()

    @property
    def card(self) -> Card:
        """Where the model came from: its source, settings, data and terms.

        Examples
        --------
        >>> mien.Detector.load().card["name"]
        'face'
        """
        return read_card(self._container)

    @property
    def arrays(self) -> Arrays:
        """Flat, read-only views of the model's memory, named as in docs/formats.md.

        Examples
        --------
        >>> mien.Detector.load().arrays["window_width"]
        array([24.])
        """
        return MappingProxyType(self._arrays)

    @property
    def nbytes(self) -> int:
        """The size of this model's .mien file.

        Examples
        --------
        >>> mien.Detector.load().nbytes < 2_000_000
        True
        """
        return self._container.bytes().size

    def save(self, path: PathLike) -> None:
        """Write the model atomically, in the format that the suffix names.

        Parameters
        ----------
        path : path
            Ends in .mien; or in .xml for OpenCV, or .dat for dlib, if that library can run the model.

        Examples
        --------
        >>> mien.Detector.load().with_min_score(5).save("strict.mien")
        >>> mien.Detector.load("strict.mien").min_score
        5.0
        """
        self.check_suffix(path)
        is_for_peer = Path(path).suffix.lower() == self.PEER_SUFFIX
        with naming(path, ValueError):
            data = self._export() if is_for_peer else self._container.bytes().data
        write_bytes(path, data)

    @classmethod
    def check_suffix(cls, path: PathLike) -> None:
        if Path(path).suffix.lower() not in (".mien", cls.PEER_SUFFIX):
            raise ValueError(f"{path}: a {cls.__name__.lower()} is saved as .mien or {cls.PEER_SUFFIX}")

    @staticmethod
    def _import(data: Buffer, source: str) -> Container:
        """Convert a whole file of the peer's format. ``source`` is its name, for the card."""
        raise NotImplementedError

    def _export(self) -> bytes | memoryview:
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)


def bundled_path(name: str) -> Path:
    return _BUNDLED / f"{name}.mien"


def load_model[M: Model](source: PathLike, *classes: type[M]) -> M:
    """Read a file, or the bundled model of that name, as whichever of ``classes`` it holds."""
    path = Path(source)
    if not path.is_file() and os.fspath(source) in (each.stem for each in _BUNDLED.glob("*.mien")):
        path = bundled_path(path.name)
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, "No such model file", os.fspath(source))
    with naming(source), path.open("rb") as file:
        if file.read(len(MIEN_SIGNATURE)) == MIEN_SIGNATURE:
            return _open_container(Container.read(path), classes)
        return _import_file(file, path.name, classes)


def _open_container[M: Model](container: Container, classes: Sequence[type[M]]) -> M:
    kind = kind_of(container)
    for each in classes:
        if kind in each.KINDS:
            return each(container)
    hint = "; resume its training to get the model" if kind == CHECKPOINT_KIND else ""
    raise ModelError(f"it holds a {kind:.60}, expected {_listed(classes)}{hint}")


def _import_file[M: Model](file: BinaryIO, source: str, classes: Sequence[type[M]]) -> M:
    by_format = {each.PEER_FORMAT: each for each in classes}
    peer_format, data = read_peer_file(file, by_format, _listed(classes))
    return by_format[peer_format](by_format[peer_format]._import(data, source))


def _listed(classes: Sequence[type[Model]]) -> str:
    return " or ".join(f"a {each.__name__.lower()}" for each in classes)
