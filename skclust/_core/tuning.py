"""Every switch and cost model that changes speed alone, and a way to force each.

A switch is a rule that names the fastest path for a job. All of a job's paths give the same
result, so a test or a benchmark may force any of them. Forcing replaces the rule in this module,
so call a rule as ``tuning.rule(...)``. Only Python reads this module, never a kernel.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

Rule = TypeVar("Rule", bound=Callable[..., Any])

PATHS: dict[str, tuple[Any, ...]] = {}  # Each job's paths.


def switch(*paths: Any) -> Callable[[Rule], Rule]:
    """Make a rule forcible. Its name is the job's, and ``paths`` are what tests should force."""

    def register(rule: Rule) -> Rule:
        PATHS[rule.__name__] = paths
        return rule

    return register


@contextmanager
def force(job: str, path: Any) -> Iterator[None]:
    """Take one path for a job, on every thread. A job that picks a size takes any integer."""
    if path not in PATHS[job] and not type(path) is type(PATHS[job][0]) is int:
        raise ValueError(f"The paths of {job} are {PATHS[job]}, not {path!r}.")
    rule = globals()[job]
    try:
        globals()[job] = lambda *_: path
        yield
    except BaseException as error:
        error.add_note(f"with {job} forced to {path!r}")
        raise
    finally:
        globals()[job] = rule


@contextmanager
def record() -> Iterator[set[tuple[str, Any]]]:
    """Yield a set that collects each job that comes up, with the path that it takes."""
    rules, taken = {job: globals()[job] for job in PATHS}, set()

    def choose(job: str, *arguments: Any) -> Any:
        taken.add((job, path := rules[job](*arguments)))
        return path

    try:
        globals().update({job: partial(choose, job) for job in rules})
        yield taken
    finally:
        globals().update(rules)


def on_every_path(call: Callable[[], object], tried: set[str] | None = None) -> None:
    """Make a call, then make it again with each path forced that it met and did not take."""
    tried = set() if tried is None else tried
    with record() as taken:
        call()
    jobs = sorted({job for job, _ in taken} - tried)
    tried.update(jobs)
    for job in jobs:
        for path in PATHS[job]:
            if {p for j, p in taken if j == job} != {path}:
                with force(job, path):  # A forced path may lead to further switches.
                    on_every_path(call, tried)


# Threads, validation and distances

DISPATCH_NANOSECONDS = 40_000  # What it costs to wake a thread.


@switch(1, 3)
def chunks(n_items: int, nanoseconds_per_item: float, min_items: int) -> int:
    """Return how many chunks to cut a job into: a power of two, whatever the thread count."""
    nanoseconds = n_items * nanoseconds_per_item
    if nanoseconds < 4 * DISPATCH_NANOSECONDS:
        return 1
    # The square root balances the overhead of many chunks against the idle time of few.
    balanced = (nanoseconds / DISPATCH_NANOSECONDS) ** 0.5
    # Many cores need more chunks, so long as Python takes only a few percent of each.
    wanted = max(balanced, min(nanoseconds / 125_000, 16), min(nanoseconds / 500_000, 64))
    most = int(min(wanted, n_items / min_items))
    return 1 << max(most.bit_length() - 1, 0)


@switch("numpy", "kernel")
def finite_check(n_values: int) -> str:
    """On a few values NumPy is as quick as a kernel, and saves a compilation."""
    return "numpy" if n_values <= 4096 else "kernel"


@switch(True, False)
def transpose_squares(n_values: int) -> bool:
    """Say whether a kernel copies column-major data. NumPy is as quick on small data."""
    return n_values > 1 << 17


@switch(True, False)
def fuse_distances(n_features: int) -> bool:
    """Say whether dense rows take direct differences in one kernel, or a matrix product."""
    return n_features <= 24


# Neighbour searches

MAX_TREE_FEATURES = 48  # Above this, products beat what a tree can prune.
_PRODUCT_FEATURES = 9  # A pair's int16 product takes as long as a scan of this many features.


@switch("dense", "sparse")
def neighbor_layout(is_sparse: bool, n_features: int, density: float) -> str:
    """Keep the rows' layout, unless the other one is clearly quicker to search."""
    if is_sparse:
        return "dense" if n_features <= 16 or density >= 1 / 8 else "sparse"
    return "sparse" if n_features > MAX_TREE_FEATURES and density <= 1 / 32 else "dense"


@switch("tree", "screen")
def euclidean_search(n_features: int, scanned_fraction: float | None) -> str:
    """Choose by width, or by the fraction of the rows that a trial search of the tree scanned."""
    is_wide = n_features > MAX_TREE_FEATURES
    if scanned_fraction is None:
        return "screen" if is_wide else "tree"
    # A wide tree must win by far, since it prunes much less in a search between distant groups.
    wins = scanned_fraction * n_features < (1 if is_wide else _PRODUCT_FEATURES)
    return "tree" if wins else "screen"


