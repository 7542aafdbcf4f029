"""Every size at which the graph methods change what they solve, and so may change a result."""

import math

# A tiny graph is solved to rounding, and searched by exchanges of single nodes as well.
MAX_TINY_NODES = 300
# A Gaussian graph is whole up to this size, and for the textbook method up to the next.
MAX_EXACT_NODES = 1000
# More nodes sample a thin shape densely enough for the usual number of neighbours, and their
# diffusion map, which blends many eigenvectors, needs only rough ones.
MAX_SMALL_NODES = 5000
# Above this many rows a Gaussian graph joins landmarks, and the score reads a fixed sample.
MAX_GAUSSIAN_ROWS = MAX_SCORED_ROWS = 20_000
# The neighbour graph takes about 2 kB a row. Above this it joins half as many landmarks.
MAX_NEIGHBOR_ROWS = 200_000
# Dense rows in memory this many and this wide get approximate neighbours, and no landmarks.
APPROXIMATE_ROWS, APPROXIMATE_FEATURES = 30_000, 32

PROBED_NODES = 32  # These show what is typical of all the nodes.

# The relative error of the eigenvalues, by the most nodes that it applies to.
ROUGH_TOLERANCE = 1e-3
EIGENVALUE_TOLERANCES = {
    MAX_TINY_NODES: 0.0,
    MAX_EXACT_NODES: 1e-10,
    MAX_GAUSSIAN_ROWS: 1e-5,
    math.inf: ROUGH_TOLERANCE,
}

# k-means fits its centres to this many rows of an embedding, and this many more for each cluster.
SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER = 2000, 100
# On a larger graph refinement gains far more than the choice of start, so few are tried.
MANY_STARTS_EDGES = 100_000
