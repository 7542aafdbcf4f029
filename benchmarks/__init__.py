"""Times skclust beside other libraries. Run `python -m benchmarks --help` in a checkout."""