@switch(True, False)
def tree_trial(n_rows: int, n_features: int) -> bool:
    """Try a tree where either search may win, and building it is a small part of the time."""
    is_large = n_rows >= (30_000 if n_features > MAX_TREE_FEATURES else 2000)
    return n_features > _PRODUCT_FEATURES and is_large


@switch(True, False)
def tree_building(n_rows: int, n_queries: int) -> bool:
    """Say whether to build a tree. A scan of few pairs is as quick, and compiles much sooner."""
    return n_rows > 1024 or n_rows * n_queries > 300_000


@switch(True, False)
def query_sorting(n_queries: int) -> bool:
    """Say whether to bring near queries together before they are searched."""
    return n_queries > 16


@switch(True, False)
def clump_splitting(n_rows: int) -> bool:
    """Say whether to look for clumps among this many rows."""
    return n_rows >= 1024


@switch(True, False)
def int16_shortlists(n_rows: int) -> bool:
    """Say whether rows that search among themselves repay their rounding to int16."""
    return n_rows >= 512


@switch(112)
def neighbor_tile_points() -> int:
    """Return how many points a batch of queries meets at once."""
    return 4096


def tree_query_nanoseconds(n_rows: int, n_features: int) -> float:
    """Estimate one query's time. Each feature about triples the points that it visits."""
    n_visited = min(n_rows, 30 * 3 ** min(n_features, 20))
    return 100 + n_visited * n_features / 35


def scan_query_nanoseconds(n_rows: int, row_values: float, is_estimated: bool) -> float:
    """Estimate one query's time, where it estimates or measures its cost to every row."""
    return n_rows * (10 + row_values) / (50 if is_estimated else 1)


# Graph solvers


def node_nanoseconds(n_nodes: int, n_edges: int) -> float:
    """Estimate a pass over one node's edges. Reaching them costs as much as reading fifty."""
    return 25 + n_edges / (2 * max(n_nodes, 1))


@switch("given", "breadth_first")
def node_order(n_nodes: int) -> str:
    """A graph that outgrows the cache is renumbered, so that neighbours are near in memory."""
    return "given" if n_nodes <= 4000 else "breadth_first"


@switch("lapack", "lanczos", "chebyshev", "lobpcg")
def eigensolver(n_nodes: int, n_edges: int, width: int) -> str:
    """Return the solver to try first for a block of ``width`` vectors."""
    if n_nodes <= max(160, min(12 * width, 1500)):
        return "lapack"
    if 2 * n_edges > n_nodes**2:
        return "lanczos"
    return "chebyshev" if width >= 24 else "lobpcg"


def chebyshev_budget(edges_per_node: float, width: int) -> float:
    """Return how many products with the Laplacian take as long as a whole solve by LOBPCG."""
    return 300 + 100 * width / edges_per_node


# k-means

_SCREEN_SETUP_NANOSECONDS = 15_000
_WORK_LEFT_BY_BOUNDS = 0.5  # Bounds spare about half of an iteration's distances.
_NANOSECONDS_PER_SUM = 8  # A chunk must work this long for each sum that it hands back.


def assignment_nanoseconds(method: str, n_values: float, n_centers: int, bounded: bool) -> float:
    """Return the rough cost of labelling a row that stores ``n_values``."""
    if method == "exact":
        return n_centers * (3 + n_values / 10)
    if method == "hamerly":
        cost = 3 + n_centers * (n_values + 5) / 100
    elif method == "yinyang":
        reading = n_values / (16 if bounded else 4)  # A run rounds its rows only once.
        cost = reading + n_centers * (n_values + 30) / 200
    else:
        cost = (n_centers + 16) * (0.3 + n_values / 20)
    return cost * _WORK_LEFT_BY_BOUNDS if bounded else cost


def lloyd_repays_threads(n_rows: int, n_values: float, n_centers: int) -> bool:
    """Say whether to share a fit. Short iterations lose more by moving rows between caches."""
    return chunks(n_rows, assignment_nanoseconds("yinyang", n_values, n_centers, True) / 2, 1) > 1


def rows_per_chunk(n_sums: int, nanoseconds_per_row: float) -> int:
    """Return the fewest rows that justify a chunk with its own array of sums."""
    return int(_NANOSECONDS_PER_SUM * n_sums / nanoseconds_per_row) + 1


