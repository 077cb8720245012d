import os
import resource
import signal
import stat
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mien._base.files import locked, remove_leftovers, write_bytes, writing


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a").write_bytes(b"old")


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def save_noise(file):
    Image.fromarray(np.random.default_rng(0).integers(256, size=(90, 90), dtype=np.uint8)).save(file, "JPEG")


def swallow_the_error(file):
    with suppress(OSError):
        file.write(bytes(10**6))


@pytest.mark.parametrize("write", [save_noise, swallow_the_error, lambda file: file.write(bytes(1001))])
def test_a_short_write_is_an_error_and_keeps_the_old_file(write):
    with pytest.raises(OSError, match="File too large: 'a'"), files_limited_to(1000), writing("a") as file:
        write(file)
    assert contents() == {"a": b"old"}


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_replaced_file_keeps_its_mode_and_the_links_to_it(mode):
    Path("a").chmod(mode)
    Path("link").symlink_to("a")
    write_bytes("link", b"new")
    assert (stat.S_IMODE(Path("a").stat().st_mode), Path("link").is_symlink()) == (mode, True)
    assert contents() == {"a": b"new", "link": b"new"}


@pytest.mark.parametrize("name", ["a", "new/../a"])
def test_a_read_only_file_is_refused(name):
    Path("a").chmod(0o444)
    with pytest.raises(PermissionError, match="a: is read-only"):
        write_bytes(name, b"new")
    assert contents() == {"a": b"old"}


def test_a_pipe_is_not_replaced():
    os.mkfifo("pipe")
    with pytest.raises(OSError, match="pipe: is a device or a pipe"):
        write_bytes("pipe", b"new")


@pytest.mark.parametrize("has_links", [True, False])
def test_the_first_to_finish_gets_a_free_name(has_links, monkeypatch):
    def refuse(*_):
        raise PermissionError

    if not has_links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    with pytest.raises(FileExistsError), writing("b", replace=False) as slow:
        slow.write(b"slow")
        with writing("b", replace=False) as quick:
            quick.write(b"quick")
    assert contents() == {"a": b"old", "b": b"quick"}


def test_a_lock_has_one_holder_however_the_path_is_spelled():
    Path("link").symlink_to("b")
    with locked("b"), pytest.raises(OSError, match="link: another run"), locked("link"):
        pass
    assert sorted(path.name for path in Path().iterdir()) == ["a", "link"]


def test_what_a_killed_run_left_is_cleared_and_a_running_one_is_spared():
    program = """
import os, signal
from mien._base.files import locked, writing
with locked("a"), writing("a"):
    os.kill(os.getpid(), signal.SIGKILL)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    assert len(contents()) == 3
    with locked("a"), writing("b") as file:
        file.write(b"new")
        remove_leftovers(Path())
    assert contents() == {"a": b"old", "b": b"new"}
