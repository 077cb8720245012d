"""Following objects from frame to frame."""

SCAN_EVERY = 15
"""The default number of frames from one search of the whole frame to the next."""
