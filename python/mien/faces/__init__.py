"""What is true of faces alone."""
