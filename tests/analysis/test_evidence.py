import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from atomics.analysis.evidence import Difference, code_evidence, instruction_diff, instructions
from atomics.codegen.binary import host_functions
from atomics.codegen.listing import split_functions
from atomics.model import Case, Code, Measurement
from atomics.store.locate import load_run

SAME = ["the machine code is the same", "no recorded environment fact differs"]
REFERENCE = Path(__file__).parents[2] / "results/reference/h200.json"


def code(text, isa="x86_64", mechanism="native"):
    return Code(isa, mechanism, text.replace(" | ", "\n"))


def evidence(base, new, environment=()):
    return code_evidence(*(Measurement(Case("case", "example"), code=side) for side in (base, new)), environment)


@pytest.mark.parametrize(
    ("isa", "base", "new"),
    [
        ("x86_64", "lock xaddl %eax, (%r8,%rbx,4)", "lock xaddl %r10d, (%rdi,%r15,4)"),
        ("x86_64", ".LBB0_1: | addq $-1, %rcx | jne .LBB0_1", ".L4f: | add $0xffffffffffffffff,%r9 | jne .L4f"),
        ("x86_64", "leaq (%r9,%rcx), %rbx | retq", "lea 0x0(%rbp,%rcx,1),%rbx | ret"),
        ("x86_64", "lea 0x1fcbec(%rip),%rbp", "leaq locks+8(%rip), %rax"),
        ("x86_64", "movabsq $.LCPI0_0, %rax | movq %rax, 8(%rsp)", "movabsq $.LCPI3_1, %rcx | movq %rcx, 24(%rsp)"),
        ("x86_64", "movabsq $_ZN5bench3addB2v1B3abcEi, %rax", "movabsq $_ZN5bench3addB3v12B3xyzEi, %rax"),
        ("x86_64", "call _ZN15_GLOBAL__N__a1b3addEv@PLT", "call _ZN16_GLOBAL__N__ffff3addEv.plt"),
        ("x86_64", "call f.isra.0 | f.isra.0: | ret", "call g | g: | ret"),
        ("aarch64", ".L2: | ldaddal w1, w2, [x0, 16] | bne .L2", ".L9c: | ldaddal w8, w9, [x3, #0x10] | b.ne .L9c"),
        ("aarch64", "adrp x0, a | add x0, x0, #0x40", "adrp x3, .LC0 | add x3, x3, :lo12:.LC0"),
        ("aarch64", "fmov s3, 3.0e+0", "fmov s1, #3.000000000000000000e+00"),
        ("aarch64", "fadd v0.2d, v1.2d, v2.2d", "fadd v5.2d, v5.2d, v31.2d"),
        ("sass", ".L_x_1: | @!P0 BRA `(.L_x_1) | BSYNC B0", ".L_x_90: | @!P2 BRA `(.L_x_90) | BSYNC B1"),
        ("sass", "IMAD R2, R8.reuse, UR4, c[0x0][0x160]", "IMAD R4, R9, UR6, c[0x0][0x210]"),
        (
            "sass",
            "MOV R4, 0x4b0 | CALL.REL.NOINC `($__internal_1_$f) | $__internal_1_$f: | RET.REL.NODEC R4 `(one)",
            "MOV R6, 0x520 | CALL.REL.NOINC `($__internal_7_$f) | $__internal_7_$f: | RET.REL.NODEC R6 `(two)",
        ),
    ],
)
def test_names_and_addresses_are_no_change(isa, base, new):
    assert evidence(code(base, isa), code(new, isa)) == SAME
    assert instruction_diff(code(base, isa), code(new, isa)) == ""


