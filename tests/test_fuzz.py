"""A damaged file gives a result or an error of ours that names it, without hanging or taking much memory.

MIEN_FUZZ_ROUNDS sets the number of damaged files per test. A failure leaves its file in the test's folder.
"""

import bz2
import gzip
import io
import os
import re
import signal
import struct
import tracemalloc
import warnings
from contextlib import contextmanager, redirect_stdout
from random import Random

import numpy as np
import pytest
from PIL import Image

import mutations
from mien import DatasetError, Detector, ImageError, Landmarker, ModelError, read_dataset
from mien.cli.models import inspect
from mien.formats.labels import read_backgrounds, write_dataset
from mien.training.run import Run
from resources import SAVED_BY_0_2
from synthetic import dlib_dat, landmarker, random_cascade_xml, random_forests, texture, written

pytestmark = pytest.mark.filterwarnings("error")

ROUNDS = int(os.environ.get("MIEN_FUZZ_ROUNDS", "200"))
MOST_BYTES = 32 << 20
HUNG_AFTER_SECONDS = 60
IMAGE = texture(0, 40, 32)


@contextmanager
def watched():
    """Fail if the block hangs, or if Python and NumPy take far more memory than a small file warrants."""
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("hung"))
    signal.alarm(HUNG_AFTER_SECONDS)
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < MOST_BYTES
    finally:
        tracemalloc.stop()
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


def fuzz(path, use, choices, source=None, encode=bytes):
    """Damage the file at ``path`` again and again. ``use`` reads it, or ``source`` if that is its folder."""
    source = source or path
    intact = path.read_bytes()
    path.write_bytes(encode(intact))
    use(source)
    refused = 0
    for seed in range(ROUNDS):
        random, data = Random(seed), intact
        mutate = random.choice(choices)
        for _ in range(random.choice([1, 1, 2, 4])):
            data = mutate(random, data)
        path.write_bytes(encode(data))
        with watched():
            try:
                use(source)
            except (ModelError, DatasetError, ImageError) as error:
                assert str(source) in str(error)
                refused += 1
    assert refused


def use_model(model, path):
    """Return the model after an export and an import, or None if its peer's format cannot hold it."""
    assert type(model).__name__ in repr(model)
    assert type(model).from_bytes(model.to_bytes()).card.keys() == model.card.keys()
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")):
        inspect(path)
    exported = path.with_name(f"exported{model.PEER_SUFFIX}")
    try:
        model.save(exported)
    except ValueError as error:
        assert re.match(rf"{re.escape(str(exported))}: .*(cannot|is beyond)", str(error))
        return None
    return type(model).load(exported)


def use_detector(path):
    detector = Detector.load(path)
    assert np.isfinite(detector.detect(IMAGE, min_score=-np.inf, threads=1).scores).all()
    accepted = detector.classify([IMAGE], threads=1).accepted
    if copy := use_model(detector, path):
        assert copy.classify([IMAGE], threads=1).accepted == accepted


def use_landmarker(path):
    model = Landmarker.load(path)
    assert model.fit(IMAGE, threads=1).shape == (1, len(model.point_names), 2)
    try:
        assert model.compact(16).point_count == model.point_count
    except ModelError as error:  # Leaves near the limit on floats can add up to a constant over it.
        assert "is beyond" in str(error)
    if copy := use_model(model, path):
        assert copy.point_count == model.point_count


def small_forests():
    return random_forests(0, points=3, levels=2, pool=5, trees=2, depth=2)


@pytest.mark.parametrize("suffix", [".mien", ".xml"])
@pytest.mark.parametrize("recipe", [{"tilted": True, "nodes": 2}, {"lbp": True}], ids=["haar", "lbp"])
def test_cascades(recipe, suffix, tmp_path):
    path = tmp_path / f"damaged{suffix}"
    Detector.load(written(tmp_path, random_cascade_xml(0, (12, 12), stages=2, trees=2, **recipe))).save(path)
    fuzz(path, use_detector, mutations.TEXT if suffix == ".xml" else mutations.CONTAINER)


