"""Built kernels never run on a processor that lacks their instructions."""

import pytest

from skclust._core import processor

X86 = {level.name: level for level in processor._X86_LEVELS}


@pytest.fixture(autouse=True)
def _x86(monkeypatch):
    monkeypatch.setattr(processor, "LEVELS", list(X86.values()))


def usable(present, chosen=None):
    return [level.name for level in processor.usable_levels(present, chosen or present)]


def features(name):
    return X86[name].features.split(",")


@pytest.mark.parametrize("name", X86)
def test_a_level_needs_each_of_its_extensions(name):
    assert usable(features(name))[0] == name
    for missing in X86[name].extensions.split():
        assert name not in usable([each for each in features(name) if each != f"+{missing}"])


def test_a_better_processor_runs_lower_levels_that_round_as_it_does():
    assert usable(features("x86-64-v4-vnni")) == ["x86-64-v4-vnni", "x86-64-v4", "x86-64-v3"]


def test_the_user_s_target_can_narrow_the_levels_and_not_widen_them():
    assert usable(features("x86-64-v4"), ["+avx2", "+fma"]) == ["x86-64-v3"]
    assert usable(features("x86-64-v4"), [""]) == ["x86-64-v2"]
    assert usable(features("x86-64-v3"), features("x86-64-v4")) == ["x86-64-v3"]
