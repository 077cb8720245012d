"""Rerun Kazemi and Sullivan (2014) on HELEN's 194 points: python bench/paper_ert.py OUT_FOLDER

Prints the tables of docs/kazemi-sullivan.md and saves its figures. Finished experiments are reused.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

import mien
from common.data import DATA
from common.tables import row, table
from mien.landmarks.forests import read_levels

FULL_LABELS = 200


class Experiments:
    def __init__(self, folder):
        self.folder, self.log = folder, folder / "results.json"
        self.results = json.loads(self.log.read_text()) if self.log.exists() else {}
        training = mien.read_dataset(DATA / "landmarks/helen_train_194.json")
        self.training = training[np.random.default_rng(0).permutation(len(training))]
        self.test = mien.read_dataset(DATA / "landmarks/helen_test_194.json")

    def run(self, faces=None, labelled=1.0, preset="paper", **settings):
        """Train on the first ``faces``. The test set is only watched: nothing is chosen by it."""
        key = json.dumps([faces, labelled, preset, settings], sort_keys=True)
        if key not in self.results:
            by_level, start = [], time.process_time()
            model = mien.train_landmarker(
                self.with_labels(self.training[:faces], labelled),
                preset=preset,
                validation=self.test,
                callback=lambda step: by_level.append(step.figures["validation_error"]),
                **settings,
            )
            seconds = time.process_time() - start
            errors = [
                mien.evaluate_landmarker(model, self.test, starts=starts).mean_error for starts in (1, 5, 10)
            ]
            self.results[key] = {
                "by_level": by_level,
                "errors": errors,
                "seconds": seconds,
                "pairs": chosen_pairs(model),
            }
            self.log.write_text(json.dumps(self.results))
        return self.results[key]

    def error(self, *arguments, **settings):
        return f"{self.run(*arguments, **settings)['errors'][0]:.4f}"

    @staticmethod
    def with_labels(data, share):
        """Keep all the labels of the first faces, and a random share of the others'."""
        random, images = np.random.default_rng(1), list(data)
        for index, each in enumerate(images[FULL_LABELS:] if share < 1 else [], FULL_LABELS):
            kept = random.random(each.weights.shape) < share
            images[index] = replace(
                each, weights=each.weights * kept, points=np.where(kept[..., None], each.points, np.nan)
            )
        return replace(data, images=tuple(images))


def chosen_pairs(model):
    """The mean shape, and the root pairs of the first level's trees."""
    level = read_levels(model.arrays)[0]
    places = model.mean_shape[level.anchors] + level.offsets
    return model.mean_shape.round(3).tolist(), places[level.splits[:250, :2, 0]].round(3).tolist()


def methods(experiments):
    table("Trees against ferns", "Method", "1 start", "5 starts", "10 starts", "Training, CPU s")
    for name, settings in [
        ("EF", {"method": "ferns"}),
        ("EF+CB", {"method": "correlation"}),
        ("ERT", {}),
        ("ERT, our defaults", {"preset": "default"}),
    ]:
        result = experiments.run(**settings)
        row(name, *(f"{error:.4f}" for error in result["errors"]), f"{result['seconds']:.0f}")


def priors(experiments):
    table("The prior on pixel pairs", "Uniform", "Exponential")
    row(experiments.error(prior=0.0), experiments.error())
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    for axes, title, settings in zip(
        figure.subplots(1, 2), ("Uniform", "Exponential"), ({"prior": 0.0}, {}), strict=True
    ):
        mean, pairs = experiments.run(**settings)["pairs"]
        axes.add_collection(LineCollection(pairs, linewidths=0.6, alpha=0.7))
        axes.plot(*np.transpose(mean), "k.", markersize=3)
        axes.set(title=title, aspect="equal", xticks=[], yticks=[])
        axes.invert_yaxis()
    figure.savefig(experiments.folder / "ert-pairs.png", dpi=90)


def regularisers(experiments):
    table("Regularisation", "None", "Shrinkage of 0.1", "Averaging 10 trees")
    row(experiments.error(shrinkage=1.0), experiments.error(), experiments.error(shrinkage=1.0, averaged=10))


def cascade(experiments):
    table("Levels x trees", "1 x 500", "1 x 5000", "10 x 500")
    row(experiments.error(levels=1), experiments.error(levels=1, trees=5000), experiments.error())


def amounts(experiments):
    counts = [100, 200, 500, 1000, None]
    names = [count or len(experiments.training) for count in counts]
    table("Training faces, at 20 starts each", *names)
    row(*map(experiments.error, counts))
    figure = Figure(figsize=(5, 3.4), layout="constrained")
    axes = figure.subplots()
    for count, name in zip(counts, names, strict=True):
        errors = experiments.run(count)["by_level"]
        axes.plot(range(1, len(errors) + 1), errors, marker=".", label=f"{name} faces")
    axes.set(xlabel="Level", ylabel="Test error")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(experiments.folder / "ert-levels.png", dpi=100)
    starts = [round(20 * names[-1] / name) for name in names]
    table(
        "Faces x starts, at a fixed product",
        *(f"{name} x {each}" for name, each in zip(names, starts, strict=True)),
    )
    row(
        *(
            experiments.error(count, oversampling=each)
            for count, each in zip(counts[:-1], starts, strict=False)
        ),
        experiments.error(),
    )


def partial_labels(experiments):
    table(
        f"{FULL_LABELS} fully labelled faces, and the rest",
        "Left out",
        "25% labelled",
        "50% labelled",
        "Fully labelled",
    )
    row(
        experiments.error(FULL_LABELS),
        experiments.error(labelled=0.25),
        experiments.error(labelled=0.5),
        experiments.error(),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    experiments = Experiments(folder)
    for section in (methods, priors, regularisers, cascade, amounts, partial_labels):
        section(experiments)


if __name__ == "__main__":
    main()
