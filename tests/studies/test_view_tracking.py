import re
import shutil
from contextlib import closing

import pytest
from builders import samples

from atomics.backends.cpu import CpuBackend
from atomics.backends.cpu.shared_library import missing_compiler
from atomics.errors import WrongResult
from atomics.harness import sampling
from atomics.model import Case, Finding, Measurement
from atomics.model.study import Pair
from atomics.studies.view_tracking import REMEDIES, STUDY, calls_getter

pytestmark = pytest.mark.skipif(bool(missing_compiler()), reason="needs a C++ compiler")
needs_objdump = pytest.mark.skipif(not shutil.which("objdump"), reason="needs objdump")

VARIANTS = ["regression", *REMEDIES]
HANDLES = ["unmanaged", "untracked", "counted"]
WORK = 1000
TRACKING = 4  # its place in the job


def case(variant, handle, threads=1):
    return Case("a", "handle", {"backend": "cpu", "variant": variant, "handle": handle, "threads": threads})


def workload(*axes):
    return closing(CpuBackend().prepare(case(*axes)))


def measured(*axes):
    with workload(*axes) as subject:
        return sampling.measure(case(*axes), subject, rounds=1, work=WORK)


def once(subject):
    subject.reset(WORK)
    subject.run(WORK)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("handle", HANDLES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_copies_and_references_are_exact(variant, handle, threads):
    with workload(variant, handle, threads) as subject:
        once(subject)
        subject.verify(WORK)
    copies = 0 if variant == "const_reference" else WORK * threads
    assert subject.tallies[:, 1].sum() == copies
    assert divmod(subject.count[0], 1 << 32) == (copies if handle == "counted" else 0, 1)


@pytest.mark.parametrize("variant", [each for each in VARIANTS if each != "const_reference"])
def test_every_copy_obeys_the_flag(variant):
    with workload(variant, "counted") as subject:
        subject.job[TRACKING] = False
        once(subject)
        with pytest.raises(WrongResult, match=r"^0 references"):
            subject.verify(WORK)


def test_a_copy_that_was_not_made_is_caught():
    with workload("const_reference", "untracked") as subject:
        subject.by_value = True
        once(subject)
        with pytest.raises(WrongResult, match="exactly 1000 copies"):
            subject.verify(WORK)


def test_a_leaked_reference_and_a_wrong_read_are_caught():
    with workload("regression", "counted") as subject:
        once(subject)
        subject.count[0] += 1
        with pytest.raises(WrongResult, match="2 are left"):
            subject.verify(WORK)
        subject.data[5] += 1
        once(subject)
        with pytest.raises(WrongResult, match="wrong values"):
            subject.verify(WORK)


@needs_objdump
@pytest.mark.parametrize("handle", HANDLES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_the_getter_is_the_only_call_and_only_where_intended(variant, handle):
    measurement = measured(variant, handle)
    expected = variant == "regression" or (variant == "ask_if_tracked" and handle != "unmanaged")
    assert calls_getter(measurement) is expected
    calls = set(re.findall(r"^(?:callq?|blr?) (?!__aarch64_)(.*)", measurement.code.listing, re.MULTILINE))
    assert calls == ({"tracking_enabled"} if expected else set())
    if expected:
        assert re.search("%fs:|tpidr_el0", measurement.code.listing.partition("tracking_enabled:")[2])


@needs_objdump
def test_evidence_is_read_from_the_code():
    def said(fixed, broken):
        (line,) = STUDY.evidence(Pair(fixed, broken, Finding("a", "same")))
        return line

    broken, inlined = measured("regression", "untracked"), measured("inline_getter", "untracked")
    assert "the remedy's has no such call" in said(inlined, broken)
    assert "skips it" in said(measured("ask_if_tracked", "untracked"), broken)
    assert "takes it" in said(measured("ask_if_tracked", "counted"), broken)
    assert "did not reproduce" in said(broken, inlined)
    assert "could not be read" in said(Measurement(inlined.case), broken)


def pair(variant, handle, fixed, broken, verdict, threads=1):
    sides = [
        Measurement(case(name, handle, threads), samples=samples(nanoseconds * 1e-9))
        for name, nanoseconds in ((variant, fixed), ("regression", broken))
    ]
    return Pair(*sides, Finding("a", verdict, broken / fixed, base_seconds=fixed * 1e-9, new_seconds=broken * 1e-9))


def test_advice_follows_the_figures():
    first, second, _, unsure, alone, shared = STUDY.advice(
        [
            pair("const_reference", "untracked", 2, 3, "slower"),
            pair("inline_getter", "untracked", 1, 3, "slower"),
            pair("global_flag", "untracked", 2.9, 3, "inconclusive"),
            pair("inline_getter", "counted", 15, 15, "same"),
            pair("const_reference", "counted", 1, 21, "slower", threads=4),
            pair("inline_getter", "counted", 21, 21, "same", threads=4),
        ]
    )
    assert "in the header: 2.00 ns" in first
    assert "const reference: 1.00 ns" in second
    assert unsure == "Too noisy to tell here: read a global flag inline."
    assert "one thread, the remedies: no consistent gain" in alone
    assert "4 threads, pass Views by const reference: 80.0 ns less for each use. The other remedies: no" in shared
    assert STUDY.advice([]) == []
