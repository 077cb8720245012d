from enum import Enum
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

type _Bytes = NDArray[np.uint8]
type _Image = _Bytes | tuple[_Bytes, _Bytes, _Bytes]
type _Ints = NDArray[np.int32]
type _Floats = NDArray[np.float32]
type _Doubles = NDArray[np.float64]
type _Complex = NDArray[np.complex128]

def simd_targets() -> list[str]: ...
def simd_target() -> str: ...
def set_simd_target(name: str, /) -> None: ...
def overlaps(first: _Doubles, second: _Doubles, /) -> _Doubles:
    """The (N, M) intersections over unions of (N, 4) and (M, 4) boxes."""

def shared_areas(first: _Doubles, second: _Doubles, /) -> _Doubles: ...
def are_nested(first: _Doubles, second: _Doubles, /) -> NDArray[np.bool_]:
    """For each pair, whether most of the smaller box lies inside the other."""

def fit_similarity(source: _Complex, targets: _Complex, /) -> _Complex:
    """Return (..., 2): the turn and shift that bring ``turn * source + shift`` nearest to each (..., P) target."""

class Container:
    @staticmethod
    def read(path: str | PathLike[str], /) -> Container: ...
    @staticmethod
    def from_bytes(data: _Bytes, /) -> Container: ...
    @staticmethod
    def pack(arrays: list[tuple[str, NDArray[Any]]], /) -> Container: ...
    def bytes(self) -> _Bytes: ...
    def arrays(self) -> dict[str, NDArray[Any]]: ...

class IntegralImage:
    def __init__(self, image: _Bytes, squared: bool, tilted: bool, /) -> None: ...
    def table(self) -> NDArray[np.int64]: ...
    def sums(self, rects: _Ints, /) -> NDArray[np.int64]: ...

RECTS_PER_FEATURE: int
LBP_SUBSET_WORDS: int
FERN_DEPTH: int
FERN_LEAVES: int
FERNS_PER_CHECK: int
BYTE_BIAS: int
CHANNELS: int
ZERO_PLANE: int
MOVE_OUTPUTS: int
MAX_WINDOW_CELLS: int
MAX_SOFT_STAGES: int
CHROMA_CHANNEL: int
CODE_STEP: int
MAX_CODE_BYTES: int

class _AnyCascade:
    def __init__(self, container: Container, /) -> None: ...
    @property
    def container(self) -> Container: ...
    @property
    def reads_colour(self) -> bool: ...
    def detect(
        self,
        image: _Image,
        min_size: float | None,
        max_size: float | None,
        scale_factor: float | None,
        min_score: float | None,
        group: bool,
        threads: int,
        angles: list[float],
        /,
    ) -> tuple[_Floats, _Floats, _Floats]: ...
    def scan_cost(
        self, image: _Bytes, min_size: float | None, max_size: float | None, scale_factor: float | None, /
    ) -> tuple[int, int]: ...
    def classify(self, crops: list[_Bytes], threads: int, /) -> _Floats: ...

class SoftCascade(_AnyCascade): ...

class Cascade(_AnyCascade):
    def detect_as_opencv(
        self,
        image: _Bytes,
        scale_factor: float,
        min_count: int,
        min_box: tuple[int, int],
        max_box: tuple[int, int],
        exact_sums: bool,
        threads: int,
        /,
    ) -> tuple[_Ints, _Ints, _Doubles]: ...

def group(boxes: _Ints, min_count: int, tolerance: float, /) -> tuple[_Ints, _Ints, _Doubles]: ...

class ShapeModel:
    def __init__(self, container: Container, /) -> None: ...
    def fit(
        self, image: _Bytes, boxes: _Doubles, initial: _Doubles | None, starts: int | None, threads: int, /
    ) -> _Doubles: ...
    def check_box_style(self, name: str, /) -> None: ...
    @property
    def tolerates_reduction(self) -> bool: ...
    def to_dlib(self) -> _Bytes: ...

def find_objects(
    detector: Cascade | SoftCascade | None,
    landmarker: ShapeModel | None,
    image: _Image,
    threads: int,
    /,
    *options: Any,
) -> dict[str, Any]:
    """The options are the fields of a `Finder` after its models. The result has the fields of `Faces`."""

def fit_restyled(
    model: ShapeModel,
    image: _Bytes,
    boxes: _Doubles,
    box_style: str | None,
    initial: _Doubles | None,
    starts: int | None,
    threads: int,
    /,
) -> _Floats: ...
def fit_detections(
    detector: Container | None,
    model: ShapeModel,
    image: _Bytes,
    boxes: _Floats,
    angles: _Floats,
    box_style: str | None,
    threads: int,
    /,
) -> tuple[_Complex, _Floats, _Complex]:
    """Return the points, the confidences, and the width + i height of the model's own box for each object."""

