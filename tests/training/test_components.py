from dataclasses import replace

import numpy as np
import pytest

import mien
from mien import _engine
from mien._engine import SearchDepth
from mien.detection.soft import TEST, PatchGeometry, SoftCascade, SoftStage
from mien.training.cascades.soft.components import MOVE_UNITS, Components, Targets
from synthetic import patches_of, texture

NUMBERS = {
    "scale_factor": 1.5, "min_score": 0, "any_roll_from": 0, "roll_penalty": 0, "size_penalty": 0, "turns_boxes": 1,
}  # fmt: skip


def random_tests(random, ferns):
    """Each compares two cells of a 6x6 window."""
    tests = np.empty((ferns, 4), TEST)
    for cell in (tests["first"], tests["second"]):
        cell["plane"], cell["xy"] = (
            random.integers(18, size=(ferns, 4)),
            random.integers(6, size=(ferns, 4, 2)),
        )
    tests["threshold"] = random.integers(120, 136, (ferns, 4))
    return tests


@pytest.mark.parametrize(("code_bytes", "views"), [(16, 1), (16, 8), (64, 32)])
def test_the_components_score_and_move_as_the_engine_does(code_bytes, views):
    random, geometry = np.random.default_rng(views), PatchGeometry(6, 6, 12)
    components = Components(code_bytes, views, True, random)
    components.expansion[-1] = random.normal(0, 0.3, components.expansion.shape[1])
    tests, leaves = random_tests(random, 24), random.integers(256, size=(24, 16, code_bytes), dtype=np.uint8)
    units, offsets = random.uniform(1e-3, 5e-3, code_bytes), random.normal(0, 0.3, code_bytes)
    stage = SoftStage(
        geometry, tests, leaves, components.for_engine(units, offsets), views, components.backgrounds
    )
    scan = replace(SoftStage.scan(geometry, 1), tests=random_tests(random, 8), leaves=leaves[:8, :, :1])
    luma, chroma = texture(0, 90, 70), [texture(1, 45, 35), texture(2, 45, 35)]
    photos = _engine.PhotoSet(12, 12)
    photos.add([luma, *chroma], np.empty((0, 5)), np.empty((0, 4)))

    def candidates(*stages):
        cascade = SoftCascade((12, 12), stages, np.full((3, 1), -2000, np.int16))
        return photos.search(
            mien.Detector(cascade.pack({}, NUMBERS))._cascade, 0, 12, 0, SearchDepth.CANDIDATES
        )

    starts, (ends, scores, _) = candidates(scan)[0], candidates(scan, stage)
    patches = patches_of(geometry, luma, starts, chroma)
    sums = (leaves[np.arange(24)[:, None], geometry.reach(tests, patches, 1)] - 128.0).sum(axis=0)
    outputs = components.predict(sums * units + offsets)
    expected = np.column_stack([_engine.moved(starts, outputs.moves * MOVE_UNITS), outputs.scores])
    # The engine drops candidates that have moved onto a better one.
    errors = np.abs(np.column_stack([ends, scores])[:, None] - expected).max(axis=2).min(axis=1)
    assert len(errors) > 50 and errors.max() < 1e-3 and scores.std() > 0.1


def loss_of(outputs, views, targets):
    """Return each sample's loss, from the (N, outputs) of the expansion."""
    scored = outputs.shape[1] - 5 * views
    powers = np.exp(outputs[:, :scored])
    chances = powers[:, :views].sum(axis=1) / powers.sum(axis=1)
    shares = powers[:, :views] / powers[:, :views].sum(axis=1, keepdims=True)
    moves = (outputs[:, scored:].reshape(-1, 5, views) * shares[:, None]).sum(axis=2)
    truth = targets.chances
    # This is the logistic loss, with a floor under the chance of a positive, so that a hopeless one pulls less.
    floor = np.where(truth > 0.5, 0.03, 0)
    of_score = -((truth + floor) * np.log(chances + floor) + (1 - truth) * np.log(1 - chances)) / (1 + floor)
    of_move = targets.move_weights * np.hypot(moves - targets.moves, 0.5)
    return targets.chance_weights * of_score + of_move.sum(axis=1)


@pytest.mark.parametrize("views", [1, 5])
def test_the_gradient_equals_finite_differences(views):
    random = np.random.default_rng(views)
    components, codes = Components(16, views, True, random), random.normal(0, 2, (40, 16))
    chances = random.choice([0, 0.3, 0.8, 1], 40)
    targets = Targets(chances, random.random(40), random.normal(0, 1, (40, 5)), random.random((40, 5)))
    outputs = codes @ components.expansion[:-1]
    expected = [
        (loss_of(outputs + step, views, targets) - loss_of(outputs - step, views, targets)) / 2e-5
        for step in 1e-5 * np.eye(outputs.shape[1])
    ]
    np.testing.assert_allclose(
        components.gradients(components.predict(codes), targets).T, expected, atol=1e-5
    )
