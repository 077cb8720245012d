"""Rerun Viola and Jones (2001) on the face data: python bench/paper_viola_jones.py OUT_FOLDER

Prints the tables of docs/viola-jones.md, and saves its figures and the models. Finished models are reused.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import mien
from common.data import DATA, FRONTAL_FACE
from common.frontal_faces import face_data
from common.tables import row, table
from mien.evaluation.matching import match_detections
from mien.imaging.images import as_pixels

FALSE_POSITIVES = (10, 31, 95)


def trained(path, faces, backgrounds, **settings):
    if not path.exists():
        start, checkpoint = time.perf_counter(), path.with_suffix(".checkpoint")
        mien.train_detector(
            faces, backgrounds, preset="paper", window=(24, 24), mine_labelled=False, progress=True,
            checkpoint=checkpoint, resume=True, **settings,
        ).save(path)  # fmt: skip
        checkpoint.unlink()
        print(f"{path.name} took {time.perf_counter() - start:.0f} s on {faces.object_count} faces")
    return mien.Detector.load(path)


def single_classifier(folder, faces, backgrounds):
    """The 200-feature classifier, scored on faces and backgrounds that it has not seen."""
    settings = {"stages": 1, "stage_features": [200], "validation": 0.0, "detection_rate": 0.0}
    model = trained(
        folder / "200_features.mien", faces[np.arange(len(faces)) % 10 > 0], backgrounds[200:], **settings
    )
    crops = []
    for labelled in faces[::10]:
        pixels = np.pad(as_pixels(labelled.image), 100, mode="edge")
        crops += [
            pixels[y : y + h, x : x + w]
            for x, y, w, h in (labelled.boxes + np.array([100, 100, 0, 0])).round().astype(int)
        ]
    positives, random = len(crops), np.random.default_rng(0)
    for pixels in map(as_pixels, backgrounds[:200]):
        sides = np.exp(random.uniform(np.log(24), np.log(min(pixels.shape)), 1000)).astype(int)
        tops, lefts = (random.integers(limit - sides + 1) for limit in pixels.shape)
        crops += [pixels[y : y + side, x : x + side] for x, y, side in zip(lefts, tops, sides, strict=True)]
    scores = model.classify(crops).scores
    faces_scores, others = scores[:positives], np.sort(scores[positives:])[::-1]
    rates = np.arange(1, 801) / len(others)
    recalls = [(faces_scores > score).mean() for score in others[:800]]
    figure = Figure(figsize=(5, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.plot(rates, recalls)
    axes.set(
        xlabel="False positive rate",
        ylabel="Detection rate",
        title="One classifier of 200 features",
        ylim=(0.7, 1),
    )
    axes.set_xticks(np.linspace(0, rates[-1], 5))
    axes.grid(alpha=0.3)
    figure.savefig(folder / "vj-200-features.png", dpi=100)
    at_95 = (others > np.quantile(faces_scores, 0.05)).mean()
    print(
        f"\n200 features: 95% of {positives} faces at a false positive rate of {at_95:.2g} in {len(others)}"
    )
    model.draw_features(2).save(folder / "vj-first-features.png")


def compare_on_mit_cmu(name, detector):
    test = mien.read_dataset(DATA / "detection/mit_cmu.json")
    found = [detector.detect(labelled.image, min_score=-np.inf) for labelled in test]
    cells = []
    for rank in (np.asarray, np.floor):
        curve = match_detections(
            [(each.boxes, rank(each.scores)) for each in found], test, align_boxes=True
        ).curve
        cells.append(" / ".join(f"{curve.recall_at(count):.3f}" for count in FALSE_POSITIVES))
    windows, features = np.sum([detector.scan_cost(labelled.image) for labelled in test], axis=0)
    sizes = detector.arrays["stage_sizes"]
    row(name, len(sizes), sizes.sum(), f"{features / windows:.1f}", *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    faces, backgrounds = face_data()
    cascade = trained(folder / "cascade.mien", faces, backgrounds, search_share=0.25)
    single_classifier(folder, faces, backgrounds)
    print("Features per stage:", *cascade.arrays["stage_sizes"], "\nStopped:", cascade.card["stopped"])
    recall = f"Recall at {' / '.join(map(str, FALSE_POSITIVES))} false positives"
    table("MIT+CMU", "Cascade", "Stages", "Features", "A window", recall, "Ranked by neighbours alone")
    compare_on_mit_cmu("Ours", cascade)
    compare_on_mit_cmu("OpenCV's default", mien.Detector.load(FRONTAL_FACE))


if __name__ == "__main__":
    main()
