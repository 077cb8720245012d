import json
import os
import re
import shutil
import signal
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import mien
import resources
from drawn import save_dataset, spotted_data
from mien.cli import app, ledger
from mien.cli.progress import Progress
from mien.finding.finder import Finder
from portraits import portrait, save_album

CASCADE = resources.haar_cascade("frontalface_default")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def detect(*arguments):
    return CliRunner().invoke(app, ["detect", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize("bundled", [False, True])
def test_a_photo_gives_the_librarys_boxes_and_points(bundled, tmp_path):
    photo, model = resources.data("pts/image_0337.png"), None if bundled else resources.dlib_68()
    line = json.loads(
        detect(photo, "--detector", CASCADE, "--landmarker", model or "bundled", "--draw", "out").stdout
    )
    boxes = mien.Detector.load(CASCADE).detect(photo).boxes
    assert line["boxes"] == boxes.tolist() != []
    points = mien.Landmarker.load(model).fit(photo, boxes, box_style="opencv" if bundled else None)
    np.testing.assert_allclose(line["points"], points, atol=0.006)
    assert np.abs(points[0] - mien.read_dataset(photo.with_suffix(".pts"))[0].points[0]).mean() < 4
    assert (tmp_path / "out" / "image_0337.jpg").exists()


@pytest.mark.parametrize("suffix", [".tps", ".csv", ".json", ".xml"])
def test_a_folder_of_specimens_is_written_as_labels(suffix, tmp_path):
    data = spotted_data(11)
    save_dataset(data, tmp_path / "wings" / "wings.tps")
    model = mien.train_landmarker(data, levels=2, trees=16, oversampling=4)
    model.save("wings.mien")
    (tmp_path / "wings" / "broken.jpg").write_bytes(b"no image")
    result = detect("--detector", "none", "--landmarker", "wings.mien", "wings", "-o", f"out{suffix}")
    assert result.exit_code == 1
    assert "broken.jpg" in result.stderr
    written = mien.read_dataset(f"out{suffix}")
    assert [each.image.name for each in written] == [f"{index}.png" for index in range(11)]
    np.testing.assert_allclose(
        [each.points for each in written], [model.fit(each.image) for each in data], atol=0.01
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["a.png", "--detector", "none"], "give a --landmarker"),
        (["a.png", "--detector", CASCADE, "-o", "out.tps"], "holds only points"),
        (["a.png", "--ground-truth", "truth.json"], "with --output NAME.json"),
        (["a.png", "--ground-truth", "truth.json", "-o", "out.csv"], r"ending in \.json"),
        ([".", "--detector", CASCADE], "holds no images"),
        (["*.jpg"], "matches no images"),
        (["a.png", "-o", "out.txt"], r"ending in \.jsonl, \.json"),
        (["a.png", "--angles", "0,left"], "--angles takes degrees"),
        (["a.png", "--angles", "inf"], "--angles takes degrees"),
    ],
)
def test_impossible_requests_are_refused(arguments, words):
    with pytest.raises(ValueError, match=words):
        detect(*arguments)


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_bundled_models_are_the_default():
    (photo,) = save_album(".", 1)
    result, faces = detect(photo, "--angles", "-20,0,20"), mien.find_faces(photo, angles=[-20, 0, 20])
    (line,) = lines(result)
    assert (line.pop("path"), result.exit_code, result.stderr) == ("0.jpg", 0, "")
    assert list(line) == ["boxes", "scores", "points", "confidences", "angles"]
    assert len(faces)
    for name, values in line.items():
        np.testing.assert_allclose(values, getattr(faces, name), atol=0.006)


def test_a_named_detector_gives_no_points():
    (line,) = lines(detect(*save_album(".", 1), "--detector", CASCADE))
    assert line["boxes"] != line["points"] == line["confidences"] == []


def test_inputs_that_overlap_give_one_row_and_bad_ones_none():
    save_album("a", 3)[1].write_text("no image")
    result = detect("a/2.jpg", "a/*.jpg", "gone.jpg", Path("a").absolute())
    assert [line["path"] for line in lines(result)] == ["a/2.jpg", "a/0.jpg"]
    assert result.exit_code == 1
    assert all(words in result.stderr for words in ("1.jpg: not an image", "gone.jpg", "4 images, 2 failed"))


def test_a_folder_that_cannot_be_read_does_not_stop_the_rest(monkeypatch):
    save_album("a/locked", 1)
    save_album("a/open", 1)
    scandir = os.scandir

    def refuse(path):
        if path.endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refuse)
        result = detect("a")
    assert (result.exit_code, len(lines(result))) == (1, 1)
    assert "locked: Permission denied" in result.stderr


def test_names_that_are_not_utf8_survive():
    name = os.fsdecode(b"caf\xe9.jpg")
    save_album("a", 1)[0].rename(f"a/{name}")
    assert detect("a", "-o", "out.jsonl", "--draw", "out").exit_code == 0
    assert json.loads(Path("out.jsonl").read_text())["path"] == f"a/{name}"
    assert Path("out", name).exists()


