"""A later stage's components, as training sees them: the loss, its gradient, and the expansion's own fitting.

The sum of a patch's leaves is expanded to a score for each component and a move for each view. The stage's score is
the soft maximum of the views' less that of the backgrounds', and its move is the views' mean by the same weights.
No label says which view an object belongs to: each component takes the objects that it fits best.
"""

from typing import NamedTuple

import numpy as np

from mien._engine import MOVE_OUTPUTS
from mien.detection.soft import Floats

MOVE_UNITS = np.array([0.1, 0.1, 0.12, 0.25, 0.15], np.float32)
"""The usual size of each of a move's outputs. Training counts moves in these."""
# A move's error counts by its square up to about this size, and beyond in step, so that a bad label cannot pull hard.
_SQUARED_UP_TO = 0.5
# A positive that is given less than this chance is probably hopeless, and pulls less.
_HOPELESS_CHANCE = 0.03
# Adam's rates for the gradient's mean and its square, and the decay of the weights.
_MEAN_RATE, _SQUARE_RATE, _DECAY = 0.1, 0.01, 0.05


class Targets(NamedTuple):
    chances: Floats
    """(N,): 1 on an object, 0 off it, and between for a pose that is partly on one."""
    chance_weights: Floats
    moves: Floats
    """(N, MOVE_OUTPUTS), in `MOVE_UNITS`."""
    move_weights: Floats


class Outputs(NamedTuple):
    scores: Floats
    moves: Floats
    view_shares: Floats
    background_shares: Floats
    view_moves: Floats
    """(N, MOVE_OUTPUTS, views)."""

    @property
    def chances(self) -> Floats:
        return np.asarray(1 / (1 + np.exp(-self.scores.clip(-30, 30))))


class Components:
    def __init__(self, code_bytes: int, views: int, moves: bool, random: np.random.Generator) -> None:
        self.views, self.backgrounds = views, (views + 1) // 2
        self._scored = self.views + self.backgrounds
        shape = code_bytes + 1, self._scored + MOVE_OUTPUTS * views
        self.expansion = (random.standard_normal(shape) / np.sqrt(code_bytes)).astype(np.float32)
        """Its last row is a constant."""
        self.expansion[:, self._scored :] *= 0.5 if moves else 0
        self.expansion[-1] = 0
        self._means, self._squares = np.zeros_like(self.expansion), np.zeros_like(self.expansion)
        self._steps = 0

    def predict(self, codes: Floats) -> Outputs:
        outputs = codes @ self.expansion[:-1] + self.expansion[-1]
        view_shares, object_scores = _soft_maximum(outputs[:, : self.views])
        background_shares, background_scores = _soft_maximum(outputs[:, self.views : self._scored])
        view_moves = outputs[:, self._scored :].reshape(len(codes), MOVE_OUTPUTS, self.views)
        moves = np.einsum("nov,nv->no", view_moves, view_shares)
        return Outputs(object_scores - background_scores, moves, view_shares, background_shares, view_moves)

    @staticmethod
    def gradients(outputs: Outputs, targets: Targets) -> Floats:
        """Return the slope of each sample's loss in each output of the expansion."""
        chances = outputs.chances
        spared = np.where(targets.chances > 0.5, chances / (chances + _HOPELESS_CHANCE), 1)
        of_score = ((chances - targets.chances) * targets.chance_weights * spared)[:, None]
        errors = outputs.moves - targets.moves
        of_move = targets.move_weights * errors / np.sqrt(errors**2 + _SQUARED_UP_TO**2)
        # A view also loses share where its move is worse than the mean of them.
        of_share = np.einsum("no,nov->nv", of_move, outputs.view_moves - outputs.moves[:, :, None])
        of_view_moves = of_move[:, :, None] * outputs.view_shares[:, None]
        parts = (
            outputs.view_shares * (of_score + of_share),
            -outputs.background_shares * of_score,
            of_view_moves.reshape(len(errors), -1),
        )
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def descend(self, codes: Floats, gradients: Floats, rate: float) -> None:
        """Take one step of Adam (Kingma and Ba 2015)."""
        slope = np.vstack([codes.T @ gradients, gradients.sum(axis=0)]) / len(codes)
        self._steps += 1
        self._means += _MEAN_RATE * (slope - self._means)
        self._squares += _SQUARE_RATE * (slope**2 - self._squares)
        spread = np.sqrt(self._squares / (1 - (1 - _SQUARE_RATE) ** self._steps)) + 1e-7
        self.expansion -= rate * (self._means / spread + _DECAY * self.expansion)

    def for_engine(self, code_units: Floats, code_offsets: Floats) -> Floats:
        """Return the expansion of codes that are stored as ``(code - code_offsets) / code_units``."""
        weights, constant = self.expansion[:-1], self.expansion[-1]
        expansion = np.vstack([code_units[:, None] * weights, constant + code_offsets @ weights])
        expansion[:, self._scored :] *= MOVE_UNITS.repeat(self.views)
        return expansion.astype(np.float32)


def _soft_maximum(scores: Floats) -> tuple[Floats, Floats]:
    """Return each score's share, and the logarithm of the sum of their exponentials."""
    best = scores.max(axis=1, keepdims=True)
    powers = np.exp(scores - best)
    totals = powers.sum(axis=1, keepdims=True)
    return powers / totals, (best + np.log(totals))[:, 0]
