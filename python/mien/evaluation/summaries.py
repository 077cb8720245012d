"""The figures of a report as plain data, ready for JSON."""

import math
from collections.abc import Iterable
from typing import Any

from mien.evaluation.crops import CropReport
from mien.evaluation.detection import DetectionReport
from mien.evaluation.landmarks import LandmarkReport

type Summary = dict[str, Any]


def summarise_landmarks(report: LandmarkReport) -> Summary:
    """Return the report's figures by name. One that is undefined is None."""
    summary = {
        "objects": len(report.scored_errors),
        "skipped_objects": len(report.errors) - len(report.scored_errors),
        **_figures(report, "normaliser mean_error median_error failure_threshold failure_rate auc"),
    }
    errors = map(_finite, report.error_per_point.tolist())
    return summary | {"error_per_point": dict(zip(report.point_names, errors, strict=True))}


def summarise_detection(report: DetectionReport | CropReport, false_positives: Iterable[int]) -> Summary:
    """Return the report's figures by name, with the recall at each count of false positives."""
    common = _figures(
        report, "threshold true_positives false_positives misses precision recall f1 average_precision"
    )
    if isinstance(report, CropReport):
        summary = {"crops": len(report.scores), "objects": report.curve.object_count, **common}
        summary |= _figures(report, "true_negatives accuracy false_positive_rate roc_auc")
    else:
        summary = {"photos": len(report.images), "objects": report.curve.object_count, **common}
        summary |= _figures(report, "features_per_window")
        summary |= {"photos_sampled": len(report.cost_sample), "box_mapping": report.matches.box_mapping}
    summary["at_false_positives"] = [
        {
            "false_positives": count,
            "recall": report.recall_at(count),
            "threshold": _finite(report.threshold_at(count)),
        }
        for count in false_positives
    ]
    return summary


def _figures(report: object, names: str) -> Summary:
    return {name: _finite(getattr(report, name)) for name in names.split()}


def _finite(value: object) -> object:
    return None if isinstance(value, float) and not math.isfinite(value) else value
