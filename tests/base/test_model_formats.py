import bz2
import gzip
import io
import lzma
import pickle
import tarfile
import zipfile

import dlib
import numpy as np
import pytest
from PIL import Image

from mien import Detector, Landmarker, ModelError
from mien._base.model import pack
from synthetic import dlib_dat, edge_cascade_xml, random_forests, written

CASCADE, PREDICTOR = edge_cascade_xml(12).encode(), dlib_dat(*random_forests(0))


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def write_zip(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("cascade.xml", CASCADE)


def write_tar(file):
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("cascade.xml"))


PAGE = (
    b'\n<!DOCTYPE html>\n<html><head><meta charset="utf-8"></head><body>&lt;opencv_storage&gt;</body></html>'
)
NETWORK = b"\x01\x01\x01\x0aloss_mmod_\x01\x01"
OTHER_FILES = {
    "lfs": (
        b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
        "Git LFS pointer.*git lfs pull",
    ),
    "annex": (b"../../.git/annex/objects/Wq/SHA256E-s1--00.dat", "git annex get"),
    "page": (PAGE, "web page.*raw file"),
    "page after a mark and a comment": (b"\xef\xbb\xbf<!-- saved from -->\n<HTML lang=en>", "web page"),
    "404": (b"404: Not Found", "server's error"),
    "zeros": (bytes(100_000), "unfinished download"),
    "dlib network": (NETWORK, "dlib's neural networks"),
    "packed dlib network": (bz2.compress(NETWORK), "bz2 archive.*dlib's neural networks"),
    "onnx": (b"\x08\x06\x12\x07pytorch\x1a\x031.7", "ONNX"),
    "tflite": (b"\x1c\0\0\0TFL3", "neural network"),
    "caffe": (b"\n\x03ssd\xa2\x06\x20\n\x05conv1\x12\x0bConvolution", "neural network"),
    "zip": (saved(write_zip), "zip archive; unpack"),
    "tar": (saved(write_tar), "an archive; unpack"),
    "tar.gz": (gzip.compress(saved(write_tar)), "an archive; unpack"),
    "xz": (lzma.compress(CASCADE), "an archive; unpack"),
    "packed model": (gzip.compress(pack("cascade", {}, {}).bytes().tobytes()), r"\.mien model; unpack"),
    "pickle": (pickle.dumps({}), "pickle"),
    "photo": (
        saved(lambda file: Image.new("L", (8, 8)).save(file, "JPEG")),
        "an image.*order of the arguments",
    ),
    "labels": (b'{"images": [], "annotations": []}', "JSON that holds no cascade"),
    "recogniser": (
        b"%YAML:1.0\n---\nopencv_lbphfaces:\n   radius: 1\n",
        "YAML or JSON that holds no cascade",
    ),
    "checkpoint": (pack("checkpoint", {}, {}).bytes().tobytes(), "checkpoint.*resume"),
    "text with a bracket": (b"if a < b", "not a .mien model"),
}


@pytest.mark.parametrize("model_type", [Detector, Landmarker])
@pytest.mark.parametrize("name", OTHER_FILES)
def test_a_file_that_is_no_model_is_named_for_what_it_is(name, model_type, tmp_path):
    data, words = OTHER_FILES[name]
    with pytest.raises(ModelError, match=rf"model\.dat: .*{words}"):
        model_type.load(written(tmp_path, data, "model.dat"))
    with pytest.raises(ModelError, match=words):
        model_type.from_bytes(data)


def test_dlibs_own_detector_is_named_for_what_it_is(tmp_path):
    dlib.get_frontal_face_detector().save(str(tmp_path / "faces.svm"))
    with pytest.raises(ModelError, match=r"faces\.svm: .*dlib's HOG detectors.*mien train detector"):
        Detector.load(tmp_path / "faces.svm")


@pytest.mark.parametrize("buffer", [bytes, bytearray, memoryview])
@pytest.mark.parametrize("compress", [bytes, bz2.compress, gzip.compress])
@pytest.mark.parametrize(
    ("model_type", "data"), [(Detector, CASCADE), (Landmarker, PREDICTOR)], ids=["xml", "dat"]
)
def test_from_bytes_takes_what_load_takes(model_type, data, compress, buffer, tmp_path):
    expected = model_type.load(written(tmp_path, data, "plain"))
    for model in (
        model_type.from_bytes(buffer(compress(data))),
        model_type.from_bytes(buffer(expected.to_bytes())),
    ):
        for name in expected.arrays.keys() - {"card"}:
            np.testing.assert_array_equal(model.arrays[name], expected.arrays[name])
