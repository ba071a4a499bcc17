"""AArch64: LSE's instructions, exclusive pairs, and the compiler's outlined helpers."""

import re
from collections.abc import Sequence
from functools import lru_cache

from atomics.codegen import remedies
from atomics.codegen.calls import helper
from atomics.codegen.instructions import (
    ADDRESS,
    ELSEWHERE,
    OLD,
    RETURN,
    Atomic,
    Control,
    Step,
    Term,
    in_decimal,
    number_or_symbol,
    operands_of,
)
from atomics.model.sites import SiteMechanism, Update

NAME = USUAL_ARCH = "aarch64"  # with LSE. Later features follow a plus sign: "aarch64+lsfe+lse128".
FIRST_ARGUMENT: str | None = "r0"
_UPDATES = {"add": "add", "clr": "and", "eor": "xor", "set": "or", "max": "max", "min": "min"}
_LSE = re.compile(
    rf"(?:(?P<cas>cas)|(?P<swap>swp)|(?:ld|st)(?P<real>b?f)?[su]?(?P<op>{'|'.join(_UPDATES)})(?:nm)?)"
    r"(?P<pair>p)?(?P<order>a?l?)(?P<size>[bh]?)"
)
MAY_BE_SITE = re.compile(rf"^(?:{_LSE.pattern} |lda?x[rp]|dmb)|__aarch64_|atomic_|_critical|__sync_|lock_address")

_ORDERS = {"": "relaxed", "a": "acquire", "l": "release", "al": "acq_rel"}
_BITS = {"b": 8, "h": 16, "w": 32, "s": 32, "x": 64, "d": 64, "q": 128}
_CODES = "eq|ne|cs|cc|hs|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le"
_BRANCH = re.compile(rf"b\.?({_CODES})|[ct]bn?z")
_RELATIONS = dict.fromkeys(("lt", "le", "lo", "ls", "cc", "mi"), "lt") | dict.fromkeys(
    ("gt", "ge", "hi", "hs", "cs", "pl"), "gt"
)
_OPS = {
    "orr": "or",
    "eor": "xor",
    "bic": "and",
    "mvn": "not",
    "smax": "max",
    "umax": "max",
    "smin": "min",
    "umin": "min",
}
_OPS |= dict.fromkeys(("lsl", "lsr", "asr", "ubfx", "sbfx"), "shift") | {"bfi": "bits", "bfxil": "bits"}
_STORE_EXCLUSIVE = re.compile(r"stl?x[rp]")
LONGEST_PAIR = 24  # instructions from an exclusive load to its store


def control(texts: Sequence[str], index: int) -> Control:
    """An exclusive store is taken to succeed: repeating it is part of the one atomic, and no retry of the program's."""
    own = _control(texts[index])
    if (
        own.target
        and index
        and (test := re.fullmatch(r"stl?x[rp]\w* (w\d+),.*\ncb(n?)z \1,.*", "\n".join(texts[index - 1 : index + 1])))
    ):
        return Control() if test[2] else Control(own.target, False)
    return own


def step(texts: Sequence[str], index: int) -> Step:
    return _exclusive(texts, index) if re.match(r"lda?x[rp]", texts[index]) else _step(texts[index])


def has_instruction(arch: str, update: Update) -> bool:
    bits = update.bits or 256
    if bits > 64:
        wide = ("compare_exchange", *(("exchange", "and", "or") if "+lse128" in arch else ()))
        return bits == 128 and update.op in wide
    if update.op in remedies.SWAPS:
        return True
    if update.real or update.parts > 1:
        return "+lsfe" in arch and update.parts == 1 and update.op in (*remedies.SUMS, *remedies.BOUNDS)
    return update.op in (*remedies.SUMS, *remedies.BOUNDS, *remedies.BITWISE)


