"""Training a later stage by totally corrective boosting: as ferns are added, all the leaves go on being refitted."""

import math

import numpy as np

from mien import _engine
from mien._engine import BYTE_BIAS, FERN_DEPTH, FERN_LEAVES
from mien.detection.soft import TEST, Bytes, Floats, PatchGeometry, SoftStage
from mien.training.cascades.settings import SoftSettings
from mien.training.cascades.soft.components import Components, Targets
from mien.training.cascades.soft.samples import Samples, SampleStream
from mien.training.cascades.soft.search import FernSearch
from mien.training.run import Run

FERNS_PER_DIRECTION = 8
"""So many ferns in a row are chosen to follow the gradient along one direction of the code."""
# New ferns come during this share of the rounds. During the rest, the rates fall to nothing.
_GROWING_SHARE = 0.5
_LEAST_ROUNDS, _LEAST_STEPS = 16, 1500
_LEAST_BATCH, _MOST_BATCH = 32, 512
# The rates are for batches of `_USUAL_BATCH` or more, and the leaves' rate for `_USUAL_FERNS` or fewer.
_LEAF_RATE, _EXPANSION_RATE, _USUAL_BATCH, _USUAL_FERNS = 0.3, 2e-3, 256, 256
_MOMENTUM, _LEAF_DECAY = 0.8, 0.002
# While ferns are chosen, each is taken to remove this share of the gradient's mean in each of its leaves.
_EXPLAINED_SHARE = 0.6


class LaterStageTrainer:
    def __init__(
        self,
        geometry: PatchGeometry,
        code_bytes: int,
        views: int,
        settings: SoftSettings,
        run: Run,
        random: np.random.Generator,
    ) -> None:
        self._geometry, self._settings, self._run, self._random = geometry, settings, run, random
        self._search = FernSearch(geometry, settings.search_tests, random, run.threads)
        self._components = Components(code_bytes, views, bool(settings.move_ferns), random)
        self._tests = np.empty((0, FERN_DEPTH), TEST)
        self._leaves = np.empty((0, FERN_LEAVES, code_bytes), np.float32)
        self._velocities = np.zeros_like(self._leaves)
        # Codes are centred, or the part that all ferns have in common would limit the rate.
        self._mean_code = np.zeros(code_bytes, np.float32)

    def train(self, stream: SampleStream, ferns: int, samples: int) -> None:
        """Each round cuts new samples, descends on them batch by batch, and chooses ferns for what is left to learn."""
        batch = int(np.clip(samples // _LEAST_STEPS, _LEAST_BATCH, _MOST_BATCH))
        batches_per_round = math.ceil(min(self._settings.search_samples, samples / _LEAST_ROUNDS) / batch)
        rounds = max(samples // (batch * batches_per_round), 2)
        patches = np.empty((batch * batches_per_round, self._geometry.engine.bytes), np.uint8)
        for done in range(rounds):
            drawn = stream.draw_and_cut(patches)
            rate = min((1 - done / rounds) / (1 - _GROWING_SHARE), 1) * min(
                math.sqrt(batch / _USUAL_BATCH), 1
            )
            gradients, chances, moves = self._descend(drawn, patches, batch, rate)
            if len(self._tests):
                stream.learn(drawn, chances, moves)
            wanted = ferns * min((done + 1) / (_GROWING_SHARE * rounds), 1)
            self._grow(patches, gradients, math.ceil((wanted - len(self._tests)) / FERNS_PER_DIRECTION))
            self._run.report.advance("Fitting ferns", done + 1, rounds)

    def _descend(
        self, samples: Samples, patches: Bytes, batch: int, rate: float
    ) -> tuple[Floats, Floats, Floats]:
        """Return, for each sample, the gradient in its code, and the chance and move that it was given."""
        components, threads = self._components, self._run.threads
        all_gradients = np.empty((len(patches), len(self._mean_code)), np.float32)
        chances, moves = np.empty_like(samples.targets.chances), np.empty_like(samples.targets.moves)
        leaf_rate = _LEAF_RATE * rate * math.sqrt(_USUAL_FERNS / max(len(self._tests), _USUAL_FERNS))
        for rows in np.sort(self._random.permutation(len(patches)).reshape(-1, batch), axis=1):
            reached = self._geometry.reach(self._tests, patches, threads, rows)
            codes = _engine.sum_leaves(reached, self._leaves, threads)
            mean = codes.mean(axis=0)
            codes -= mean
            self._mean_code += 0.1 * (mean - self._mean_code)
            outputs = components.predict(codes)
            chances[rows], moves[rows] = outputs.chances, outputs.moves
            of_outputs = components.gradients(outputs, Targets(*(each[rows] for each in samples.targets)))
            gradients = of_outputs @ components.expansion[:-1].T
            all_gradients[rows] = gradients = gradients - gradients.mean(axis=0)
            if len(self._tests):
                # Dividing by the batch's usual gradient makes one rate suit any data.
                gradients /= batch * np.sqrt((gradients**2).sum(axis=1).mean()) + 1e-6
                _engine.descend(
                    reached,
                    gradients,
                    self._leaves,
                    self._velocities,
                    leaf_rate,
                    _MOMENTUM,
                    leaf_rate * _LEAF_DECAY,
                    threads,
                )
                components.descend(codes, of_outputs, _EXPANSION_RATE * rate)
        return all_gradients, chances, moves

    def _grow(self, patches: Bytes, gradients: Floats, directions: int) -> None:
        """Add ferns with leaves of zero. Each direction is the gradient of a sample that is badly fitted."""
        if directions <= 0:
            return
        self._search.prepare(patches)
        losses = (gradients**2).sum(axis=1, dtype=np.float64) + 1e-30
        tests = []
        for direction in gradients[self._random.choice(len(losses), directions, p=losses / losses.sum())]:
            slopes = gradients @ (direction / (np.linalg.norm(direction) + 1e-30))
            for _ in range(FERNS_PER_DIRECTION):
                own_tests, reached = self._search.choose(slopes)
                tests.append(own_tests)
                sizes = np.abs(slopes)
                prior = 20 * sizes.mean() + 1e-30
                means = np.bincount(reached, slopes, FERN_LEAVES) / (
                    np.bincount(reached, sizes, FERN_LEAVES) + prior
                )
                slopes -= _EXPLAINED_SHARE * sizes * means.astype(np.float32).take(reached)
        self._tests = np.concatenate([self._tests, tests], dtype=TEST)
        padding = (0, len(tests)), (0, 0), (0, 0)
        self._leaves, self._velocities = np.pad(self._leaves, padding), np.pad(self._velocities, padding)

    def scores(self, patches: Bytes) -> Floats:
        reached = self._geometry.reach(self._tests, patches, self._run.threads)
        codes = _engine.sum_leaves(reached, self._leaves, self._run.threads)
        return self._components.predict(codes - self._mean_code).scores

    def stage(self) -> SoftStage:
        """Round the leaves to bytes. Each fern's are centred first, so that they need less range."""
        centres = (self._leaves.max(axis=1) + self._leaves.min(axis=1)) / 2
        centred = self._leaves - centres[:, None]
        units = np.abs(centred).max(axis=(0, 1)) / 127 + 1e-12
        leaves = (BYTE_BIAS + (centred / units).round()).astype(np.uint8)
        components = self._components
        expansion = components.for_engine(units, centres.sum(axis=0) - self._mean_code)
        return SoftStage(
            self._geometry, self._tests, leaves, expansion, components.views, components.backgrounds
        )
