"""Measuring calls and commands."""

import shlex
import subprocess
import sys
import time
from typing import NamedTuple

import numpy as np

from mien import _engine

MIEN = (sys.executable, "-m", "mien")
# Linux starts a child's peak memory at that of its parent, so a small process stands between the two.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(status)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def output_of(*command):
    """Return what a command prints. If it fails, stop with all that it printed."""
    words = list(map(str, command))
    done = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}\nfailed with status {done.returncode}: {shlex.join(words)}")
    return done.stdout


def measure(*command):
    """Return the time and the peak memory of a command. It needs Linux."""
    return Cost(*map(float, output_of(sys.executable, "-S", "-c", _LAUNCHER, *command).split()))


def milliseconds(call, inputs, rounds=3):
    """Time for one input, from the fastest of some rounds over all of them."""
    best = float("inf")
    for _ in range(rounds):
        start = time.perf_counter()
        for item in inputs:
            call(item)
        best = min(best, time.perf_counter() - start)
    return 1000 * best / len(inputs)


def side_by_side(calls, inputs, rounds=7):
    """Return each call's milliseconds for one input, from the fastest of some rounds for each input.

    The calls take turns, a round each, so that a slow spell of a shared machine cannot fall on one of them alone.
    """
    best = np.full((len(calls), len(inputs)), np.inf)
    for _ in range(rounds):
        for call, own in zip(calls, best, strict=True):
            for index, item in enumerate(inputs):
                start = time.perf_counter()
                call(item)
                own[index] = min(own[index], time.perf_counter() - start)
    return 1000 * best.mean(axis=1)


def on_each_target(work):
    """Return ``work()`` for each instruction set of this processor, and leave the last one chosen."""
    results = []
    for target in _engine.simd_targets():
        _engine.set_simd_target(target)
        results.append(work())
    return results
