from PIL import Image

import mien
from mien.evaluation.plots import DETECTOR_PLOT_NAMES, LANDMARK_PLOT_NAMES, save_plots
from synthetic import texture


def test_the_plots_have_the_announced_names_and_hold_the_comment(tmp_path):
    image, box = texture(0, 80, 80), [10, 10, 60, 60]
    landmarker = mien.Landmarker.load()
    data = mien.read_dataset([image], boxes=[box], points=[landmarker.fit(image, [box]) + 1])
    reports = mien.evaluate_landmarker(landmarker, data), mien.evaluate_detector(mien.Detector.load(), data)
    for report, names in zip(reports, (LANDMARK_PLOT_NAMES, DETECTOR_PLOT_NAMES), strict=True):
        assert save_plots(report, tmp_path, "ours") == [tmp_path / name for name in names]
        with Image.open(tmp_path / names[0]) as plot:
            assert plot.info["comment"] == "ours"