@pytest.mark.parametrize("is_migrated", [False, True])
def test_soft_cascades(is_migrated, tmp_path):
    path, old = tmp_path / "damaged.mien", SAVED_BY_0_2 / "soft.mien"
    path.write_bytes(Detector.load(old).to_bytes() if is_migrated else old.read_bytes())
    fuzz(path, use_detector, mutations.CONTAINER)


def test_cascades_in_the_old_layout(tmp_path):
    feature = "<feature><rects>\n<_>4 0 4 4 -1.</_>\n<_>4 0 2 4 2.</_>\n</rects><tilted>1</tilted></feature>"
    text = f"""<opencv_storage><old type_id="opencv-haar-classifier">
        <size>12 12</size>
        <stages><_><trees><_>
        <_>{feature}<threshold>0.01</threshold><left_val>-1</left_val><right_node>1</right_node></_>
        <_>{feature}<threshold>0.02</threshold><left_val>0.5</left_val><right_val>1</right_val></_>
        </_></trees>
        <stage_threshold>0.2</stage_threshold>
        <parent>-1</parent><next>-1</next></_></stages></old></opencv_storage>"""
    fuzz(written(tmp_path, text), use_detector, mutations.TEXT)


CASCADE_AS_JSON = """{"cascade": {  // an edge
  "stageType": "BOOST", "featureType": "HAAR", "height": 12, "width": 12,
  "stages": [{"stageThreshold": 0.5,
    "weakClassifiers": [{"internalNodes": [0, -1, 0, 0.05], "leafValues": [-1.0, 1.0]}]}],
  "features": [{"rects": [[0, 0, 12, 12, -1.0], [6, 0, 6, 12, 2.0]]}]}}
"""


@pytest.mark.parametrize("form", ["json", "yaml", "gzip"])
def test_cascades_in_opencvs_other_forms(form, tmp_path):
    as_yaml = "%YAML:1.0\n" + CASCADE_AS_JSON.replace("//", "#").replace('"', "")
    data = {"json": CASCADE_AS_JSON, "yaml": as_yaml, "gzip": gzip.compress(as_yaml.encode(), mtime=0)}[form]
    fuzz(written(tmp_path, data), use_detector, mutations.TEXT)


@pytest.mark.parametrize("kind", ["named", "imported", "coded"])
def test_landmarkers(kind, tmp_path):
    if kind == "named":
        model = landmarker(*small_forests(), {"point_names": ["a", "b", "c"], "box_style": "dlib"})
    else:
        model = Landmarker.load(written(tmp_path, dlib_dat(*small_forests()), "model.dat"))
    (model.compact(16) if kind == "coded" else model).save(tmp_path / "damaged.mien")
    fuzz(tmp_path / "damaged.mien", use_landmarker, mutations.CONTAINER)


@pytest.mark.parametrize("compressed", ["never", "before the damage", "after the damage"])
def test_dlib_files(compressed, tmp_path):
    path = written(tmp_path, dlib_dat(*small_forests()), "damaged.dat")
    Landmarker.load(path).save(path)
    if compressed == "before the damage":
        path.write_bytes(bz2.compress(path.read_bytes()))
    encode = bz2.compress if compressed == "after the damage" else bytes
    fuzz(path, use_landmarker, [mutations.any_bytes], encode=encode)


def test_checkpoints(tmp_path):
    run = Run(seed=0, threads=1, report=None, checkpoint=tmp_path / "run.checkpoint")
    run.restore({}, [])
    run.save(landmarker(*small_forests()).arrays)
    fuzz(run.checkpoint, lambda _: run.restore({}, []), mutations.CONTAINER)


@pytest.fixture
def folder(tmp_path):
    for name in ("a.png", "b.png"):
        Image.fromarray(IMAGE).save(tmp_path / name)
    return tmp_path


