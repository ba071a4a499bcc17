import pytest

from atomics.codegen.classify import classify
from atomics.codegen.listing import split_functions, with_callees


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
        ("callq *%rax | lock addl %eax, (%rdi)", "unknown"),
        ("call helper | ret | helper: | lock cmpxchgq %rcx, (%rdi) | ret", "cas"),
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
        (".L1: | ldxr w2, [x0] | cmp w2, w1 | b.ne .L2 | stxr w3, w4, [x0] | cbnz w3, .L1 | .L2: | ret", "cas"),
        ("casal x1, x2, [x0]", "cas"),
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
        ("ATOMG.E.CAS.64.STRONG.GPU PT, R4, [R2], R4, R6 ;", "cas"),
        ("ATOMS.CAST.SPIN.64 R4, [R2], R4, R6 ;", "cas"),
        ("ATOM.E.ADD.F64.RN.STRONG.GPU P0, R4, [R2.64], R6 ; | ATOMS.CAST.SPIN.64 R4, [R2], R4, R6 ;", "native"),
        ("ATOMG.E.EXCH.STRONG.GPU PT, R6, [R2.64], R9 ; | ISETP.NE.AND P0, PT, R6, RZ, PT ; | MEMBAR.SC.GPU ;", "lock"),
        ("MEMBAR.SC.GPU ; | ATOMG.E.EXCH.STRONG.GPU PT, R6, [R2.64], R9 ; | STG.E [R4.64], R6 ;", "native"),
        ("ATOM.E.CAS.STRONG.GPU PT, R1, [R2], R4, R5 ; | ATOM.E.EXCH.STRONG.GPU PT, RZ, [R2.64], RZ ;", "lock"),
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
        ("sass", ".L_x_1: | ATOMG.E.CAS PT, R3, [R2], R8, R9 ; | @P0 BRA `(.L_x_1) ; | EXIT ;", "cas"),
        ("x86_64", ".L1: | lock cmpxchgl %ecx, (%rdi) | jne .L1 | ret", "cas"),
        ("x86_64", "jne .L2 | .L1: | ret | .L2: | lock cmpxchgl %ecx, (%rdi) | jmp .L1", "native"),
        ("aarch64", ".L1: | bl __aarch64_cas4_relax | cmp w0, w1 | bne .L1 | ret", "cas"),
        ("aarch64", ".L1: | ldxr w2, [x0] | cmp w2, w1 | bne .L2 | stxr w3, w4, [x0] | cbnz w3, .L1 | .L2:", "native"),
    ],
)
def test_a_compare_exchange_that_was_asked_for_is_native_unless_it_is_retried(isa, text, expected):
    assert mechanism(isa, text, asks_for_compare_exchange=True) == expected


def test_an_instruction_set_without_a_reader_is_unknown():
    assert classify("ppc64le", ["lwarx 5, 0, 3", "stwcx. 5, 0, 3"]) == "unknown"
