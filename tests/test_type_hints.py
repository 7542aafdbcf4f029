"""What an editor's type checker sees."""

import re
from pathlib import Path

import pytest

import skclust

SCRIPT = """
import numpy as np
from skclust import *

X = np.ones((9, 2))
NormalizedCut(affinity="rbf").fit(X).labels_.max()
NormalizedCut(affinity="rbff")  # error
SpectralMoons(laplacian="symetric")  # error
LloydKMeans(metric="cosine").fit(X).cluster_centers_.mean(axis=0)
LloydKMeans(metric="cosin")  # error
LloydKMeans().fit(X).inertia_.upper()  # error
SoftKMeans().fit(X).cluster_centers_.upper()  # error
SingleLinkage().fit(X).labels_.upper()  # error
QuadraticRegressor(weight_kind="counts")  # error
QuadraticRegressor().fit(X, X[:, 0]).coef_.upper()  # error
"""


@pytest.mark.slow
def test_mypy_rejects_misspelt_choices_and_knows_fitted_attributes(tmp_path, monkeypatch):
    from mypy import api

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MYPYPATH", str(Path(skclust.__file__).parents[1]))
    # Skipping the large packages that say nothing about our signatures saves most of the time.
    Path("mypy.ini").write_text(
        "[mypy]\nignore_missing_imports = True\nfollow_imports = silent\n"
        "[mypy-dask.*,matplotlib.*,numba.*]\nfollow_imports = skip\nfollow_imports_for_stubs = True"
    )
    report, _, _ = api.run(["-c", SCRIPT])
    lines = SCRIPT.splitlines()
    rejected = {lines[int(at) - 1] for at in re.findall(r"<string>:(\d+): error", report)}
    assert rejected == {line for line in lines if line.endswith("# error")}, report