def test_crops_are_the_librarys_and_change_no_result():
    portrait(1024).save("a.jpg")
    (plain,) = lines(detect("a.jpg", "--min-size", 256))
    (line,) = lines(detect("a.jpg", "--min-size", 256, "--crop", "out", "--crop-size", 64, "--draw", "out"))
    assert line == plain | {"drawing": "a.jpg", "crops": line["crops"]}
    assert line["crops"][0] == "a_1.png"
    expected = mien.align_faces("a.jpg", mien.find_faces("a.jpg", min_size=256), 64)
    np.testing.assert_array_equal([Image.open(f"out/{name}") for name in line["crops"]], expected)


def test_a_rerun_removes_the_crops_that_it_no_longer_finds():
    (photo,) = save_album(".", 1)
    detect(photo, "--crop", "out")
    assert contents("out")
    assert lines(detect(photo, "--crop", "out", "--min-score", 1e9))[0]["crops"] == []
    assert not contents("out")


@pytest.mark.parametrize("folder", ["photos", "photos/out", "photos/a"])
def test_pictures_overwrite_nothing_and_are_not_inputs_of_a_rerun(folder):
    first, second = save_album("photos/a", 2)
    save_album("photos/b", 1)
    Image.open(second).save("photos/a/0_1.png")
    shutil.copy(first, "photos/0-2.jpg")
    originals = contents("photos")
    result = detect("photos", "--draw", folder, "--crop", folder)
    made = [name for line in lines(result) for name in (line["drawing"], *line["crops"])]
    after = contents("photos")
    assert len(made) >= 2 * len(originals)
    assert len(after) == len(originals) + len(made)
    assert originals.items() <= after.items()
    assert detect("photos", "--draw", folder, "--crop", folder).stdout == result.stdout
    assert contents("photos") == after


def test_a_picture_keeps_its_name_whatever_else_is_run():
    for name in "abc":
        save_album(name, 1)
    assert [line["drawing"] for line in lines(detect("b", "--draw", "out"))] == ["0.jpg"]
    assert [line["drawing"] for line in lines(detect("c", "--draw", "out"))] == ["0-2.jpg"]
    drawings = [line["drawing"] for line in lines(detect("a", "b", "c", "--draw", "out"))]
    assert drawings == ["0-3.jpg", "0.jpg", "0-2.jpg"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="a named pipe holds the run still")
@pytest.mark.parametrize(
    ("suffix", "how"), [(".jsonl", "SIGKILL"), (".json", "SIGKILL"), (".csv", "SIGTERM")]
)
def test_a_killed_run_resumes_with_no_row_lost_or_doubled(suffix, how):
    gate = save_album("album", 16)[12]
    detect("album", "-o", f"whole{suffix}")
    gate.rename("aside")
    os.mkfifo(gate)
    command = [sys.executable, "-m", "mien", "detect", "album", "-o", f"out{suffix}", "--threads", "1"]
    # Opening the pipe returns when the run has come to it.
    with subprocess.Popen(command) as run, gate.open("wb"):
        run.send_signal(getattr(signal, how))
        run.wait()
    assert not Path(f"out{suffix}").exists()
    Path("aside").replace(gate)
    result = detect("album", "-o", f"out{suffix}")
    assert re.search(r"resuming: (9|1[012]) of 16", result.stderr)
    assert Path(f"out{suffix}").read_bytes() == Path(f"whole{suffix}").read_bytes()
    assert not list(Path().glob(".*"))


def interrupt_after_three(monkeypatch, *arguments):
    done = []

    def advance(self, failed):
        done.append(failed)
        if len(done) == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Progress, "advance", advance)
        assert "run the same command" in detect(*arguments).stderr


def test_a_resumed_run_does_only_what_is_new_or_changed(monkeypatch):
    paths = save_album("album", 5)
    interrupt_after_three(monkeypatch, "album", "-o", "out.jsonl")
    shutil.copy(paths[4], paths[0])
    paths[1].unlink()
    expected, searched, find = detect("album").stdout, [], Finder.find
    monkeypatch.setattr(Finder, "find", lambda *given: searched.append(given[1].name) or find(*given))
    detect("album", "-o", "out.jsonl")
    assert sorted(searched) == ["0.jpg", "3.jpg", "4.jpg"]
    assert Path("out.jsonl").read_text() == expected


def test_other_settings_start_over(monkeypatch):
    save_album("album", 5)
    interrupt_after_three(monkeypatch, "album", "-o", "out.jsonl")
    assert "starts over" in detect("album", "-o", "out.jsonl", "--detector", CASCADE).stderr
    assert Path("out.jsonl").read_text() == detect("album", "--detector", CASCADE).stdout


def test_a_resumed_run_redoes_missing_pictures_and_clears_up(monkeypatch):
    save_album("album", 5)
    arguments = ("album", "-o", "out.jsonl", "--draw", "out", "--crop", "out")
    interrupt_after_three(monkeypatch, *arguments)
    Path("out/0.jpg").unlink()
    Path("out/1_1.png").unlink()
    Path("out/.0123.mien-part").write_text("half a picture")
    assert "resuming: 1 of 5" in detect(*arguments).stderr
    assert set(contents("out")) == {Path(f"out/{n}{end}") for n in range(5) for end in (".jpg", "_1.png")}


