import platform

import pytest
from binaries import DATA, build

from atomics.audit.auditing import _measurement
from atomics.audit.cells import OPERATIONS, Cell
from atomics.audit.hardware import has_instruction
from atomics.audit.probe import Probed
from atomics.codegen.binary import device_functions, host_functions
from atomics.codegen.classify import classify
from atomics.codegen.listing import split_functions, with_callees
from atomics.errors import UserError
from atomics.model import Case
from atomics.model.dtypes import DTYPES


def mechanism(isa, text, **context):
    return classify(isa, with_callees(split_functions("f:\n" + text.replace(" | ", "\n")), "f"), **context)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lock addl %eax, (%rdi)", "native"),
        ("lock | xaddq %rax, (%rdi)", "native"),
        ("xchgl (%rdi), %eax | movl %eax, (%rsi)", "native"),
        (".L1: | lock; cmpxchgl %ecx, (%rdi) | jne .L1", "cas"),
        (".L1: | xchgl %eax, (%rdi) | testl %eax, %eax | jne .L1 | addl %esi, (%rdx)", "lock"),
        ("addl %esi, (%rdi)", "plain"),
        ("lock orq $0, (%rsp) | addl %esi, (%rdi)", "plain"),
        ("movl (%rdi), %eax | cmpl $0, (%rsi)", "unknown"),
        ("call elsewhere@PLT | movl %eax, (%rsi)", "unknown"),
        ("callq *%rax | lock addl %eax, (%rdi)", "native"),
        ("call block_address | movl %eax, (%rsi)", "unknown"),
        ("call _ZN6Kokkos4Impl23lock_address_host_spaceEPv@PLT", "lock"),
        ("call __atomic_fetch_add_16@PLT", "library"),
        ("lock addl $1, 12(%rsp)", "native"),
        ("xorl %eax, %eax | lock cmpxchgl %edx, (%rdi) | jne .L1 | .L2: | ret | .L1: | call wait | jmp .L2", "lock"),
        ("xorl %eax, %eax | lock cmpxchgl %edx, (%rdi) | je .L1 | .L2: | ret | .L1: | call run | jmp .L2", "native"),
        ("xorl %eax, %eax | xchgl %eax, (%rdi) | cmpl $1, %eax | jg .L1 | ret | .L1: | jmp wake", "lock"),
        ("xorl %eax, %eax | xchgl %eax, (%rdi) | testl %eax, %eax | jne .L1 | ret | .L1: | jmp flush", "native"),
        ("1: | lock btsl $0, (%rdi) | jc 1b", "lock"),
        ("xchgl %eax, (%rdi) | testl %eax, %eax | jne .L1 | incl (%rsi) | .L1: | ret", "native"),
        ("call helper | ret | helper: | .L1: | lock cmpxchgq %rcx, (%rdi) | jne .L1 | ret", "cas"),
        ("lock addl %eax, (%rdi) | ret | unrelated: | lock cmpxchgq %rcx, (%rdi)", "native"),
    ],
)
def test_x86(text, expected):
    assert mechanism("x86_64", text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ldadd w1, w0, [x0]", "native"),
        ("bl __aarch64_ldadd4_relax", "native"),
        (".L1: | ldxr w2, [x0] | add w2, w2, w1 | stxr w3, w2, [x0] | cbnz w3, .L1", "native"),
        (".L1: | ldxr w2, [x0] | cmp w2, w1 | b.ne .L2 | stxr w3, w4, [x0] | cbnz w3, .L1 | .L2: | ret", "native"),
        ("casal x1, x2, [x0]", "native"),
        (".L1: | mov x3, x1 | casal x1, x2, [x0] | cmp x3, x1 | b.ne .L1", "cas"),
        (".L1: | swpab w1, w2, [x0] | tst w2, #255 | b.ne .L1", "lock"),
        ("ldfadd d0, d1, [x0]", "native"),
        (".L1: | swpal w1, w2, [x0] | cbnz w2, .L1 | str w3, [x4]", "lock"),
        (".L1: | ldaxr w2, [x0] | stlxr w3, w1, [x0] | cbnz w3, .L1 | cbnz w2, .L1", "lock"),
        (".L1: | ldxr w2, [x0] | stxr w3, w1, [x0] | cbnz w3, .L1 | str w2, [x5]", "native"),
        ("ldr w2, [x0] | add w2, w2, #1 | str w2, [x0]", "plain"),
    ],
)
def test_aarch64(text, expected):
    assert mechanism("aarch64", text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/*0010*/ @P0 RED.E.ADD.STRONG.GPU [R2.64], R5 ;", "native"),
        ("REDUX.SUM UR4, R0 ; | STG.E [R2.64], R0 ;", "plain"),
        ("ATOMG.E.CAS.64.STRONG.GPU PT, R4, [R2], R4, R6 ;", "native"),
        ("ATOMS.CAST.SPIN.64 R4, [R2], R4, R6 ;", "cas"),
        ("ATOM.E.ADD.F64.RN.STRONG.GPU P0, R4, [R2.64], R6 ; | ATOMS.CAST.SPIN.64 R4, [R2], R4, R6 ;", "native"),
        (
            "ATOMG.E.EXCH.STRONG.GPU PT, R6, [R2.64], R9 ; | ISETP.NE.AND P0, PT, R6, RZ, PT ; | MEMBAR.SC.GPU ;",
            "native",
        ),
        (
            "ATOMG.E.EXCH PT, R6, [R2.64], R9 ; | ISETP.NE.AND P0, PT, R6, RZ, PT ; | @P0 EXIT ; | MEMBAR.SC.GPU ; "
            "| ATOMG.E.EXCH PT, RZ, [R2.64], RZ ;",
            "lock",
        ),
        ("MEMBAR.SC.GPU ; | ATOMG.E.EXCH.STRONG.GPU PT, R6, [R2.64], R9 ; | STG.E [R4.64], R6 ;", "native"),
        (
            "ATOM.E.CAS PT, R1, [R2], RZ, R5 ; | ISETP.NE.AND P0, PT, R1, RZ, PT ; | "
            "@!P0 ATOM.E.EXCH PT, RZ, [R2.64], RZ ;",
            "lock",
        ),
        ("CALL.ABS.NOINC `(elsewhere) ;", "unknown"),
    ],
)
def test_sass(text, expected):
    assert mechanism("sass", text) == expected


