import random

import pytest
from builders import run_of

from atomics.analysis.compare import compare
from atomics.model import Case, Measurement, Sample


def noisy(seed, slowdown=lambda turn: 1, rounds=32, distance=None):
    """Each process has its own level of noise, which spares one round in eight."""
    generator = random.Random(seed)

    def process(number):
        level = generator.uniform(1, 1.3)
        times = [(level if n % 8 else 1) * generator.uniform(1, 1.004) * slowdown(n) * 1e-8 for n in range(rounds)]
        return Sample(number, times, distance=distance)

    return run_of(
        Measurement(Case("case", "example"), samples=[*map(process, range(8))], verified=True, controls=["cpu"])
    )


def finding(base, new):
    return compare(base, new).findings[0]


def test_a_small_slowdown_is_found_by_the_fastest_rounds():
    found = finding(noisy(1), noisy(1, lambda _: 1.08))
    assert found.verdict == "slower"
    assert found.ratio == pytest.approx(1.08, abs=0.003) == found.new_seconds / found.base_seconds
    assert "times are of each process's fastest rounds" in found.evidence


@pytest.mark.parametrize("seed", range(10))
def test_unchanged_noise_is_not_slower(seed):
    assert finding(noisy(seed), noisy(seed + 100)).verdict in ("same", "inconclusive")


def test_a_slowdown_of_some_rounds_is_found_though_the_floor_and_the_median_stand():
    found = finding(noisy(1), noisy(1, lambda turn: 3 if turn % 8 in (1, 2, 3) else 1))
    assert (found.verdict, round(found.ratio)) == ("slower", 3)
    assert any("some rounds got slower" in text for text in found.evidence)


@pytest.mark.parametrize("baseline", [{"rounds": 5}, {"distance": 5e-8}])
def test_old_baselines_and_contending_threads_have_no_floor(baseline):
    found = finding(noisy(1, **baseline), noisy(1, lambda _: 1.08, distance=baseline.get("distance")))
    assert found.verdict == "inconclusive"
    assert not any("fastest" in text for text in found.evidence)
