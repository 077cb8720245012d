import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import distributed
import numpy as np
import pytest
from distributed.cfexecutor import ClientExecutor
from typer.testing import CliRunner

import mien
import resources
from mien._base import cluster
from mien.cli import app
from mien.cli.progress import Progress
from portraits import save_album

CASCADE = resources.haar_cascade("frontalface_alt2")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


def test_a_dask_executor_serves_the_batch_call(client, tmp_path):
    paths = save_album(tmp_path, 12)
    remote = mien.find_faces_in(paths, executor=client.get_executor(), in_flight=3)
    for there, here in zip(remote, mien.find_faces_in(paths), strict=True):
        assert len(here.faces)
        np.testing.assert_array_equal(there.faces.points, here.faces.points)


def test_the_output_is_the_local_runs_though_a_worker_is_killed(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_album("album", 120)[50].write_bytes(b"no image")
    command = ["detect", "album", "--detector", str(CASCADE), "--landmarker", "bundled"]
    local = CliRunner().invoke(app, [*command, "--crop", "here"], catch_exceptions=False)
    before = client.run(os.getpid)
    advance, submit, done, models_sent = Progress.advance, ClientExecutor.submit, [], []

    def kill_after_ten(self, **named):
        advance(self, **named)
        done.append(True)
        if len(done) == 10:
            address, victim = next(iter(before.items()))
            os.kill(victim, signal.SIGKILL)
            while address in (workers := client.nthreads()) or len(workers) < 2:
                time.sleep(0.05)

    def spy(self, function, key, contents, *others):
        models_sent.append(contents is not None)
        return submit(self, function, key, contents, *others)

    monkeypatch.setattr(Progress, "advance", kill_after_ten)
    monkeypatch.setattr(ClientExecutor, "submit", spy)
    arguments = [*command, "--crop", "there", "--scheduler", client.scheduler.address]
    remote = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert remote.stdout == local.stdout
    assert (remote.exit_code, len(remote.stdout.splitlines())) == (1, 119)
    assert "50.jpg: not an image" in remote.stderr
    here, there = (
        {path.name: path.read_bytes() for path in Path(name).iterdir()} for name in ("here", "there")
    )
    assert there == here != {}
    # No task carried a model, and yet the worker that replaced the dead one did its share.
    assert models_sent == [False] * 120
    (newcomer,) = client.nthreads().keys() - before.keys()
    assert client.run(lambda dask_worker: dask_worker.state.executed_count)[newcomer] > 0
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert "mien" not in str(plugins.values())


def test_a_malformed_address_is_named(tmp_path):
    save_album(tmp_path, 1)
    with pytest.raises(ValueError, match="abc: expected a scheduler's address"):
        CliRunner().invoke(
            app, ["detect", str(tmp_path), "--scheduler", "tcp://127.0.0.1:abc"], catch_exceptions=False
        )


@pytest.mark.parametrize(
    ("target", "value", "words"),
    [
        ("mien.__version__", "'0.0.1'", "has mien 0.0.1"),
        ("mien._base.streaming._digest_of_bundled_models", "str", "has other bundled models"),
    ],
)
def test_a_worker_that_would_give_other_results_is_refused(target, value, words, client, tmp_path):
    paths, worker = save_album(tmp_path, 2), [next(iter(client.nthreads()))]
    client.run(
        exec, f"import mien._base.streaming; mien.kept, {target} = {target}, {value}", {}, workers=worker
    )
    try:
        with pytest.raises(ValueError, match=f"{worker[0]} {words}"):
            arguments = ["detect", str(tmp_path), "--scheduler", client.scheduler.address]
            CliRunner().invoke(app, arguments, catch_exceptions=False)
        with pytest.raises(ValueError, match=words):
            list(mien.find_faces_in(paths, executor=client.get_executor(workers=worker)))
    finally:
        client.run(exec, f"import mien; {target} = mien.kept", {}, workers=worker)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_scheduler_is_an_error_and_the_run_can_be_resumed(how, tmp_path, monkeypatch):
    program = """
import distributed
local = distributed.LocalCluster(
    n_workers=1, threads_per_worker=1, processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address=None,
    scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
)
print(local.scheduler_address, flush=True)
input()
"""
    monkeypatch.chdir(tmp_path)
    save_album("album", 8)
    monkeypatch.setattr(cluster, "_LEAST_IN_FLIGHT", 1)
    monkeypatch.setattr(cluster, "_SECONDS_TO_CLOSE", 0.1)
    command = ["detect", "album", "-o", "out.jsonl"]
    with subprocess.Popen([sys.executable, "-c", program], stdin=-1, stdout=-1, text=True) as scheduler:

        def lose_the_scheduler(*_, **__):
            scheduler.send_signal(how)
            monkeypatch.setattr(cluster, "_SECONDS_TO_ANSWER", 0.1)

        try:
            with (
                monkeypatch.context() as patch,
                pytest.raises(ConnectionError, match="the scheduler is lost"),
            ):
                patch.setattr(Progress, "advance", lose_the_scheduler)
                address = scheduler.stdout.readline().strip()
                CliRunner().invoke(app, [*command, "--scheduler", address], catch_exceptions=False)
        finally:
            scheduler.kill()
    assert "resuming: " in CliRunner().invoke(app, command).stderr
    assert len(Path("out.jsonl").read_text().splitlines()) == 8


def test_a_scheduler_that_never_answers_is_given_up(monkeypatch):
    monkeypatch.setattr(cluster, "_SECONDS_TO_ANSWER", 0.2)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(ConnectionError, match="no scheduler"),
    ):
        next(cluster.stream_on_cluster(max, [1], f"tcp://127.0.0.1:{silent.getsockname()[1]}"))
