"""The judge on real noise: recorded default runs of an H200 machine and of two shared EPYC cores.

The floors lie a few points under what docs/figures.md reports, so that a change of rule cannot lose more unseen.
"""

import pytest
from recorded import figures_script, recording

from atomics.analysis.compare import compare


@pytest.fixture(scope="module")
def replay():
    return figures_script("replay")


def runs_of(name, kind="unchanged"):
    return recording(name)[kind]


@pytest.mark.parametrize("name", ["h200-tuning", "h200-held-out", "epyc-tuning", "epyc-held-out"])
@pytest.mark.slow
def test_at_most_one_unchanged_comparison_in_twenty_fails(replay, name):
    runs = runs_of(name)
    for against in (replay.against_one, replay.against_several):
        found = replay.on_unchanged(against(runs))
        assert found.failed <= found.comparisons / 20
        assert found.same >= (0.3 if name.startswith("h200") else 0.04)


@pytest.mark.parametrize(
    ("name", "against", "floors"),
    [
        ("h200-held-out", "one", {"contended": 0.3, "one thread": 0.55, "native GPU": 1, "other GPU": 0.8}),
        ("h200-held-out", "several", {"contended": 0.7, "one thread": 0.85, "allocation": 0.3}),
        ("epyc-held-out", "one", {"contended": 0.37, "one thread": 0.9}),
    ],
)
@pytest.mark.slow
def test_a_quarter_more_time_is_found(replay, name, against, floors):
    found = replay.shares(getattr(replay, f"against_{against}")(runs_of(name), 1.25))
    assert {group: found[group] for group, floor in floors.items() if found[group] < floor} == {}


@pytest.mark.parametrize(
    ("name", "kind", "floors"),
    [
        ("h200-tuning", "work", {"contended": 0.58, "native GPU": 0.85}),
        ("epyc-held-out", "work", {"contended": 0.55}),
        ("epyc-held-out", "rounds", {"one thread": 0.95, "contended": 0.3}),
    ],
)
def test_work_that_was_really_planted_is_found(replay, name, kind, floors):
    planted = runs_of(name, kind)
    found = replay.shares(compare(base, new, replay.GPU_MARGIN) for base in runs_of(name) for new in planted)
    assert {group: found[group] for group, floor in floors.items() if found[group] < floor} == {}


@pytest.mark.parametrize("name", ["h200-tuning", "h200-held-out", "epyc-tuning", "epyc-held-out"])
def test_unchanged_runs_have_no_step(replay, name):
    assert not any(replay.histories_with_a_step(runs_of(name)))