def remedy(arch: str, mechanism: SiteMechanism, atomic: Atomic, update: Update | None, missed: bool) -> str | None:
    if mechanism == "native" and missed:
        return "Armv8.0 loops over an exclusive load and store; -march=armv8.1-a makes that one instruction"
    if mechanism == "cas" and update and update.real and not missed and has_instruction(f"{arch}+lsfe", update):
        return "only processors with LSFE (Armv9.6; -march=...+lsfe) have an instruction; elsewhere sum in each thread"
    if mechanism == "cas" and update and missed and update.op in remedies.BOUNDS and not update.real:
        return f"LSE has ldsmin and ldsmax: call __atomic_fetch_{update.op} (Clang) with -march=armv8.1-a"
    return remedies.on_host(mechanism, atomic, update, missed)


@lru_cache(maxsize=1 << 16)
def _control(text: str) -> Control:
    opcode, target = text.partition(" ")[0], re.split(r"[ ,]#?", text)[-1]
    if opcode == "bl" or opcode.startswith("blr"):
        return Control(callee=target if opcode == "bl" else ELSEWHERE)
    if opcode == "b" or _BRANCH.fullmatch(opcode):
        return Control(target, opcode != "b", target if helper(target) else None)
    if opcode in ("br", "braa", "braaz"):
        return Control(ELSEWHERE, False)
    return Control(RETURN, False) if opcode in ("ret", "retaa", "retab", "brk", "udf") else Control()


@lru_cache(maxsize=1 << 16)
def _step(text: str) -> Step:
    opcode, _, rest = text.partition(" ")
    operands = operands_of(rest)
    if callee := _control(text).callee:
        return _call(callee)
    if opcode == "dmb":
        return Step(atomic=Atomic("fence", scope="system", order="acquire" if rest.endswith("ld") else "seq_cst"))
    if branch := _BRANCH.fullmatch(opcode):
        if opcode[0] == "t" and operands[1:2] in (["#31"], ["#0x1f"]):
            return Step(condition=("lt" if opcode == "tbnz" else "gt", ("sign", _read(operands[0]))))
        condition = _condition(branch[1]) if branch[1] else ("test", *map(_read, operands[:1]))
        return Step(condition=("not", condition) if opcode.endswith(("ne", "nz")) else condition)
    if any(each.startswith("[") for each in operands):
        return _access(opcode, operands)
    if len(operands) < 2:
        return Step()
    own, *sources = map(_read, operands)
    if opcode in ("cmp", "fcmp", "fcmpe", "cmn", "tst", "ccmp", "ccmn", "fccmp"):
        compared = ({"fcmpe": "fcmp"}.get(opcode, opcode), own, sources[0], *["flags"] * ("cc" in opcode))
        return Step([("flags", compared)])
    flags = [("flags", ("cmp", *sources[:2]))] if opcode in ("subs", "adds", "ands") and sources[1:] else []
    return Step([(_register(operands[0]), _computed(opcode[:3] if flags else opcode, operands, own, sources)), *flags])


def _computed(opcode: str, operands: list[str], own: Term, sources: list[Term]) -> Term:
    if re.fullmatch(r"f?mov[iz]?|[su]xt[bhw]", opcode):
        return sources[0]
    if re.fullmatch(r"f?csel", opcode):
        return "select", _condition(operands[-1]), *sources[:2]
    if re.fullmatch(r"cs(?:et|inc|inv|neg)m?|cinc", opcode):
        return opcode, _condition(operands[-1]), *sources[:-1]
    if opcode.startswith("f") and (bits := _BITS.get(operands[0][-1] if "." in operands[0] else operands[0][0])):
        if opcode == "fmadd":
            return f"add.{bits}", sources[-1], ("product", *sources[:2])
        return ("convert", sources[0]) if opcode == "fcvt" else (f"{opcode[1:].removesuffix('nm')}.{bits}", *sources)
    if opcode == "madd":
        return "add", sources[-1], ("mul", *sources[:2])
    if len(sources) == 3 and operands[3][:3] in ("lsl", "lsr", "asr"):
        sources = [sources[0], ("shift", *sources[1:])]
    elif len(sources) == 3 and operands[3][1:3] == "xt":
        sources = [sources[0], ("shift", *sources[1:]) if " " in operands[3] else sources[1]]
    if opcode == "sub" and isinstance(sources[-1], int) and operands[1] in ("sp", "x29"):
        return "add", sources[0], -sources[-1]
    return _OPS.get(opcode, opcode), *sources, *[own] * (opcode in ("bfi", "bfxil", "movk"))


