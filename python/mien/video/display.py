"""From decoded frames to the pixels that a player shows."""

import struct
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import ColorTrc, VideoReformatter
from av.video.stream import VideoStream

from mien.imaging.arrays import Pixels, check_size

type Timed = tuple[av.VideoFrame, float]

_DEINTERLACE = ("bwdif", "mode=send_frame")
_TONE_MAP = ("scale", "out_transfer=bt709:out_primaries=bt709:out_color_matrix=bt709:intent=perceptual")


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


def as_shown(frames: Iterable[Timed], stream: VideoStream) -> Iterator[tuple[Pixels, float]]:
    """Crop, deinterlace, tone-map, widen and turn the frames, and convert them to RGB."""
    reformatter, widening, matrix = VideoReformatter(), stream.sample_aspect_ratio or 1, None
    for kind, run in groupby(frames, lambda timed: _Kind.of(timed[0])):
        filters = _filters(kind, stream)
        for frame, time in _filtered(run, kind, filters) if filters else run:
            matrix = matrix or _display_matrix(frame)
            width = max(1, round(frame.width * widening))
            check_size(width, frame.height)
            rgb = reformatter.reformat(frame, width=width, format="rgb24", threads=1).to_ndarray()
            yield _upright(np.asarray(rgb, np.uint8), *matrix), time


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