def test_the_side_branch_of_a_generic_atomic_is_the_path_for_shared_memory():
    text = "ATOM.E.ADD.64.STRONG.GPU P0, R4, [R2.64], R6 ; | ATOMS.CAST.SPIN.64 R4, [R2], R4, R6 ;"
    assert mechanism("sass", text, shared_memory=True) == "cas"


@pytest.mark.parametrize(
    ("isa", "text", "expected"),
    [
        ("sass", "ATOMG.E.CAS PT, R3, [R2], R8, R9 ; | EXIT ;", "native"),
        (
            "sass",
            ".L_x_1: | ATOMG.E.CAS PT, R3, [R2], R8, R9 ; | ISETP.NE.AND P0, PT, R3, R8, PT ; | MOV R8, R3 ; "
            "| @P0 BRA `(.L_x_1) ; | EXIT ;",
            "cas",
        ),
        ("x86_64", ".L1: | lock cmpxchgl %ecx, (%rdi) | jne .L1 | ret", "cas"),
        ("x86_64", "jne .L2 | .L1: | ret | .L2: | lock cmpxchgl %ecx, (%rdi) | jmp .L1", "native"),
        ("aarch64", ".L1: | mov w19, w0 | bl __aarch64_cas4_relax | cmp w0, w19 | bne .L1 | ret", "cas"),
        ("aarch64", ".L1: | ldxr w2, [x0] | cmp w2, w1 | bne .L2 | stxr w3, w4, [x0] | cbnz w3, .L1 | .L2:", "native"),
    ],
)
def test_a_compare_exchange_that_was_asked_for_is_native_unless_it_is_retried(isa, text, expected):
    assert mechanism(isa, text, asks_for_compare_exchange=True) == expected


def test_an_instruction_set_without_a_reader_is_unknown():
    assert classify("ppc64le", ["lwarx 5, 0, 3", "stwcx. 5, 0, 3"]) == "unknown"


def test_a_loop_in_the_caller_counts_where_the_code_is_known_to_compute():
    text = ".L1: | call helper | testb %al, %al | je .L1 | ret | helper: | lock cmpxchgq %rcx, (%rdi) | ret"
    assert mechanism("x86_64", text, computes=True) == "cas"


def test_static_functions_and_architectures_do_not_overwrite_each_other(tmp_path):
    for name, body in {"a": "__atomic_fetch_add(p, 1, 0)", "b": "*p = 1"}.items():
        (tmp_path / f"{name}.c").write_text(f"static void f(int* p) {{ {body}; }} void {name}(int* p) {{ f(p); }}")
    functions = host_functions(build(tmp_path / "lib.so", "gcc", "-shared", "-fPIC", "a.c", "b.c"))
    assert [classify(platform.machine(), with_callees(functions, name)) for name in "ab"] == ["native", "plain"]

    codes = [f"-gencode=arch=compute_{n},code=sm_{n}" for n in (80, 90)]
    program = build(tmp_path / "a.o", "nvcc", "-c", "-w", *codes, DATA / "cuda_sites.cu")
    assert {"fence", "fence.sm_90"} < device_functions(program).keys()
    assert device_functions(program, "sm_90")["fence"] == device_functions(program)["fence.sm_90"]


def test_a_file_that_is_not_elf_is_an_error():
    with pytest.raises(UserError, match="cannot read"):
        host_functions(DATA / "cuda_sites.cu")


@pytest.mark.parametrize(
    ("target", "op", "ctype", "expected"),
    [
        ("sm_90", "add", "complex<float>", True),
        ("sm_90", "fetch_add", "complex<float>", False),  # the parts of the old value may be of different moments
        ("sm_80", "add", "complex<float>", False),
        ("aarch64", "fetch_add", "double", False),
        ("aarch64+lsfe", "fetch_add", "double", True),
        ("aarch64", "exchange", "complex<double>", False),
        ("aarch64+lse128", "exchange", "complex<double>", True),
    ],
)
def test_newer_instructions_are_in_the_hardware_tables(target, op, ctype, expected):
    assert has_instruction(target, Cell(OPERATIONS[op], DTYPES[ctype])) == expected


def test_an_atomic_wider_than_its_object_is_not_native():
    cell = Cell(OPERATIONS["fetch_add"], DTYPES["short"])
    found = _measurement(cell, Probed(listings={cell: ["ATOM.E.ADD.64 P0, R4, [R2.64], R6"]}), Case("c", "audit"))
    assert found.mechanism == "unknown" and "64 bits on an object of 16" in found.warnings[0]
