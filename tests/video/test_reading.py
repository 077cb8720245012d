import struct
import threading
import wave

import av
import numpy as np
import pytest
from PIL import Image

import mien
from clips import save_clip, save_cut_short, scene, walk
from mien.video.reading import read_shown


def difference(pixels, expected):
    assert pixels.shape == expected.shape
    return np.abs(pixels.astype(int) - expected).mean()


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.flv", "a.h264", "é: 100%.MOV"])
def test_frames_come_in_order_with_their_times(name, tmp_path):
    frames = walk(8)
    pixels, times = zip(*mien.read_frames(save_clip(tmp_path / name, frames)), strict=True)
    assert max(map(difference, pixels, frames, strict=False)) < 3
    assert times == pytest.approx(0.04 * np.arange(8))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_frames_are_turned_as_a_player_turns_them(turns, mirrored, tmp_path):
    shown = scene((100, 90))
    stored = np.rot90(shown[:, ::-1] if mirrored else shown, -turns)
    path = save_clip(tmp_path / "a.mp4", [stored] * 2, rotation=90 * turns, mirrored=mirrored)
    assert max(difference(frame.pixels, shown) for frame in mien.read_frames(path)) < 3


def test_wide_pixels_are_made_square(tmp_path):
    shown = scene((100, 90))
    (frame,) = mien.read_frames(save_clip(tmp_path / "a.mp4", [shown[:, ::2]], aspect=2))
    assert difference(frame.pixels, shown) < 4


@pytest.mark.parametrize(("name", "options"), [("a.mkv", {}), ("a.mp4", {"movflags": "faststart"})])
def test_a_file_that_is_cut_short_gives_its_frames_and_then_an_error(name, options, tmp_path):
    frames = []
    with pytest.raises(mien.ImageError, match=rf"{name}: .* frame \d+"):
        frames.extend(mien.read_frames(save_cut_short(tmp_path / name, **options)))
    assert 5 < len(frames) < 50


@pytest.mark.parametrize("threads", [1, 3])
def test_reading_goes_on_past_a_damaged_frame(threads, tmp_path):
    path = save_clip(tmp_path / "a.mp4", walk(20))
    with av.open(path) as container:
        start = [packet.pos for packet in container.demux()][8]
    data = path.read_bytes()
    path.write_bytes(data[:start] + b"\xff" * 4 + data[start + 4 :])
    frames = []
    with pytest.raises(mien.ImageError, match="damaged near frame"):
        frames.extend(mien.read_frames(path, threads))
    assert len(frames) == 19


def test_a_playlist_is_not_followed(tmp_path):
    save_clip(tmp_path / "a.mp4", walk(2))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.mp4\n")
    with pytest.raises(mien.ImageError, match=r"list\.mp4: not a video"):
        next(mien.read_frames(tmp_path / "list.mp4"))


def test_a_name_is_never_an_address(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_clip("a.mp4", walk(2))
    with pytest.raises(FileNotFoundError):
        next(mien.read_frames("file:a.mp4"))
    save_clip("file:a.mp4", walk(3))
    assert len(list(mien.read_frames("file:a.mp4"))) == 3


def test_sound_alone_is_refused(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(1600))
    with av.open(tmp_path / "a.wav") as source, av.open(tmp_path / "a.mkv", "w") as copy:
        stream = copy.add_stream_from_template(source.streams[0])
        packet = next(source.demux())
        packet.stream = stream
        copy.mux(packet)
    with pytest.raises(mien.ImageError, match="holds no video"):
        next(mien.read_frames(tmp_path / "a.mkv"))


def test_decoding_has_a_thread_that_ends_with_the_loop(tmp_path):
    before = threading.active_count()
    frames = mien.read_frames(save_clip(tmp_path / "a.mp4", walk(12)))
    next(frames)
    assert threading.active_count() == before + 1
    frames.close()
    assert threading.active_count() == before


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    path = save_clip(tmp_path / "a.mkv", walk(2))
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"L\xe9\xffv"))
    assert len(list(mien.read_frames(path))) == 2