def use_dataset(source):
    warnings.simplefilter("ignore", UserWarning)  # Readers warn of the records that they drop.
    dataset = read_dataset(source)
    for image in dataset:
        assert image.points.shape[1:] == (len(dataset.point_names), 2)
        assert (np.isfinite(image.points).all(axis=2) == (image.weights > 0)).all()
        assert image.boxes is None or (np.isfinite(image.boxes).all() and (image.boxes[:, 2:] > 0).all())


RICH_CSV = """image,left,top,width,height,score,ignore,eye_x,eye_y,eye_weight,nose_x,nose_y
a.png,1,2,20.5,20,0.9,,5,6.5,0.5,9,12
a.png,3,4,10,10,,1,,,,,
b.png,2,2,20,20,0.1,,NA,NA,0,8,11
"""
RICH_TPS = "LM=2\n1 2\n3 4\nCURVES=1\nPOINTS=2\n1 2\n3 4\nIMAGE=a.png\nID=7\nLM=2\n-1 -1\n5 6\nIMAGE=b.png\n"


@pytest.mark.parametrize(
    ("original", "suffix"),
    [
        ("boxes.csv", ".json"),
        ("boxes.csv", ".xml"),
        ("boxes.csv", ".csv"),
        ("curves.tps", ".json"),
        ("curves.tps", ".tps"),
    ],
)
def test_labels_that_we_write(original, suffix, folder):
    dataset = read_dataset(written(folder, RICH_CSV if original == "boxes.csv" else RICH_TPS, original))
    write_dataset(dataset, path := folder / f"damaged{suffix}")
    fuzz(path, use_dataset, [*mutations.TEXT, *[mutations.json_values] * 5 * (suffix == ".json")])


OTHER_LABELS = {
    "points.tsv": "file\tobject\tpoint\tx\ty\tvisible\na.png\t1\teye\t1,5\t2\t1\na.png\t1\tnose\t3\t4\tno\n",
    "a.pts": "version: 1\nn_points: 2\n{\n1.5 2\n3 4\n}\n",
    "info.dat": "a.png 2 1 2 10 10 3 4 12 12\nb.png 0\n",
    "wider.txt": "a.png\n1\n1 2 10 10 0 0 0 0 0 0\nb.png\n0\n0 0 0 0 0 0 0 0 0 0\n",
    "fddb.txt": "a.png\n2\n9 6 1.5 12 12 1\n8 5 -1.5 20 14 1\n",
    "voc.xml": """<annotation><filename>a.png</filename>
        <size><width>40</width><height>32</height></size>
        <object><name>face</name><difficult>0</difficult>
        <bndbox><xmin>1</xmin><ymin>2</ymin><xmax>20</xmax><ymax>21</ymax></bndbox>
        </object></annotation>""",
}


@pytest.mark.parametrize("name", OTHER_LABELS)
def test_labels_that_we_only_read(name, folder):
    fuzz(written(folder, OTHER_LABELS[name], name), use_dataset, mutations.TEXT)


@pytest.mark.parametrize("name", ["a.txt", "classes.txt"])
def test_yolo_folders(name, folder):
    written(folder, "1 0.5 0.5 0.2 0.3\n1 0.3 0.4 0.1 0.1\n", "a.txt")
    written(folder, "car\nface\n", "classes.txt")
    fuzz(folder / name, use_dataset, mutations.TEXT, source=folder)


def test_vec_files(tmp_path):
    sample = b"\0" + IMAGE[:4, :4].astype("<i2").tobytes()
    path = written(tmp_path, struct.pack("<iihh", 3, 16, 0, 0) + sample * 3, "crops.vec")
    fuzz(path, use_dataset, [mutations.any_bytes])


def test_background_lists(folder):
    fuzz(written(folder, '# walls\na.png\n"b.png"\n', "bg.txt"), read_backgrounds, mutations.TEXT)
