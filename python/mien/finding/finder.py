"""From an image to its objects: decoding it, and one call of the engine."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple, Self, TypedDict, Unpack

import numpy as np

from mien import _engine
from mien._base.files import PathLike
from mien._base.model import Model
from mien._base.workers import thread_count
from mien.detection.detector import Detector
from mien.errors import ImageError
from mien.finding.results import Faces, Origin
from mien.imaging.images import ImageLike, Pixels, Planes, Reduced, as_pixels, is_encoded, read_reduced
from mien.imaging.opening import name_of
from mien.landmarks.landmarker import Landmarker

# The least min_size for each reduction of a JPEG, which keeps the cost in landmark error under 2%. The first
# halving saves most of the time, so the later ones can wait until they cost next to nothing.
MIN_SIZE_FOR_REDUCTION = {8: 1200, 4: 768, 2: 256}
# The number of the grey formula that JPEG uses too.
_LUMA = 0


class FindOptions(TypedDict, total=False):
    """The keywords of `find_faces`, which `find_faces_in` and `Tracker` take too."""

    min_size: float | None
    max_size: float | None
    scale_factor: float | None
    min_score: float | None
    angles: Iterable[float] | None
    detector: Detector | PathLike | None
    landmarker: Landmarker | PathLike | None
    threads: int | None


def find_faces(image: ImageLike, **options: Unpack[FindOptions]) -> Faces:
    """Find the faces in an image, and place their points.

    Parameters
    ----------
    image : path, bytes, binary file, Pillow image or array
        Grey, RGB or RGBA. EXIF orientation is applied.
    min_size, max_size, scale_factor, min_score, angles : optional
        As in `Detector.detect`. A JPEG file is not converted to RGB if it is large, and is decoded at reduced
        size from a ``min_size`` of 256. That is faster, and changes the results slightly.
    detector, landmarker : model, path or "none", optional
        The bundled ones by default. A path is read at every call, so load a model that you use often.
        Without a detector the box is the whole image; without a landmarker there are no points.
    threads : int, optional
        The default is all cores. Results do not depend on it.

    Returns
    -------
    Faces

    Examples
    --------
    >>> faces = mien.find_faces("photo.jpg", min_size=80)
    >>> faces.boxes.shape, faces.points.shape
    ((1, 4), (1, 68, 2))
    """
    finder, threads = read_options("find_faces", options)
    return finder.find(image, threads)


def read_options(caller: str, options: FindOptions) -> tuple[Finder, int | None]:
    """Return the finder that a public function's keywords describe, and the threads that they ask for."""
    known = FindOptions.__optional_keys__
    if unknown := options.keys() - known:
        raise TypeError(
            f"{caller}() got an unexpected keyword argument {min(unknown)!r}; "
            f"the options are {', '.join(sorted(known))}"
        )
    others: dict[str, Any] = dict(options)
    threads = others.pop("threads", None)
    return Finder.of(**others), threads


