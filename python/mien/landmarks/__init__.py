"""The landmarker, and the arrays of its forests."""
