"""The tracker against `find_faces` on every frame: speed, faces kept, jitter and lag.

python bench/video.py [SECTION...]. Times are CPU times on one thread, without decoding.
"""

import time
from functools import partial

import cv2
import numpy as np

import mien
from common.data import DATA, eye_span
from common.tables import row, run_sections, table

# Frames that a filter may take to settle.
WARM_UP = 10


def clips():
    paths = sorted((DATA / "video").glob("*.mkv"))
    if not paths:
        raise SystemExit(f"no clips in {DATA / 'video'}; set MIEN_DATA")
    for path in paths:
        yield path.stem, [frame.pixels for frame in mien.read_frames(path)]


def find_each(frames):
    return [mien.find_faces(frame, threads=1) for frame in frames]


def track(frames):
    return list(map(mien.Tracker(threads=1).update, frames))


def timed(call, frames, rounds=5):
    """Return the results, and the milliseconds for a frame in the fastest round."""
    best = float("inf")
    for _ in range(rounds):
        start = time.process_time()
        results = call(frames)
        best = min(best, time.process_time() - start)
    return results, 1000 * best / len(frames)


def in_eye_spans(offsets, points):
    """The mean length of ``offsets``, as a percentage of the distance between the eyes' outer corners."""
    return 100 * np.linalg.norm(offsets, axis=-1).mean() / eye_span(points).mean()


def gaps_to_nearest(found, tracked):
    """For each face of ``found``, how far the nearest tracked points are."""
    for faces, followed in zip(found, tracked, strict=True):
        for points in faces.points:
            yield min((in_eye_spans(other - points, points) for other in followed.points), default=np.inf)


def run_speed():
    table(
        "Clips, ms for a frame",
        "Clip",
        "find_faces",
        "Tracker",
        "Faces kept",
        "Ids",
        "Points apart, % of the eyes' span",
    )
    for name, frames in clips():
        (found, each), (tracked, ours) = timed(find_each, frames), timed(track, frames)
        gaps = np.array(list(gaps_to_nearest(found, tracked)))
        kept = gaps[gaps < 25]
        ids = {identity for faces in tracked for identity in faces.ids}
        speed = f"{ours:.2f} ({each / ours:.1f}x)"
        row(name, f"{each:.2f}", speed, f"{len(kept)} of {len(gaps)}", len(ids), f"{kept.mean():.1f}")


def with_noise(frames, sigma):
    random = np.random.default_rng(0)
    return [
        (frame + sigma * random.standard_normal(frame.shape, np.float32))
        .round()
        .clip(0, 255)
        .astype(np.uint8)
        for frame in frames
    ]


def best_points(results):
    return np.array([faces.points[0] for faces in results[WARM_UP:]])


def run_jitter(count=70):
    title = "Jitter on a still frame with noise, % of the eyes' span"
    table(title, "Clip", "Noise, grey levels", "Step: find_faces", "Tracker", "Spread: find_faces", "Tracker")
    for name, frames in clips():
        for sigma in (2, 8):
            still, cells = with_noise([frames[0]] * count, sigma), []
            both = [best_points(call(still)) for call in (find_each, track)]
            for offsets in (partial(np.diff, axis=0), lambda points: points - points.mean(axis=0)):
                each, ours = (in_eye_spans(offsets(points), points) for points in both)
                cells += [f"{each:.2f}", f"{ours:.2f} ({ours / each:.2f}x)"]
            row(name, sigma, *cells)


def shifted(frame, shift):
    move = np.array([[1, 0, shift], [0, 1, 0]], float)
    return cv2.warpAffine(
        frame, move, frame.shape[1::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )


def run_lag(count=70, period=30):
    title = "A frame that swings from side to side: lag in frames, and error in % of the eyes' span"
    table(title, "Top speed, px a frame", "Lag: find_faces", "Tracker", "Error: find_faces", "Tracker")
    stills = [frames[0] for _, frames in clips()]
    phases = 2 * np.pi * np.arange(count) / period
    for speed in (0.25, 1, 4, 16):
        shifts, speeds = speed * period / (2 * np.pi) * np.sin(phases), speed * np.cos(phases)[WARM_UP:]
        lags, errors = [], []
        for still in stills:
            frames = with_noise([shifted(still, shift) for shift in shifts], 2)
            both = np.array([best_points(call(frames)) for call in (find_each, track)])
            both[..., 0] -= shifts[WARM_UP:, None]
            # Points that are late by t frames are off by -t times the speed.
            lags.append([-np.polyfit(speeds, points[..., 0].mean(axis=1), 1)[0] for points in both])
            errors.append([in_eye_spans(points - both[0].mean(axis=0), points) for points in both])
        row(speed, *(f"{value:.2f}" for value in (*np.mean(lags, axis=0), *np.mean(errors, axis=0))))


SECTIONS = {"speed": run_speed, "jitter": run_jitter, "lag": run_lag}

if __name__ == "__main__":
    run_sections(SECTIONS)
