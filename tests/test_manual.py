"""The Python and `mien` examples of the README and the manual, page by page. CMake's tests run that of cpp.md."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import mien
import resources
from clips import save_clip, walk
from drawn import backgrounds, badge_data, save_dataset, spotted_data
from portraits import portrait, save_album

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"```(python|sh|console)\n(.*?)```", re.DOTALL)
DLIB_68 = "shape_predictor_68_face_landmarks.dat"
# What the prose around an example says that the reader has.
GIVEN = """
import mien
data, detector, landmarker = mien.read_dataset("test.json"), mien.Detector.load(), mien.Landmarker.load("wings.mien")
images = [each.image for each in data]
points = [each.points[0] for each in data]
boxes = [each.boxes[0] for each in data]
weights = [each.weights[0] for each in data]
results = [(each.boxes, each.weights[:, 0]) for each in data]
true, predicted, mean_shape = points, points[::-1], landmarker.mean_shape
"""


def commands_of(text):
    """Those that need a cluster are left to its own tests."""
    for language, block in BLOCK.findall(text):
        if language == "python":
            yield ["-c", GIVEN + block]
        else:
            lines = re.findall(r"(?:^|^\$ |&& )(mien .*)", block, re.MULTILINE)
            yield from (["-m", *shlex.split(line, comments=True)] for line in lines if "tcp://" not in line)


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    portrait(512).save(folder / "photo.jpg")
    save_clip(folder / "clip.mp4", walk(3))
    shutil.copy(resources.haar_cascade("frontalface_default"), folder)
    for name in ("photos", "more", "crops", "wings", "new_wings"):
        save_album(folder / name, 2)
    wings = spotted_data(20, boxes=[(8, 8, 48, 48)] * 20)
    for name in ("wings.tps", "other_wings.tps", "train.json", "test.json"):
        save_dataset(wings, folder / name)
    mien.train_landmarker(wings, levels=2, trees=10).save(folder / "wings.mien")
    save_dataset(cars := badge_data(20), folder / "cars" / "test.json")
    lines = (
        "{}.png 1 {:.0f} {:.0f} {:.0f} {:.0f}\n".format(n, *each.boxes[0]) for n, each in enumerate(cars)
    )
    (folder / "cars" / "info.dat").write_text("".join(lines))
    Image.fromarray(backgrounds(1)[0]).save(folder / "cars" / "road.png")
    (folder / "cars" / "bg.txt").write_text("road.png\n")
    (folder / "bg.txt").write_text("cars/road.png\n")
    mien.Detector.load().save(folder / "cars.mien")
    return folder


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if any(commands_of(text))])
def test_the_examples_run(page, readers_files, tmp_path):
    shutil.copytree(readers_files, tmp_path, dirs_exist_ok=True)
    if DLIB_68 in PAGES[page]:
        (tmp_path / DLIB_68).symlink_to(resources.dlib_68())
    for arguments in commands_of(PAGES[page]):
        if arguments[2:3] == ["train"]:  # The reader who trains has no model yet.
            (tmp_path / arguments[arguments.index("-o") + 1]).unlink(missing_ok=True)
        subprocess.run([sys.executable, *arguments], cwd=tmp_path, check=True)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    folder = ROOT if page == "README.md" else ROOT / "docs"
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = folder / (path or page)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