def test_the_next_cards_photo_at_the_same_path_costs_no_picture():
    photo, options = Path("IMG_1.bmp"), ("--draw", "out", "--crop", "out")
    portrait().save(photo)
    detect(photo, *options)
    first, before, status = photo.read_bytes(), contents("out"), photo.stat()
    Image.new("RGB", portrait().size).save(photo)
    os.utime(photo, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert lines(detect(photo, *options))[0]["drawing"] == "IMG_1-2.jpg"
    assert before.items() < contents("out").items()
    photo.write_bytes(first)
    assert lines(detect(photo, *options))[0]["drawing"] == "IMG_1.jpg"
    assert len(contents("out")) == len(before) + 1


def test_a_name_that_another_run_takes_meanwhile_is_left_to_it(monkeypatch):
    save_album("a", 1)
    save_album("b", 1)
    find, theirs = Finder.find, {}

    def let_the_other_run_overtake(*given):
        monkeypatch.setattr(Finder, "find", find)
        detect("b", "--draw", "out", "--crop", "out")
        theirs.update(contents("out"))
        return find(*given)

    monkeypatch.setattr(Finder, "find", let_the_other_run_overtake)
    (line,) = lines(detect("a", "--draw", "out", "--crop", "out"))
    assert (line["drawing"], line["crops"]) == ("0-2.jpg", ["0-2_1.png"])
    after = contents("out")
    assert theirs.items() < after.items()
    detect("a", "b", "--draw", "out", "--crop", "out")
    assert contents("out") == after


@pytest.mark.parametrize(("options", "done"), [(["--draw", "out"], 2), (["--angles", "0,30"], 1)])
def test_an_image_that_cannot_be_drawn_or_turned_is_named_and_the_rest_go_on(options, done):
    Image.new("L", (66000, 40)).save("strip.png")
    result = detect("strip.png", *save_album(".", 1), *options)
    assert (result.exit_code, len(lines(result)), lines(result)[-1]["path"]) == (1, done, "0.jpg")
    assert result.stderr.startswith("error: strip.png: ")


@pytest.mark.parametrize(("name", "suffix"), [(b"caf\xe9", ".xml"), (b"caf\xe9", ".csv"), (b"a\nb", ".tps")])
def test_a_name_that_the_output_cannot_hold_fails_alone(name, suffix):
    save_album("a", 2)[0].rename(f"a/{os.fsdecode(name)}.jpg")
    result = detect("a", "-o", f"out{suffix}")
    assert (result.exit_code, result.stderr.count("error: ")) == (1, 1)
    assert [each.image.name for each in mien.read_dataset(f"out{suffix}")] == ["1.jpg"]


def test_control_characters_in_names_are_shown_as_escapes():
    Path("\x1b[2J\r\n\x9b\u202eé.jpg").write_text("no image")
    assert detect(".").stderr.startswith(r"error: \x1b[2J\r\n\x9b\u202eé.jpg: not an image")


def test_a_folder_counts_what_it_skips():
    save_album("a", 1)
    for name in ("a.CR2", "b.cr2", "notes", ".hidden"):
        Path("a", name).touch()
    assert re.search(r"skipped 3 file.*: 2 \.cr2, 1 without a suffix", detect("a").stderr)


def test_a_results_list_has_the_ids_of_the_ground_truth():
    save_album("a", 3)
    images = [{"id": 70, "file_name": "1.jpg"}, {"id": 5, "file_name": "0.jpg"}]
    truth = {"images": images, "annotations": [], "categories": [{"id": 9, "name": "face"}]}
    Path("truth.json").write_text(json.dumps(truth))
    result = detect("a", "--ground-truth", "truth.json", "-o", "out.json")
    found = json.loads(Path("out.json").read_text())
    assert [(each["image_id"], each["category_id"]) for each in found] == [(5, 9), (70, 9)]
    assert (result.exit_code, "2.jpg" in result.stderr) == (1, True)


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".xml", ".csv", ".tps"])
def test_writing_holds_few_results_at_a_time(suffix, monkeypatch):
    save_album("album", 12)
    alive, counts, unpack = [], [], ledger._unpacked

    def spy(*arguments):
        faces = unpack(*arguments)
        counts.append(sum(reference() is not None for reference in alive))
        alive.append(weakref.ref(faces.points))
        return faces

    monkeypatch.setattr(ledger, "_unpacked", spy)
    detect("album", "-o", f"out{suffix}")
    assert len(counts) >= 12
    assert max(counts) <= 4


def test_a_label_file_among_the_inputs_is_named_for_what_it_is():
    portrait(128).save("a.jpg")
    Path("todo.tps").write_text("LM=0\nIMAGE=a.jpg\n")
    result = detect("todo.tps", "a.jpg")
    assert (result.exit_code, json.loads(result.stdout)["path"]) == (1, "a.jpg")
    assert re.search(r"todo\.tps: is a label file.* -o NEW\.tps", result.stderr)