@switch(True, False)
def screen_centers(n_rows: int, n_values: float, n_features: int, n_centers: int) -> bool:
    """Say whether to estimate distances in low precision, and measure only the near ties."""
    exact = n_rows * assignment_nanoseconds("exact", n_values, n_centers, False)
    # Packing the centres costs as much as measuring 8 dense rows. Sparse entries each miss the
    # cache, so a quarter as many of them as there are features cost as much.
    packing = 8 * n_features if n_values >= n_features else n_features / 4
    return exact >= _SCREEN_SETUP_NANOSECONDS and n_rows * n_values >= packing


@switch("hamerly", "yinyang")
def narrow_assignment(n_features: int, n_centers: int) -> str:
    """Choose the method for rows that both can take. Yinyang costs more a row, and less a pair."""
    return "hamerly" if (n_features - 6) * n_centers <= 600 else "yinyang"


@switch(True, False)
def fuse_lloyd(n_rows: int, n_features: int, n_centers: int) -> bool:
    """Say whether one kernel runs all the iterations: if threads would not share them anyway."""
    cost = n_rows * assignment_nanoseconds("hamerly", n_features, n_centers, True)
    return cost < 4 * DISPATCH_NANOSECONDS and narrow_assignment(n_features, n_centers) == "hamerly"


@switch(True, False)
def keep_center_bounds() -> bool:
    """Say whether a run keeps its rounded rows and distance bounds between iterations."""
    return True


@switch(True, False)
def sum_moved_rows_only() -> bool:
    """Say whether cluster sums are updated from the rows that moved, or summed afresh."""
    return True


@switch(True, False)
def narrow_soft_step() -> bool:
    """Say whether narrow rows take direct differences, or the matrix products of wide ones."""
    return True


# Single linkage


@switch("prim", "boruvka")
def spanning_method(n_rows: int, n_features: int) -> str:
    """Take Prim's algorithm where it ends before a search has repaid its set-up."""
    is_small = n_rows <= 1000 and (n_rows + 16) ** 2 * n_features <= 25_000_000
    return "prim" if is_small else "boruvka"


@switch(True, False)
def spanning_by_sort() -> bool:
    """Say whether to span one feature by sorting it."""
    return True


@switch(True, False)
def spanning_by_grid() -> bool:
    """Say whether rows that fill a grid are first joined to the cells beside them."""
    return True


@switch(True, False)
def compiled_ratios() -> bool:
    """Say whether our kernel, rather than SciPy, measures the metrics that are ratios."""
    return True


@switch("dense", "sparse")
def pairwise_layout(n_values: int) -> str:
    """Make sparse rows dense for a pass over all pairs, if they are small."""
    return "dense" if n_values <= 1 << 20 else "sparse"


@switch("lexsort", "bits")
def edge_sort(n_edges: int) -> str:
    """Sort few edges plainly, and many by the leading bits of their lengths."""
    return "lexsort" if n_edges < 1000 else "bits"


# Regression

CACHED_VALUES = 1 << 17  # Transposed data of this size stays in cache between passes.
MIN_PIECE_ROWS = 256  # Shorter pieces spend their time in Python.
_GRAM_TERMS = 70  # From this many terms, the Gram matrix beats reflections.
MERGED_ROWS = 300  # Factors wait to be merged until they have this many rows.


@switch(1, 3)
def regression_pieces(n_rows: int, n_terms: int, n_features: int) -> int:
    """Return how many pieces of rows to factor apart, whatever the thread count."""
    worth_a_thread = min(CACHED_VALUES / (n_features + 1), 2e7 / (n_terms * (n_terms + n_features)))
    n_pieces = math.ceil(n_rows / max(worth_a_thread, 128 * n_terms))  # So that merges cost little.
    if n_pieces == 1 or (n_pieces < 8 and n_terms >= _GRAM_TERMS):
        return 1  # The Gram matrix of a lone piece uses the pool itself.
    return n_pieces + n_pieces % 2


@switch(False, True)
def one_kernel_regression(n_rows: int, n_terms: int) -> bool:
    """The steps of a tiny fit take less time than the Python between them."""
    return n_terms <= 10 and n_rows <= 2000


@switch("householder", "gram")
def design_factorisation(n_rows: int, n_terms: int) -> str:
    """The Gram matrix takes a fraction of the arithmetic, but a second pass and more Python."""
    return "gram" if n_terms >= _GRAM_TERMS and n_rows * n_terms**2 >= 3e7 else "householder"


@switch(False, True)
def rotate_features(least_variance: float, greatest_variance: float) -> bool:
    """Correlated features leave few terms that the Gram matrix can be trusted for."""
    return least_variance < 0.02 * greatest_variance


@switch("svd", "qr")
def least_squares(n_terms: int) -> str:
    """A small SVD costs next to nothing, and LAPACK starts no threads for it."""
    return "svd" if n_terms <= 32 else "qr"