def encode(path, frames, codec="libx264", options=None, first=0, **settings):
    """Save at 25 frames a second, with any settings of the encoder."""
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 25, options=options)
        height, width = frames[0].shape[:2]
        for name, value in dict(settings, height=height, width=width).items():
            setattr(stream.codec_context, name, value)
        for number, pixels in enumerate(frames, first):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def times_of(path, threads=None):
    return [frame.time for frame in mien.read_frames(path, threads)]


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("codec", ["libx264", "mpeg4", "mpeg2video"])
@pytest.mark.parametrize("name", ["a.avi", "a.wmv", "a.mpg", "a.mkv"])
def test_times_rise_evenly_with_b_frames(name, codec, threads, tmp_path):
    path = encode(tmp_path / name, [np.full((32, 32, 3), 9, np.uint8)] * 14, codec, {"bf": "3"})
    assert times_of(path, threads) == pytest.approx(0.04 * np.arange(14))


@pytest.mark.parametrize("starts", [(0, 0, 0), (500, 0, 2), (0, 5000, 9000)])
@pytest.mark.parametrize(
    ("suffix", "codec"), [("ts", "libx264"), ("ts", "mpeg2video"), ("mpg", "mpeg2video")]
)
def test_time_goes_on_across_joined_streams(suffix, codec, starts, tmp_path):
    parts = [encode(tmp_path / f"{first}.{suffix}", walk(7), codec, first=first) for first in starts]
    (joined := tmp_path / f"joined.{suffix}").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert times_of(joined) == pytest.approx(0.04 * np.arange(21))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_pauses_are_kept(name, tmp_path):
    path = save_clip(tmp_path / name, walk(4), milliseconds=[0, 40, 30_000, 30_100])
    assert times_of(path) == pytest.approx([0, 0.04, 30, 30.1])


@pytest.mark.parametrize("turns", [0, 1])
def test_the_containers_crop_applies_before_its_turn(turns, tmp_path):
    stored = scene((100, 90))
    path = save_clip(tmp_path / "a.mp4", [stored] * 2, rotation=90 * turns)
    data = bytearray(path.read_bytes())
    # A clean aperture of 300x200, whose centre is 30 pixels left of the frame's and 10 below.
    aperture = struct.pack(">I4s8i", 40, b"clap", 300, 1, 200, 1, -30, 1, 10, 1)
    for parent in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        place = data.rindex(parent) - 4
        struct.pack_into(">I", data, place, struct.unpack_from(">I", data, place)[0] + len(aperture))
    place = data.rindex(b"avcC") - 4
    path.write_bytes(data[:place] + aperture + data[place:])
    shown = np.rot90(stored[30:230, 20:320], turns)
    assert [difference(frame.pixels, shown) < 3 for frame in mien.read_frames(path)] == [True, True]


def test_interlaced_frames_have_no_combs(tmp_path):
    moments = [scene((100 + 10 * step, 120)) for step in range(10)]
    woven = [first.copy() for first in moments[::2]]
    for frame, second in zip(woven, moments[1::2], strict=True):
        frame[1::2] = second[1::2]
    path = encode(tmp_path / "a.ts", woven, options={"x264-params": "tff=1", "crf": "10"})
    frames = list(mien.read_frames(path))
    assert [frame.time for frame in frames] == pytest.approx(0.04 * np.arange(5))

    def combing(pixels):
        return np.abs(np.diff(pixels[:, :, 1].astype(int), 2, axis=0)).mean()

    assert min(map(combing, woven)) > 2 * combing(moments[0])
    assert max(combing(frame.pixels) for frame in frames) < 1.2 * combing(moments[0])


def test_pq_is_tone_mapped(tmp_path):
    # These are the codes of 0, 1.4, 39 and 1000 nits. Shown as they are, they make a pale grey picture.
    codes = np.uint8([0, 41, 105, 192]).repeat(16)[None, :, None].repeat(16, 0).repeat(3, 2)
    path = encode(tmp_path / "a.mp4", [codes] * 2, color_trc=16, color_primaries=9, colorspace=9)
    for frame in mien.read_frames(path):
        black, shadow, _, highlight = frame.pixels[8, 8::16, 1].tolist()
        assert black < 3 and 10 < shadow < 35 and highlight > 200


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_damage_that_the_decoder_conceals_is_reported(codec, threads, tmp_path):
    data = encode(path := tmp_path / "a.ts", walk(12), codec).read_bytes()
    path.write_bytes(data[: 10 * 188] + data[13 * 188 :])
    frames = []
    with pytest.raises(mien.ImageError, match=r"a\.ts: damaged near frame 0"):
        frames.extend(mien.read_frames(path, threads))
    assert len(frames) == 12