def _access(opcode: str, operands: list[str]) -> Step:
    place = next(n for n, each in enumerate(operands) if each.startswith("["))
    registers, inside = operands[:place], operands_of(operands[place].strip("[]!"))
    if not registers or not inside:
        return Step()
    offset = ("shift", *map(_read, inside[1:])) if inside[2:] else _read(inside[1]) if inside[1:] else 0
    address: Term = "add", _read(inside[0]), offset
    first, size = _read(registers[0]), _BITS.get(registers[0][0])
    if lse := _LSE.fullmatch(opcode):
        bits = (_BITS.get(lse["size"]) or size or 64) * (2 if lse["pair"] else 1)
        op = "compare_exchange" if lse["cas"] else "exchange" if lse["swap"] else _UPDATES[lse["op"]]
        atomic = Atomic(op, bits, address, first, None, bool(lse["real"]), None, "system", _ORDERS[lse["order"]])
        if lse["cas"]:
            swap = atomic._replace(value=_read(registers[len(registers) // 2]), expected=first)
            return Step([(_register(registers[0]), OLD)], atomic=swap)
        result = registers[0 if lse["pair"] else -1]
        return Step([] if opcode.startswith("st") else [(_register(result), OLD)], atomic=atomic)
    moved = ("add", address, _read(operands[-1])) if operands[place + 1 :] else address
    writes = [(_register(inside[0]), moved)] if operands[place].endswith("!") or operands[place + 1 :] else []
    if _STORE_EXCLUSIVE.match(opcode):
        return Step([(_register(registers[0]), 0)])
    if opcode.startswith("st"):
        bits = (_BITS[opcode[-1]] if opcode[-1] in "bh" else size or 0) * len(registers)
        return Step(writes, (address, first, bits), on_stack=inside[0] in ("sp", "x29"))
    loads = [(_register(each), ("load", ("add", address, n * (size or 0) // 8))) for n, each in enumerate(registers)]
    return Step([*writes, *loads])


def _exclusive(texts: Sequence[str], index: int) -> Step:
    """The pair is one atomic, at its load. What lies between the two says which."""
    opcode, _, rest = texts[index].partition(" ")
    if len(operands := operands_of(rest)) < 2 or operands[0][:1] not in _BITS:
        return Step()
    *results, place = operands
    following = texts[index + 1 : index + LONGEST_PAIR]
    end = next((n for n, text in enumerate(following) if _STORE_EXCLUSIVE.match(text)), None)
    bits = (_BITS[opcode[-1]] if opcode[-1] in "bh" else _BITS[results[0][0]]) * len(results)
    writes = [(_register(each), OLD if n == 0 else ("high", OLD)) for n, each in enumerate(results)]
    order = "a" * (opcode[2] == "a") + "l" * (end is not None and following[end][2] == "l")
    atomic = Atomic(
        None, bits, _read(place.strip("[]").partition(",")[0]), scope="system", order=_ORDERS[order], form="exclusive"
    )
    if end is None:
        return Step(writes, atomic=atomic)
    old, between = _register(results[0]), [_step(text) for text in following[:end]]
    terms: dict[str, Term] = {}
    for each in between:
        terms |= {register: terms.get(term, term) if isinstance(term, str) else term for register, term in each.writes}
    stored = _read("".join(operands_of(following[end].partition(" ")[2])[1:2]))
    new = terms.get(stored, stored) if isinstance(stored, str) else stored
    if any(each.condition for each in between):
        compares = (
            t for each in between for _, t in each.writes if isinstance(t, tuple) and t[0] == "cmp" and old in t
        )
        expected = next((term[2] if term[1] == old else term[1] for term in compares), 0)
        return Step(writes, atomic=atomic._replace(op="compare_exchange", value=stored, expected=expected))
    if not isinstance(new, tuple):
        return Step(writes, atomic=atomic._replace(op="load" if new == old else "exchange", value=new))
    op, _, width = str(new[0]).partition(".")
    if op == "select":
        compared = terms.get("flags")
        keeps_first = isinstance(compared, tuple) and terms.get(new[2], new[2]) == terms.get(compared[1], compared[1])
        op = "max" if (new[1][0] == "gt") == keeps_first else "min"
    known = op in (*remedies.SUMS, *remedies.BOUNDS, *remedies.BITWISE)
    return Step(writes, atomic=atomic._replace(op=op if known else "other", real=bool(width)))


def _call(callee: str) -> Step:
    if not (known := helper(callee)):
        return Step([(register, (f"call {callee}", "r0", "v0")) for register in ("r0", "v0")])
    atomic = Atomic(known.op, known.bits, "r0", "r1", real=known.real, order=known.order, form=known.form)
    if known.form == "outlined" and known.op == "compare_exchange":
        address, value = ("r4", "r2") if known.bits == 128 else ("r2", "r1")
        atomic = atomic._replace(address=address, value=value, expected="r0", scope="system")
    elif known.form == "outlined":
        atomic = atomic._replace(address="r1", value="r0", scope="system")
    elif known.op == "compare_exchange" and callee.startswith("__atomic"):
        atomic = atomic._replace(value="r2", expected=("load", "r1"))
    return Step([("r0", OLD)], atomic=atomic)


def _condition(code: str) -> Term:
    return _RELATIONS.get(code, "test"), "flags"


def _register(operand: str) -> str:
    found = re.match(r"([wx])?[bhsdqv]?(\d+)", operand)
    return f"{'r' if found[1] else 'v'}{found[2]}" if found else operand


def _read(operand: str) -> Term:
    if re.fullmatch(r"[wxbhsdqv]\d+(?:\.[\w\[\]]+)?|w?sp", operand):
        return _register(operand)
    return 0 if operand in ("wzr", "xzr") else number_or_symbol(operand.replace("#", ""))


def normalise(lines: list[str]) -> list[str]:
    normal = []
    pages: set[str] = set()  # registers that hold the page of an address, whose low bits come as an immediate
    for line in lines:
        opcode, _, operands = line.partition(" ")
        operands = in_decimal(operands.replace("#", "")).replace(", ", ",")
        operands = re.sub(r"\b\d+\.\d+e[-+]\d+", lambda number: str(float(number[0])), operands)
        first = operands.partition(",")[0]
        low = re.search(r"\b(x\d+),(\d+|:\w+:[^\]]+)\]?$", operands)
        if opcode in ("adrp", "adr"):
            operands = f"{first},{ADDRESS}"
        elif low and (low[2].startswith(":") or (low[1] in pages and opcode.startswith(("add", "ld", "st")))):
            operands = operands[: low.start(2)] + ADDRESS + operands[low.end(2) :]
        if opcode == "adrp":
            pages.add(first)
        elif not opcode.startswith(("st", "cmp", "cb", "tb")):
            pages.discard(first.replace("w", "x"))
        operands = re.sub(r"\[sp,-?\d+\]", "[sp]", operands)
        if opcode not in ("b", "bl"):
            operands = re.sub(r"(?<![\w.])([xwbhsdqvzp])\d+\b", r"\1", operands)
        normal.append(f"{opcode.replace('b.', 'b')} {operands}".strip())
    return normal