@pytest.mark.parametrize(
    ("isa", "base", "new"),
    [
        ("x86_64", "lock xadd %eax,(%rdi)", "lock xadd %rax,(%rdi)"),
        ("x86_64", "lock addl $1, (%rdi)", "lock addq $1, (%rdi)"),
        ("x86_64", "lock addl $1, (%rdi)", "addl $1, (%rdi)"),
        ("x86_64", "add $0x10,%rax", "add $10,%rax"),
        ("x86_64", "movq 8(%rdi,%rax,4), %rax", "movq 8(%rdi,%rax,8), %rax"),
        ("x86_64", "movq 8(%rdi), %rax", "movq 64(%rdi), %rax"),
        ("x86_64", "vaddpd %xmm0, %xmm1, %xmm1", "vaddpd %ymm0, %ymm1, %ymm1"),
        ("x86_64", ".L1: | pause | .L2: | je .L1 | jne .L2", ".L1: | pause | .L2: | je .L2 | jne .L1"),
        ("x86_64", "call _Z3addILi0EEvv", "call _Z3addILi5EEvv"),
        ("aarch64", "ldadd w1, w2, [x0]", "ldaddal w1, w2, [x0]"),
        ("aarch64", "ldadd w1, w2, [x0]", "ldadd x1, x2, [x0]"),
        ("aarch64", "ldadd w1, w2, [x0]", "ldadd w1, wzr, [x0]"),
        ("aarch64", "dmb ish", "dmb ishld"),
        ("aarch64", "bl __aarch64_ldadd4_relax", "bl __aarch64_ldadd4_acq_rel"),
        ("aarch64", "adrp x0, a | ldr x0, [x0, #8] | add x0, x0, #1", "adrp x0, a | ldr x0, [x0, #8] | add x0, x0, #2"),
        ("sass", "RED.E.ADD.STRONG.GPU [R2], R5", "RED.E.ADD.STRONG.SYS [R2], R5"),
        ("sass", "RED.E.ADD.STRONG.GPU [R2], R5", "RED.E.ADD.64.STRONG.GPU [R2], R4"),
        ("sass", "MOV R5, 0x10 | EXIT", "MOV R5, 0x20 | EXIT"),
        ("sass", "@P0 EXIT", "@!P0 EXIT"),
        ("sass", "S2R R0, SR_TID.X", "S2R R0, SR_TID.Y"),
        ("sass", "F2F.F32.F64 R0, R2", "F2F.F16.F64 R0, R2"),
        ("riscv64", "amoadd.w a0, a1, (a2)", "amoadd.d a0, a1, (a2)"),
    ],
)
def test_opcodes_widths_orders_and_immediates_are_changes(isa, base, new):
    assert evidence(code(base, isa), code(new, isa))[0] == "other instructions changed"
    assert any(f"\n+{line}" in instruction_diff(code(base, isa), code(new, isa)) for line in new.split(" | "))


@pytest.mark.parametrize(
    ("base", "new", "first"),
    [
        (code("a"), code("b", mechanism="cas"), "native became cas"),
        (code("a"), code("", mechanism="unknown"), "the machine code is unknown in the new run"),
        (None, code("a"), "the machine code is unknown in the baseline"),
        (code("", mechanism=None), code("\n", mechanism=None), "the machine code is unknown in both runs"),
        (*[code("call f", mechanism="unknown")] * 2, "the mechanism is unknown in both runs"),
        (code("ret"), code("ret", "aarch64"), "the instruction set changed from x86_64 to aarch64"),
    ],
)
def test_unread_code_is_never_the_same(base, new, first):
    found = evidence(base, new)
    assert found[0] == first
    assert "same" not in " ".join(found)


def test_the_environment_is_named_briefly_where_the_code_explains_nothing():
    facts = [Difference("cuda", "12", "13"), Difference("flags", "x" * 99, None), Difference("mpi", None, "5")]
    facts += [Difference("numba", "1", "2")]
    brief = "the environment differs: cuda 12 -> 13, flags, mpi absent -> 5 and 1 more"
    assert evidence(code("ret"), code("ret"), facts) == [SAME[0], brief]
    assert evidence(None, None, facts) == [brief]


def test_the_diff_shows_real_changes_as_they_were_written():
    base = code(".L1: | incq %rax | lock xaddl %eax, (%rdi) | jne .L1")
    new = code(".L7: | incq %rbx | .L8: | lock cmpxchgl %ecx, (%rsi) | jne .L8 | jne .L7")
    lines = instruction_diff(base, new).splitlines()
    assert lines[:3] == ["--- base", "+++ new", "@@ -3,2 +3,4 @@"]
    assert [line[1:] for line in lines[3:] if line[0] != "+"] == base.listing.splitlines()[2:]
    assert [line[1:] for line in lines[3:] if line[0] != "-"] == new.listing.splitlines()[2:]


def test_real_kernels_for_different_types_stay_different():
    cases = [
        each for each in load_run(str(REFERENCE), Path()).measurements if each.case.family == "atomic" and each.code
    ]
    kernels = {}
    for each in cases:
        kernels.setdefault(instructions(each.code), set()).add((each.case.params["dtype"], each.mechanism))
    assert len(kernels) > 20
    assert all(len(kinds) == 1 for kinds in kernels.values())


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("g++"), reason="needs g++ on x86-64")
def test_a_compilers_listing_equals_objdumps_of_the_same_code(tmp_path):
    (tmp_path / "a.c").write_text(
        'extern "C" void f(long *a, int *at, long n) { while (n--) __atomic_fetch_and(a + at[n], -20, 5); }'
    )
    for mode in ("-S", "-c"):
        subprocess.run(["g++", "-O1", mode, "a.c"], cwd=tmp_path, check=True)
    sides = split_functions((tmp_path / "a.s").read_text())["f"], host_functions(tmp_path / "a.o")["f"]
    assert sides[0] != sides[1]
    assert evidence(*(code("\n".join(lines)) for lines in sides)) == SAME
