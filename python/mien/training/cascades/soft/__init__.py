"""Training soft cascades of ferns."""
