import json
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import mien
from clips import save_clip, save_cut_short, walk
from mien.cli import app
from mien.cli.progress import Progress
from mien.video.reading import read_shown
from portraits import save_album


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_clip("a.mp4", walk(4))


def detect(*arguments):
    return CliRunner().invoke(app, ["detect", *map(str, arguments)], catch_exceptions=False)


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_line_for_each_frame_holds_the_trackers_results():
    result, tracker = detect("a.mp4", "--scan-every", 2), mien.Tracker(scan_every=2)
    assert (result.exit_code, result.stderr) == (0, "")
    for number, (line, frame) in enumerate(zip(lines(result), read_shown("a.mp4", 1, True), strict=True)):
        assert [line.pop(name) for name in ("path", "frame", "time")] == ["a.mp4", number, number / 25]
        assert list(line) == ["ids", "boxes", "scores", "points", "confidences", "angles"]
        faces = tracker._update(frame.image)
        assert len(faces) == 1
        for name, values in line.items():
            np.testing.assert_allclose(values, getattr(faces, name), atol=0.006)


@pytest.mark.parametrize("landmarker", ["bundled", "none"])
def test_planes_give_the_faces_of_rgb_with_or_without_a_drawing(landmarker):
    plain, drawn = (
        lines(detect("a.mp4", "--landmarker", landmarker, *more)) for more in ([], ["--draw", "out"])
    )
    assert [line | {"drawing": "a.mp4"} for line in plain] == drawn
    tracker = mien.Tracker(landmarker=landmarker)
    for line, frame in zip(plain, mien.read_frames("a.mp4"), strict=True):
        faces = tracker.update(frame.pixels)
        assert line["ids"] == faces.ids.tolist() == [0]
        np.testing.assert_allclose(line["boxes"], faces.boxes, atol=0.12 * faces.boxes[0, 2])
        if landmarker == "bundled":
            assert np.abs(line["points"] - faces.points).mean() < 0.01 * faces.boxes[0, 2]


def test_a_drawing_is_upright_and_keeps_uneven_times_and_odd_sizes():
    frames, milliseconds = walk(5, size=(301, 201)), [0, 10, 50, 1200, 1233]
    save_clip("b.mov", [np.rot90(each, -1) for each in frames], milliseconds=milliseconds, rotation=90)
    result = detect("b.mov", "--draw", "out")
    drawn = list(mien.read_frames("out/b.mp4"))
    assert [round(1000 * frame.time) for frame in drawn] == milliseconds
    for line, (pixels, _), source in zip(lines(result), drawn, frames, strict=True):
        assert (line["drawing"], pixels.shape) == ("b.mp4", (202, 302, 3))
        change = np.abs(pixels[:201, :301].astype(int) - source).mean(axis=2)
        x, y = np.round(line["points"][0]).astype(int).T
        assert change.mean() < 6 < 25 < change[y, x].mean()


def test_frames_that_change_size_are_drawn_at_the_first():
    parts = [save_clip(Path("part.ts"), walk(3, size=size)).read_bytes() for size in ((400, 240), (320, 200))]
    Path("b.ts").write_bytes(b"".join(parts))
    assert [len(line["ids"]) for line in lines(detect("b.ts", "--draw", "out"))] == [1] * 6
    assert [frame.pixels.shape for frame in mien.read_frames("out/b.mp4")] == [(240, 400, 3)] * 6


def test_a_drawing_overwrites_no_input_and_is_not_the_input_of_a_rerun():
    original = Path("a.mp4").read_bytes()
    first, second = detect(".", "--draw", "."), detect(".", "--draw", ".")
    assert first.stdout == second.stdout
    assert sorted(path.name for path in Path().iterdir()) == ["a-2.mp4", "a.mp4"]
    assert Path("a.mp4").read_bytes() == original


def test_photos_and_videos_mix_and_damage_stops_nothing():
    save_album(".", 2)
    save_cut_short(Path("cut.mkv"))
    Path("junk.mp4").write_text("no video")
    names = ["0.jpg", "junk.mp4", "cut.mkv", "gone.mp4", "a.mp4", "1.jpg"]
    result = detect(*names, "--draw", "out")
    paths = [line["path"] for line in lines(result)]
    assert list(dict.fromkeys(paths)) == ["0.jpg", "cut.mkv", "a.mp4", "1.jpg"]
    assert result.exit_code == 1
    for words in ("junk.mp4: not a video", "cut.mkv: cut short", "gone.mp4: No such", "6 files, 3 failed"):
        assert words in result.stderr
    assert sorted(path.name for path in Path("out").iterdir()) == ["0.jpg", "1.jpg", "a.mp4", "cut.mp4"]
    assert len(list(mien.read_frames("out/cut.mp4"))) == paths.count("cut.mkv")
    detect(*names, "--draw", "out", "-o", "out.jsonl")
    assert Path("out.jsonl").read_text() == result.stdout


def test_an_interrupted_video_leaves_no_drawing_and_is_done_again(monkeypatch):
    save_clip("b.mp4", walk(8))
    arguments = ("a.mp4", "b.mp4", "--draw", "out")

    def interrupt(self, number):
        if number == 6:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Progress, "show_frame", interrupt)
        detect(*arguments, "-o", "out.jsonl")
    assert [path.name for path in Path("out").iterdir()] == ["a.mp4"]
    assert "resuming: 1 of 2 files" in detect(*arguments, "-o", "out.jsonl").stderr
    assert Path("out.jsonl").read_text() == detect(*arguments).stdout


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["-o", "out.csv"], "write to a .jsonl file"),
        (["--crop", "out"], "--crop is for photos"),
        (["--scheduler", "unused"], "--scheduler is for photos"),
    ],
)
@pytest.mark.parametrize("source", ["a.mp4", "."])
def test_options_for_photos_are_refused_at_once(source, options, words, monkeypatch):
    monkeypatch.setattr("mien.cli.detect_run._Work", None)
    with pytest.raises(ValueError, match=words):
        detect(source, *options)
    assert list(Path().iterdir()) == [Path("a.mp4")]


def test_without_pyav_a_named_video_is_refused_and_one_in_a_folder_is_skipped(monkeypatch):
    save_album(".", 1)
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(ValueError, match=r'a\.mp4: .* pip install "\.\[video\]"'):
        detect("0.jpg", "a.mp4")
    result = detect(".")
    assert (result.exit_code, len(lines(result))) == (0, 1)
    assert "skipped 1 video(s)" in result.stderr