@pytest.mark.parametrize("name", ["a.avi", "a.flv"])
def test_a_file_that_ends_between_two_frames_is_cut_short(name, tmp_path):
    path = encode(tmp_path / name, walk(50), options={"bf": "0"})
    with av.open(path) as container:
        place = [packet.pos for packet in container.demux()][20]
    # In AVI a packet's position is that of its data, after a header of 8 bytes.
    path.write_bytes(path.read_bytes()[: place - 8 * (name == "a.avi")])
    with pytest.raises(mien.ImageError, match=r"cut short after frame 19, at 0\.8 of 2\.0 s"):
        times_of(path)


def assert_planes_show(planes, rgb):
    """The oracle is Pillow's conversion of what `read_frames` gives, which is up to three levels too dark."""
    luma, blue, red = Image.fromarray(rgb).convert("YCbCr").split()
    for plane, expected in zip(planes, (luma, blue.reduce(2), red.reduce(2)), strict=True):
        assert difference(plane, np.asarray(expected)) < 3


@pytest.mark.parametrize("levels", [0, 1, 2], ids=["unstated", "limited", "full"])
@pytest.mark.parametrize("matrix", [2, 1, 6, 9], ids=["unstated", "709", "601", "2020"])
@pytest.mark.parametrize("layout", ["yuv420p", "yuv422p", "yuv420p10le"])
def test_planes_are_those_of_a_jpeg(layout, matrix, levels, tmp_path):
    # The matrices differ by many levels in strong colours, and the ranges in dark and light ones.
    colours = np.uint8([(230, 20, 20), (20, 230, 20), (20, 20, 230), (15, 15, 15), (240, 240, 240)])
    bars = colours.repeat(32, 0)[None].repeat(16, 0)
    path = encode(tmp_path / "a.mkv", [bars], pix_fmt=layout, colorspace=matrix, color_range=levels)
    (shown,), (frame,) = read_shown(path, 1, allow_planes=True), mien.read_frames(path)
    assert_planes_show(shown.image, frame.pixels)
    assert difference(shown.rgb(), frame.pixels) < 3


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_planes_are_turned_too(turns, mirrored, tmp_path):
    path = save_clip(tmp_path / "a.mp4", walk(2), rotation=90 * turns, mirrored=mirrored)
    for shown, frame in zip(read_shown(path, 1, allow_planes=True), mien.read_frames(path), strict=True):
        assert_planes_show(shown.image, frame.pixels)
        assert shown.time == frame.time


@pytest.mark.parametrize(
    ("codec", "options"), [("mjpeg", {}), ("libx264", {"x264-params": "tff=1"})], ids=["MJPEG", "interlaced"]
)
def test_other_streams_give_planes(codec, options, tmp_path):
    layout = "yuvj422p" if codec == "mjpeg" else "yuv420p"
    path = encode(tmp_path / "a.mkv", walk(3), codec, options, pix_fmt=layout)
    for shown, frame in zip(read_shown(path, 1, allow_planes=True), mien.read_frames(path), strict=True):
        assert_planes_show(shown.image, frame.pixels)


@pytest.mark.parametrize(("size", "aspect"), [((301, 201), 1), ((400, 240), 2)])
def test_odd_sizes_and_wide_pixels_stay_rgb(size, aspect, tmp_path):
    path = save_clip(tmp_path / "a.mp4", walk(1, size=size), aspect=aspect)
    (shown,), (frame,) = read_shown(path, 1, allow_planes=True), mien.read_frames(path)
    np.testing.assert_array_equal(shown.image, frame.pixels, strict=True)