def follow(
    model: ShapeModel, image: _Bytes, expected: _Complex, box_sizes: _Complex, threads: int, /
) -> tuple[_Complex, _Floats]: ...
def restyle(boxes: _Doubles, source: tuple[float, ...], target: tuple[float, ...], /) -> _Doubles: ...
def is_imported(model: Container, /) -> bool: ...
def resize(image: _Bytes, width: int, height: int, /) -> _Bytes: ...
def to_grey(image: _Bytes, formula: int, /) -> _Bytes: ...
def to_ycbcr(image: _Bytes, /) -> list[_Bytes]:
    """The luma, and for a colour image Cb and Cr at half size."""

def read_dlib(data: _Bytes, /) -> dict[str, NDArray[Any]]: ...

SAMPLE_BLOCK: int
SKETCH_STEP: int
type _LeafRule = tuple[float, float, int]

class ShapeSamples:
    def __init__(self, images: list[_Bytes], owners: _Ints, squares: _Doubles, /) -> None: ...
    def read(
        self, model: ShapeModel, shapes: _Floats, anchors: _Ints, offsets: _Floats, threads: int, /
    ) -> tuple[_Bytes, _Floats]: ...
    def advance(self, model: ShapeModel, shapes: _Floats, threads: int) -> None: ...

def grow_trees(
    pixels: _Bytes,
    sketch: _Floats,
    proposals: NDArray[np.int16],
    searched: _Bytes,
    rule: _LeafRule,
    ferns: bool,
    correlation: tuple[_Floats, _Floats] | None,
    threads: int,
    /,
) -> tuple[NDArray[np.int16], _Bytes]: ...
def fit_leaves(
    reached: _Bytes,
    residuals: _Floats,
    weights: _Floats | None,
    leaves: _Floats,
    rule: _LeafRule,
    threads: int,
) -> None: ...

class FeatureSet:
    def __init__(self, window: tuple[int, int], features: _Ints, weights: _Floats | None, /) -> None: ...
    def values(self, windows: WindowSet, chosen: _Ints, threads: int, /) -> _Floats: ...
    def rate(
        self,
        windows: WindowSet,
        chosen: _Ints,
        weights: _Floats,
        positives: int,
        gentle: bool,
        bins: int,
        threads: int,
        /,
    ) -> _Floats: ...

class WindowSet:
    def __init__(self, crops: _Bytes, tilted: bool, normalised: bool, threads: int, /) -> None: ...

def mine(
    cascade: Cascade,
    image: _Bytes,
    objects: _Doubles,
    ignored: _Doubles,
    max_overlap: float,
    scale_factor: float,
    most: int,
    seed: int,
    /,
) -> tuple[_Bytes, int, int]: ...

type _Rows = NDArray[np.intp]

class Answers:
    def choose_fern(
        self, first: int, count: int, classes: _Bytes, threads: int, /
    ) -> tuple[_Ints, _Bytes]: ...

class PatchGeometry:
    def __init__(self, columns: int, rows: int, object_pixels: float, colour: bool, /) -> None: ...
    @property
    def bytes(self) -> int: ...
    def planes(self, patches: _Bytes, chosen: _Rows, /) -> _Bytes: ...
    def reach(self, patches: _Bytes, chosen: _Rows, tests: _Bytes, threads: int, /) -> _Bytes: ...
    def answers(self, patches: _Bytes, chosen: _Rows, tests: _Bytes, threads: int, /) -> Answers: ...

def sum_leaves(reached: _Bytes, leaves: _Floats, threads: int, /) -> _Floats: ...
def descend(
    reached: _Bytes,
    gradients: _Floats,
    leaves: _Floats,
    velocities: _Floats,
    rate: float,
    momentum: float,
    decay: float,
    threads: int,
    /,
) -> None: ...

class SearchDepth(Enum):
    WINDOWS = 0
    CANDIDATES = 1
    OBJECTS = 2

class PhotoSet:
    def __init__(self, window_width: int, window_height: int, /) -> None: ...
    def add(self, planes: list[_Bytes], objects: _Floats, ignored: _Doubles, /) -> None: ...
    def match(self, photos: _Ints, poses: _Floats, /) -> tuple[_Ints, _Floats, _Floats]: ...
    def search(
        self, cascade: Cascade | SoftCascade, photo: int, min_size: float, phase: float, depth: SearchDepth, /
    ) -> tuple[_Floats, _Floats, int]: ...
    def cut(
        self,
        geometry: PatchGeometry,
        photos: _Ints,
        poses: _Floats,
        variations: _Floats,
        patches: _Bytes,
        threads: int,
        /,
    ) -> None: ...

def moved(poses: _Floats, moves: _Floats, /) -> _Floats: ...
