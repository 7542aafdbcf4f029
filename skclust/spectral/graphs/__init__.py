"""The graphs of a set of nodes. Each builder returns weights, and clusters nothing."""
