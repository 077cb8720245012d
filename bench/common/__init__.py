"""What the Python benchmarks share. The scripts import this package, and never one another."""
