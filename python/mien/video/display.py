"""From decoded frames to the pixels that a player shows."""

import struct
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import av
import numpy as np
from av.filter import Graph
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, ColorTrc, VideoReformatter
from av.video.stream import VideoStream

from mien.imaging.arrays import Pixels, Planes, check_size

type Timed = tuple[av.VideoFrame, float]

_DEINTERLACE = ("bwdif", "mode=send_frame")
_TONE_MAP = ("scale", "out_transfer=bt709:out_primaries=bt709:out_color_matrix=bt709:intent=perceptual")
# The colorspace filter takes these formats, and is several times as fast as the scaler.
_PLANAR_FORMATS = frozenset(
    f"yuv{kind}" for kind in ("420p", "j420p", "422p", "j422p", "420p10le", "422p10le")
)
# The matrices that it takes, by FFmpeg's numbers. A frame that names none is BT.601 to the scaler too.
_MATRICES = {1: "bt709", 2: "smpte170m", 5: "smpte170m", 6: "smpte170m", 9: "bt2020ncl"}
# With fast=1 only the matrix and the range change, but the filter wants the other properties named.
_TO_JPEG = "iall=bt709:all=bt709:fast=1:space=smpte170m:range=pc:format=yuv420p"


class Shown(NamedTuple):
    image: Pixels | Planes
    time: float
    rgb: Callable[[], Pixels]
    """Converts the image, if it is planes."""


class _Kind(NamedTuple):
    """What decides the filters for a frame. It can change within a stream."""

    width: int
    height: int
    format: str
    colorspace: int
    color_range: int
    is_interlaced: bool
    is_pq: bool

    @classmethod
    def of(cls, frame: av.VideoFrame) -> _Kind:
        # HLG, the other kind of HDR, is made to be shown on an ordinary screen as it is.
        is_pq = frame.color_trc == ColorTrc.SMPTE2084
        colours = frame.format.name, int(frame.colorspace), int(frame.color_range)
        return cls(frame.width, frame.height, *colours, frame.interlaced_frame, is_pq)


def as_shown(frames: Iterable[Timed], stream: VideoStream, allow_planes: bool) -> Iterator[Shown]:
    """Crop, deinterlace, tone-map, widen and turn the frames. They become RGB, or planes where that is cheaper."""
    reformatter, widening, matrix = VideoReformatter(), stream.sample_aspect_ratio or 1, None
    for kind, run in groupby(frames, lambda timed: _Kind.of(timed[0])):
        filters = _filters(kind, stream)
        is_planar = allow_planes and widening == 1 and _suits_planes(kind, filters)
        filters += _to_planes(kind) if is_planar else []
        for frame, time in _filtered(run, kind, filters) if filters else run:
            matrix = matrix or _display_matrix(frame)
            width = max(1, round(frame.width * widening))
            check_size(width, frame.height)
            if is_planar:
                planes = Planes._make(_upright(_samples(each), *matrix) for each in frame.planes)
                yield Shown(planes, time, partial(_as_rgb, VideoReformatter(), frame, width, matrix))
            else:
                rgb = _as_rgb(reformatter, frame, width, matrix)
                yield Shown(rgb, time, partial(np.asarray, rgb))


def _suits_planes(kind: _Kind, filters: list[tuple[str, str]]) -> bool:
    is_even = kind.width % 2 == kind.height % 2 == 0
    is_known = kind.format in _PLANAR_FORMATS and kind.colorspace in _MATRICES
    return is_even and is_known and filters in ([], [_DEINTERLACE])


def _to_planes(kind: _Kind) -> list[tuple[str, str]]:
    is_full = kind.color_range == ColorRange.JPEG or kind.format.startswith("yuvj")
    matrix = _MATRICES[kind.colorspace]
    if is_full and matrix == "smpte170m" and kind.format.endswith("420p"):
        return []
    return [("colorspace", f"ispace={matrix}:irange={'pc' if is_full else 'tv'}:{_TO_JPEG}")]


def _samples(plane: VideoPlane) -> Pixels:
    return np.ndarray((plane.height, plane.width), np.uint8, memoryview(plane), strides=(plane.line_size, 1))


def _as_rgb(reformatter: VideoReformatter, frame: av.VideoFrame, width: int, matrix: Sequence[int]) -> Pixels:
    rgb = reformatter.reformat(frame, width=width, format="rgb24", threads=1).to_ndarray()
    return _upright(np.asarray(rgb, np.uint8), *matrix)


def _filters(kind: _Kind, stream: VideoStream) -> list[tuple[str, str]]:
    filters = [_DEINTERLACE] if kind.is_interlaced else []
    if crop := stream.codec_context.coded_side_data.get("frame_cropping"):
        top, bottom, left, right = struct.unpack_from("<4I", crop)
        width, height = kind.width - left - right, kind.height - top - bottom
        if width > 0 and height > 0:
            filters.append(("crop", f"w={width}:h={height}:x={left}:y={top}:exact=1"))
    return [*filters, _TONE_MAP] if kind.is_pq else filters


def _filtered(frames: Iterable[Timed], kind: _Kind, filters: list[tuple[str, str]]) -> Iterator[Timed]:
    """Each filter gives one frame for one, but may hold it back until it has seen the next."""
    graph, times = Graph(), deque[float]()
    size, colours = f"{kind.width}x{kind.height}", f"colorspace={kind.colorspace}:range={kind.color_range}"
    source = graph.add("buffer", f"video_size={size}:pix_fmt={kind.format}:{colours}:time_base=1/1")
    graph.link_nodes(source, *(graph.add(*each) for each in filters), graph.add("buffersink")).configure()

    def results_of(frame: av.VideoFrame | None) -> Iterator[Timed]:
        graph.vpush(frame)
        while times:
            try:
                yield graph.vpull(), times.popleft()
            except av.BlockingIOError, av.EOFError:
                return

    for number, (frame, time) in enumerate(frames):
        frame.pts = number
        times.append(time)
        yield from results_of(frame)
    yield from results_of(None)


def _display_matrix(frame: av.VideoFrame) -> tuple[int, int, int, int]:
    """Return a, b, c, d, such that a player shows the pixel x, y at a x + c y, b x + d y."""
    data = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = (1, 0, 0, 0, 1) if data is None else struct.unpack_from("5i", bytes(data))
    return a, b, c, d


def _upright(pixels: Pixels, a: int, b: int, c: int, d: int) -> Pixels:
    """Return a view. A tracker reads little of most frames, so a turned copy would cost more than tracking."""
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
