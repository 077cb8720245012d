import threading
import wave

import av
import numpy as np
import pytest

import mien
from clips import save_clip, save_cut_short, scene, walk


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
