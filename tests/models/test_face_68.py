import shutil
from dataclasses import replace

import numpy as np
import pytest

import mien
import resources
from mien.landmarks.boxes import move_boxes
from mien.models.face_68_recipe import training_faces


def test_the_bundled_model_is_small_and_has_its_terms():
    model = mien.Landmarker.load()
    assert model.point_count == 68
    assert model.nbytes <= 5_000_000
    assert "300-W" in model.card["data"]
    assert "no commercial use" in model.card["terms"]


@pytest.fixture(scope="module")
def faces():
    return mien.read_dataset(resources.data("landmarks/test_68.json"))


def error(faces, change=(0, 0, 1, 1)):
    moved = tuple(replace(each, boxes=move_boxes(each.boxes, change)) for each in faces)
    return mien.evaluate_landmarker(mien.Landmarker.load(), replace(faces, images=moved)).mean_error


def test_its_error_is_as_documented(faces):
    assert error(faces) == pytest.approx(0.03213, abs=1e-5)


@pytest.mark.parametrize(
    "change",
    [(0.1, 0, 1, 1), (-0.1, 0, 1, 1), (0, 0.1, 1, 1), (0, -0.1, 1, 1), (0, 0, 1.1, 1.1), (0, 0, 0.9, 0.9)],
)
def test_a_box_that_is_a_tenth_off_costs_little(faces, change):
    assert error(faces, change) < 1.05 * error(faces)


def test_the_recipe_takes_folders_of_pts_files_and_leaves_out_the_test_set(tmp_path):
    for part in ("trainset", "testset"):
        shutil.copytree(resources.data("pts"), tmp_path / "helen" / part, copy_function=shutil.copyfile)
    faces = training_faces(tmp_path)
    assert [each.image.parent.name for each in faces] == ["trainset"] * 4
    for each in faces:
        np.testing.assert_allclose(each.boxes[0, 2:], np.ptp(each.points[0], axis=0), rtol=0.25)
