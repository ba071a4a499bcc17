import json
from dataclasses import replace
from pathlib import Path
from typing import get_args

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from atomics.model import Case, Code, Commit, Measurement, Mechanism, Run, Sample, Status
from atomics.store.format import from_document, to_document
from atomics.store.locate import read_file

text = st.text(st.characters(), max_size=8)
finite = st.floats(allow_nan=False, allow_infinity=False)
params = st.dictionaries(text, text | st.integers() | finite | st.booleans() | st.none(), max_size=3)
facts = st.dictionaries(text, text, max_size=2)
rounds = st.lists(st.floats(1e-15, 1e6), min_size=1, max_size=3)
samples = st.lists(
    st.builds(Sample, st.integers(0, 99), rounds, st.none() | st.floats(0, 1), st.booleans()), max_size=3
)
measurements = st.builds(
    Measurement,
    case=st.builds(Case, text, text, params, st.integers(1, 9)),
    status=st.just("ok") | st.sampled_from(get_args(Status)),
    reason=st.none() | text,
    samples=samples,
    code=st.none() | st.builds(Code, text, st.sampled_from([None, *get_args(Mechanism)]), text),
    verified=st.booleans(),
    work=st.none() | st.integers(1, 2**40),
    controls=st.lists(text, max_size=2),
    counters=st.dictionaries(text, finite, max_size=2),
    warnings=st.lists(text, max_size=2),
)
runs = st.builds(
    Run,
    measurements=st.lists(measurements, max_size=4, unique_by=lambda each: each.case.id),
    hardware=facts,
    environment=facts,
    settings=params,
    controls=st.dictionaries(text, samples, max_size=2),
    commit=st.none() | st.builds(Commit, text, st.none() | text, st.none() | text, st.booleans()),
    created=st.none() | text,
    label=st.none() | text,
    partial=st.booleans(),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck))
@given(runs)
def test_any_run_comes_back_from_strict_json(run):
    back = from_document(json.loads(json.dumps(to_document(run), allow_nan=False)))
    assert back == run
    assert repr(back) == repr(run)  # 1, 1.0 and True are equal, but not the same axis value


def test_format_version_1_opens_whole():
    """The file stands for what people have saved. Never write it anew."""
    run = read_file(Path(__file__).parents[1] / "data" / "format-1.json")
    assert replace(run, name="") == VERSION_1


VERSION_1 = Run(
    measurements=[
        Measurement(Case("atomic[wide]", "atomic", {"dtype": "complex128"}), "skipped", "no such instruction"),
        Measurement(
            Case("atomic[cpu-threads2]", "atomic", {"backend": "cpu", "threads": 2}, version=2),
            samples=[Sample(0, [2e-8, 3e-8], 0.98), Sample(1, [9e-9], 0.1, disturbed=True)],
            code=Code("x86_64", "native", "lock add dword ptr [rdi], 1"),
            verified=True,
            work=4096,
            controls=["cpu"],
            counters={"retries": 1.5},
            warnings=["a busy machine"],
        ),
        Measurement(Case("atomic[wrong]", "atomic"), "failed", "lost updates"),
        Measurement(Case("audit[add]", "audit"), code=Code("sass", "cas", "ATOMG.E.CAS")),
    ],
    hardware={"cpu": "Example CPU", "cores": "2"},
    environment={"python": "3.11.7"},
    settings={"profile": "quick", "processes": 2},
    controls={"cpu": [Sample(0, [1e-9]), Sample(1, [1.1e-9])]},
    commit=Commit("0123abc", "2025-01-02T03:04:05+00:00", "main", dirty=True),
    created="2025-01-03T00:00:00+00:00",
    label="sample",
    partial=True,
)
