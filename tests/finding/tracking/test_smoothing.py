import numpy as np
import pytest

import mien
from mien.finding.tracking.places import Place
from mien.finding.tracking.shapes import Shape, Template
from mien.finding.tracking.smoothing import PlaceSmoother, ShapeSmoother, Smoother


@pytest.mark.parametrize("speed", [0.01, 0.3, 2, 100])
def test_the_output_trails_by_less_than_the_tolerance(speed):
    smoother = Smoother()
    assert max(value - smoother.update(value, 1) for value in speed * np.arange(100)) < 1


def test_a_blink_of_two_frames_passes_while_the_rest_stays_still():
    landmarker, size, lids = mien.Landmarker.load(), 100 + 100j, [37, 38, 43, 44]
    truth = np.tile(landmarker.mean_shape @ [100, 100j], (40, 1))
    truth[30:32, lids] += 3j
    noise = np.random.default_rng(0).normal(0, 0.2, (*truth.shape, 2)) @ (1, 1j)
    smoother, template = ShapeSmoother(), Template(landmarker, size)
    errors = np.abs([smoother.update(Shape.of(points, 1, template)) for points in truth + noise] - truth)
    assert errors[30:34, lids].mean(axis=1).max() < 1
    assert np.delete(errors[30:34], lids, axis=1).mean() < np.abs(noise).mean() * 0.6


def test_a_roll_past_half_a_turn_is_reported_within_one():
    smoother = PlaceSmoother()
    angles = [smoother.update(Place(0j, 10 + 10j, angle)).angle for angle in (150, 170, 190)]
    assert angles == pytest.approx([150, 170, -170], abs=1)
