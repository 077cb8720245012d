import pytest
from PIL import Image

from mien.errors import DatasetError
from mien.formats.labels import read_dataset


@pytest.fixture
def picture(tmp_path):
    """Make a 100x80 image."""

    def make(name):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (100, 80)).save(path, "PNG")
        return path

    return make


@pytest.fixture
def read(tmp_path, picture):
    """Read text as a label file that lies beside a.png and b.png."""
    picture("a.png")
    picture("b.png")

    def read_text(name, text, **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_dataset(tmp_path / name, **options)

    return read_text


@pytest.fixture
def tree(tmp_path, picture):
    """Make files from a dict of their texts, where None stands for an image, and return their folder."""

    def make(files):
        for name, text in files.items():
            path = picture(name)
            if text is not None:
                path.write_text(text)
        return tmp_path

    return make


@pytest.fixture
def refusal(read):
    """Return the message with which a label file is refused."""

    def message(name, text, **options):
        with pytest.raises(DatasetError) as caught:
            read(name, text, **options)
        return str(caught.value)

    return message
