"""From an image to its faces: decoding, detecting and fitting in one call."""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from mien._base.files import PathLike
from mien._base.model import Card, Model
from mien.detection.detector import Detections, Detector
from mien.finding.fitting import Fits, fit_detections
from mien.finding.results import Faces, Origin
from mien.imaging.images import ImageLike, Pixels, as_pixels, read_reduced
from mien.landmarks.landmarker import Landmarker

AnyModel = TypeVar("AnyModel", Detector, Landmarker)

# The least min_size for each reduction of a JPEG, which keeps the cost in landmark error under 2%. The first
# halving saves most of the time, so the later ones can wait until they cost next to nothing.
MIN_SIZE_FOR_REDUCTION = {8: 1200, 4: 768, 2: 256}
_LUMA = 0
_cards: WeakKeyDictionary[Model, Card] = WeakKeyDictionary()


def find_faces(
    image: ImageLike,
    *,
    min_size: float | None = None,
    max_size: float | None = None,
    scale_factor: float | None = None,
    min_score: float | None = None,
    angles: Iterable[float] | None = None,
    detector: Detector | PathLike | None = None,
    landmarker: Landmarker | PathLike | None = None,
    threads: int | None = None,
) -> Faces:
    """Find the faces in an image, and place their points.

    Parameters
    ----------
    image : path, Pillow image or array
        Grey, RGB or RGBA. EXIF orientation is applied.
    min_size, max_size, scale_factor, min_score, angles
        As in `Detector.detect`. A JPEG file is decoded to grey if it is large, and at reduced size from a
        ``min_size`` of 256. That is faster, and changes the results slightly.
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
    >>> find_faces(np.zeros((480, 640), np.uint8)).points.shape
    (0, 68, 2)
    """
    finder = Finder.of(detector, landmarker, min_size, max_size, scale_factor, min_score, angles)
    return finder.find(image, threads)