class Finder(NamedTuple):
    """Models and options: all that decides what is found in an image. Get one from `of`."""

    detector: Detector | None
    landmarker: Landmarker | None
    min_size: float | None = None
    max_size: float | None = None
    scale_factor: float | None = None
    min_score: float | None = None
    angles: tuple[float, ...] = (0.0,)
    box_style: str | None = None

    @classmethod
    def of(
        cls,
        detector: Detector | PathLike | None = None,
        landmarker: Landmarker | PathLike | None = None,
        *,
        angles: Iterable[float] | None = None,
        box_style: str | None = None,
        **limits: float | None,
    ) -> Self:
        """Take the options of `find_faces`. ``box_style`` overrules what the models say of the detector's boxes."""
        detector, landmarker = _chosen(Detector, detector), _chosen(Landmarker, landmarker)
        if detector is None and landmarker is None:
            raise ValueError("without a detector, a landmarker is needed")
        if landmarker and box_style is not None:
            landmarker._model.check_box_style(box_style)
        rolls = (0.0,) if angles is None else tuple(map(float, angles))
        return cls(detector, landmarker, angles=rolls, box_style=box_style, **limits)

    def find(self, image: ImageLike, threads: int | None = None) -> Faces:
        if not is_encoded(image):
            pixels = as_pixels(image)
            return self.find_in_pixels(pixels, threads, Origin(image, (pixels.shape[1], pixels.shape[0])))
        reads_colour = bool(self.detector and self.detector._cascade.reads_colour)
        reduced = read_reduced(image, *self._decoding(), with_chroma=reads_colour)
        try:
            return self._find_in_reduced(reduced, threads, Origin(image, reduced.size))
        except ImageError as error:  # The engine refuses some shapes of image, but does not know their names.
            raise ImageError(f"{name_of(image)}: {error}") from None

    def _find_in_reduced(self, reduced: Reduced, threads: int | None, origin: Origin) -> Faces:
        pixels, _, factor, corner = reduced
        if factor == 1:
            return self.find_in_pixels(pixels, threads, origin)
        min_size, max_size = (limit and limit / factor for limit in (self.min_size, self.max_size))
        small = self._replace(min_size=min_size, max_size=max_size).find_in_pixels(pixels, threads)
        # Boxes count from the corner of a pixel, and points from its centre.
        boxes = small.boxes * factor + np.array([*corner, 0, 0], np.float32)
        points = small.points * factor + (np.array(corner, np.float32) + (factor - 1) / 2)
        return replace(small, boxes=boxes, points=points, origin=origin)

    def find_in_pixels(
        self, pixels: Pixels | Planes, threads: int | None, origin: Origin | None = None
    ) -> Faces:
        detector, landmarker, *options = self
        cascade, model = detector._cascade if detector else None, landmarker._model if landmarker else None
        found = _engine.find_objects(cascade, model, pixels, thread_count(threads), *options)
        return Faces(**found, origin=origin)

    def takes_planes(self) -> bool:
        """Whether Y, Cb and Cr will do in place of RGB, at full size."""
        return self._replace(min_size=None)._decoding()[1]

    def _decoding(self) -> tuple[int, bool]:
        """Return how many times smaller a JPEG may be decoded, and whether its own grey will do."""
        if not self.detector:
            return 1, False
        min_size, least_scanned = self.min_size or 0, 2 * self.detector.window[0]
        limits = MIN_SIZE_FOR_REDUCTION.items()
        reduction = next((by for by, least in limits if min_size >= max(least, by * least_scanned)), 1)
        needs_detail = self.landmarker and not self.landmarker._model.tolerates_reduction
        # The engine refuses limits that contradict each other, and should quote them as they were given.
        has_wrong_limits = self.max_size is not None and self.max_size < min_size
        reduces = reduction > 1 and not needs_detail and not has_wrong_limits
        # A JPEG's own grey differs by rounding, and at full size an imported model owes its source's results.
        models = (model for model in (self.detector, self.landmarker) if model)
        grey = all(
            _reads_luma(model) and (reduces or not _engine.is_imported(model._container)) for model in models
        )
        return reduction if reduces else 1, grey

    def __reduce__(self) -> tuple[Any, ...]:
        detector, landmarker, *options = self
        return _unpickle, (_sent(detector), _sent(landmarker), *options)


# The bundled models are read once. Threads that race to read one all keep the first that is stored.
_bundled: dict[type[Model], Any] = {}


def _chosen[Kind: (Detector, Landmarker)](kind: type[Kind], choice: Kind | PathLike | None) -> Kind | None:
    if isinstance(choice, kind):
        return choice
    if choice is None or (isinstance(choice, str) and choice.lower() == "bundled"):
        bundled: Kind = _bundled.get(kind) or _bundled.setdefault(kind, kind.load())
        return bundled
    if isinstance(choice, str | os.PathLike):
        return None if isinstance(choice, str) and choice.lower() == "none" else kind.load(choice)
    raise TypeError(f"expected a {kind.__name__} or the path of one, got {choice!r:.100}")


def _sent(model: Model | None) -> Model | str:
    """Every installation has the bundled models, so they travel by name."""
    if model is None:
        return "none"
    return "bundled" if model is _bundled.get(type(model)) else model


def _unpickle(detector: Detector | str, landmarker: Landmarker | str, *options: Any) -> Finder:
    return Finder(_chosen(Detector, detector), _chosen(Landmarker, landmarker), *options)


def _reads_luma(model: Model) -> bool:
    """Only a kind of model that can be imported names its formula."""
    return bool(model.arrays.get("grey_formula", (_LUMA,))[0] == _LUMA)
