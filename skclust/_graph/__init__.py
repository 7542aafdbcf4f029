"""Weighted graphs: how they are built from points, solved, cut and scored."""
