import numpy as np
import pytest

import mien


def test_a_24_pixel_window_has_the_papers_features():
    features = mien.enumerate_features((24, 24))
    assert (
        len(features)
        == len(np.unique(np.c_[features.rects.reshape(-1, 12), features.weights], axis=0))
        == 162_336
    )
    assert not (features.rects[..., 2:].prod(axis=2) * features.weights).sum(axis=1).any()


@pytest.mark.parametrize("window", [(7, 9), (30, 21)])
def test_haar_values_are_weighted_rectangle_sums(window, on_each_target):
    random = np.random.default_rng(0)
    features, crops = (
        mien.enumerate_features(window, "tilted"),
        random.integers(256, size=(37, *window[::-1]), dtype=np.uint8),
    )
    crops[0], crops[0, :, : window[0] // 2] = 255, 0
    chosen = np.r_[random.integers(len(features), size=300), features.rects[:, 0, 2:].prod(axis=1).argmax()]
    assert features.tilted[chosen].any()
    expected = np.zeros((len(crops), len(chosen)))
    for row, crop in zip(expected, crops, strict=True):
        for kind, own in (("plain", ~features.tilted[chosen]), ("tilted", features.tilted[chosen])):
            row[own] = (
                mien.integral_image(crop, kind).sum(*features.rects[chosen[own]].T).T
                * features.weights[chosen[own]]
            ).sum(axis=1)
    for values in on_each_target(lambda: features.evaluate(crops, chosen, normalise=False)):
        np.testing.assert_array_equal(values, expected)
    insets = crops[:, 1:-1, 1:-1].reshape(len(crops), -1)
    np.testing.assert_allclose(
        features.evaluate(crops, chosen),
        expected / (insets.shape[1] * insets.std(axis=1))[:, None],
        rtol=1e-5,
    )


def test_lbp_codes_run_clockwise_from_the_top_left():
    crop = np.kron(np.array([[9, 1, 5], [9, 5, 1], [1, 1, 9]], np.uint8), np.ones((2, 2), np.uint8))
    features = mien.enumerate_features((6, 6), "lbp")
    assert len(features) == 25
    assert features[-1].rects == [(0, 0, 2, 2)]
    assert features.evaluate([crop], [-1]).tolist() == [[0b10101001]]


def test_a_large_window_lists_features_on_a_coarser_grid():
    assert 100_000 < len(mien.enumerate_features((100, 40))) <= 2_000_000


@pytest.mark.parametrize("window", [(2, 24), (24, 300), 24, (24.5, 24)])
def test_an_impossible_window_is_refused(window):
    with pytest.raises(ValueError, match="window must be"):
        mien.enumerate_features(window)