class Finder(NamedTuple):
    """Models and options: all that decides what is found in an image. Get one from `of`."""

    detector: Detector | None
    landmarker: Landmarker | None
    min_size: float | None
    max_size: float | None
    scale_factor: float | None
    min_score: float | None
    angles: tuple[float, ...] | None
    box_style: str | None

    @classmethod
    def of(
        cls,
        detector: Detector | PathLike | None = None,
        landmarker: Landmarker | PathLike | None = None,
        min_size: float | None = None,
        max_size: float | None = None,
        scale_factor: float | None = None,
        min_score: float | None = None,
        angles: Iterable[float] | None = None,
        box_style: str | None = None,
    ) -> Finder:
        """Take the arguments of `find_faces`. ``box_style`` overrules what the models' cards say."""
        detector, landmarker = _chosen(Detector, detector), _chosen(Landmarker, landmarker)
        if detector is None and landmarker is None:
            raise ValueError("without a detector, a landmarker is needed")
        if box_style is None and detector and landmarker and _is_our_face_model(landmarker):
            box_style = _card(detector).get("box_style")
        angles = None if angles is None else tuple(angles)
        return cls(detector, landmarker, min_size, max_size, scale_factor, min_score, angles, box_style)

    def find(self, image: ImageLike, threads: int | None = None) -> Faces:
        if not isinstance(image, np.ndarray) and isinstance(image, str | os.PathLike):
            return self._find_in_file(image, threads)
        pixels = as_pixels(image)
        return self._find_in_pixels(pixels, threads, Origin(image, (pixels.shape[1], pixels.shape[0])))

    def detect(self, pixels: Pixels, threads: int | None) -> Detections:
        if not self.detector:
            whole = np.array([[0, 0, pixels.shape[1], pixels.shape[0]]], np.float32)
            return Detections(whole, np.ones(1, np.float32), np.zeros(1, np.float32))
        return self.detector.detect(
            pixels,
            self.min_size,
            self.max_size,
            self.scale_factor,
            self.min_score,
            threads,
            angles=self.angles,
        )

    def fit(self, pixels: Pixels, found: Detections, threads: int | None) -> Fits:
        if not self.landmarker:
            return Fits(np.empty((len(found), 0, 2), np.float32), np.full_like(found.scores, np.nan))
        return fit_detections(self.landmarker, pixels, found, self.box_style, threads)

    def _find_in_pixels(self, pixels: Pixels, threads: int | None, origin: Origin | None = None) -> Faces:
        found = self.detect(pixels, threads)
        points, confidences = self.fit(pixels, found, threads)
        return Faces(found.boxes, found.scores, points, confidences, found.angles, origin=origin)

    def _find_in_file(self, path: PathLike, threads: int | None) -> Faces:
        pixels, size, factor, corner = read_reduced(path, *self._decoding())
        if factor == 1:
            return self._find_in_pixels(pixels, threads, Origin(path, size))
        min_size, max_size = (limit and limit / factor for limit in (self.min_size, self.max_size))
        faces = self._replace(min_size=min_size, max_size=max_size)._find_in_pixels(pixels, threads)
        boxes = faces.boxes * factor + np.array([*corner, 0, 0], np.float32)
        points = faces.points * factor + (np.array(corner, np.float32) + (factor - 1) / 2)
        return Faces(boxes, faces.scores, points, faces.confidences, faces.angles, origin=Origin(path, size))

    def _decoding(self) -> tuple[int, bool]:
        """Return how many times smaller a JPEG may be decoded, and whether its own grey will do."""
        if not self.detector:
            return 1, False
        min_size, least_scanned = self.min_size or 0, 2 * self.detector.window[0]
        limits = MIN_SIZE_FOR_REDUCTION.items()
        reduction = next((by for by, least in limits if min_size >= max(least, by * least_scanned)), 1)
        # Other objects than faces may need all their detail, and wrong limits are to be reported as given.
        needs_detail = self.landmarker and not _card(self.landmarker).get("box_style")
        has_wrong_limits = self.max_size is not None and self.max_size < min_size
        reduces = reduction > 1 and not needs_detail and not has_wrong_limits
        # A JPEG's own grey differs by rounding, and at full size an imported model owes its source's results.
        models = (model for model in (self.detector, self.landmarker) if model)
        grey = all(_reads_luma(model) and (reduces or not _is_imported(model)) for model in models)
        return reduction if reduces else 1, grey

    def __reduce__(self) -> tuple[Any, ...]:
        # Every installation has the bundled models, so they travel by name.
        return Finder.of, (_sent(self.detector), _sent(self.landmarker), *self[2:])


_bundled: dict[type[Model], Any] = {}


def _chosen[AnyModel: (Detector, Landmarker)](
    kind: type[AnyModel], choice: AnyModel | PathLike | None
) -> AnyModel | None:
    if isinstance(choice, kind):
        return choice
    if choice is None or (isinstance(choice, str) and choice.lower() == "bundled"):
        bundled: AnyModel = _bundled.get(kind) or _bundled.setdefault(kind, kind.load())
        return bundled
    if isinstance(choice, str | os.PathLike):
        return None if isinstance(choice, str) and choice.lower() == "none" else kind.load(choice)
    raise TypeError(f"expected a {kind.__name__} or the path of one, got {choice!r:.100}")


def _sent(model: Model | None) -> Model | str:
    return "none" if model is None else "bundled" if model is _bundled.get(type(model)) else model


def _card(model: Model) -> Card:
    """Parsing a card takes longer than fitting a face, so it is done once."""
    card = _cards.get(model)
    return _cards.setdefault(model, model.card) if card is None else card


def _is_our_face_model(landmarker: Landmarker) -> bool:
    """A model from dlib gets the boxes as they are, as it would in dlib: it may have been trained on them."""
    return bool(_card(landmarker).get("box_style")) and not _is_imported(landmarker)


def _is_imported(model: Model) -> bool:
    return bool(_card(model).get("imported_from"))


def _reads_luma(model: Model) -> bool:
    """Only a model that can be imported names its formula."""
    return bool(model.arrays.get("grey_formula", (_LUMA,))[0] == _LUMA)
