"""Files that get taken for models: what each is, and what to do about it."""

import re

MODELS = "a .mien model, an OpenCV cascade (.xml) or a dlib shape predictor (.dat, .dat.bz2)"
_GIVE_A_MODEL = f"which mien cannot run; give {MODELS}"
# Each key is a pattern for the start of a file. The first that matches counts.
_OTHER_FILES = {
    rb"\x01.\x01.loss_": f"one of dlib's neural networks, {_GIVE_A_MODEL}",
    rb"\x01[\x01\x02]\x01\x01": (
        "one of dlib's HOG detectors (.svm), which mien cannot run; use the bundled face detector, "
        "or give its training data to `mien train detector`"
    ),
    rb"version https://git-lfs": "a Git LFS pointer, not the model; run `git lfs pull`, or download the raw file",
    rb"[./]*(git/)?annex/objects/": "a git-annex pointer, not the model; run `git annex get`",
    rb"(?i)[^\w<]*<(.*<)?(!doctype html|html\b|body\b)": (
        "a web page, not the model; download the raw file that the page links to"
    ),
    rb"\s*[45]\d\d\b[ -~]{,80}\s*\Z": "a web server's error message; check the address, and download the model again",
    rb"\0+\Z": "a run of zeros, as an unfinished download leaves; fetch the model again",
    rb'(\xef\xbb\xbf)?\s*(%YAML|\{\s*")': f"YAML or JSON that holds no cascade; give {MODELS}",
    rb"PK\x03\x04.*/data\.pkl": f"a neural network from PyTorch, {_GIVE_A_MODEL}",
    rb"PK\x03\x04": "a zip archive; unpack it and give the model inside",
    rb"7z\xbc\xaf|Rar!|\xfd7zXZ|\x28\xb5\x2f\xfd|BZh|\x1f\x8b|.{257}ustar *\0": (
        "an archive; unpack it and give the model inside"
    ),
    rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]": f"a neural network in ONNX format, {_GIVE_A_MODEL}",
    # These are TensorFlow Lite, Keras, safetensors, and the graphs of Caffe and TensorFlow.
    rb'....TFL3|\x89HDF|.{4}\0{4}\{"|(\n|name|input|layer).*(Convolution|Conv2D)': f"a neural network, {_GIVE_A_MODEL}",
    rb"\x80[\x02-\x05]": "a Python pickle, which mien does not open; write its own models with `save`",
    rb"\xff\xd8\xff|\x89PNG|GIF8|RIFF|II\*\0|MM\0\*|....ftyp|BM....\0\0\0\0": (
        "an image or a video, not a model; check the order of the arguments"
    ),
    rb"\x89MIEN": "a .mien model; unpack it first",
}


def identify(start: bytes) -> str | None:
    """Describe the file that starts with these bytes, if it is of a known kind that is no model."""
    return next((text for pattern, text in _OTHER_FILES.items() if re.match(pattern, start, re.DOTALL)), None)
