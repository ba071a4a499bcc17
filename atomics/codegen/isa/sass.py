"""NVIDIA's machine code."""

import re
from collections.abc import Sequence
from functools import lru_cache

from atomics.codegen import remedies
from atomics.codegen.instructions import (
    ADDRESS,
    ELSEWHERE,
    OLD,
    RETURN,
    Atomic,
    Control,
    Step,
    Term,
    number_or_symbol,
    operands_of,
)
from atomics.model.sites import SiteMechanism, Update

NAME, USUAL_ARCH = "sass", "sm_90"
FIRST_ARGUMENT: str | None = None
MAY_BE_SITE = re.compile(r"(?:^| )(?:ATOM[GS]?|RED(?:G|AS)?|SUATOM|SURED|MEMBAR)[. ]")  # REDUX reduces registers

_PARTS = re.compile(r"(?:@(\S+) )?(\w*)(\S*) ?(.*)")
_UPDATES = {"ADD": "add", "POPC": "add", "MIN": "min", "MAX": "max", "AND": "and", "OR": "or", "XOR": "xor"}
_UPDATES |= {
    "INC": "increment",
    "DEC": "decrement",
    "EXCH": "exchange",
    "CAS": "compare_exchange",
    "CAST": "compare_exchange",
}
_SCOPES = {"CTA": "block", "SM": "block", "VC": "cluster", "GPU": "device", "GL": "device", "SYS": "system"}
_MEMORIES = {"ATOMS": "shared", "REDAS": "shared", "ATOM": "generic"}
_REAL = re.compile(r"([HFD])(ADD|MUL|FMA|MNMX)(?:2|32I)?")
_REAL_BITS = {"H": 16, "F": 32, "D": 64}
_OPS = dict.fromkeys(("IADD3", "IADD", "VIADD", "UIADD3", "IADD32I"), "add") | {"PRMT": "permute", "UPRMT": "permute"}
_OPS |= dict.fromkeys(("SHF", "USHF", "SHL", "SHR", "SGXT", "BFE"), "shift") | {"BFI": "bits"}
_OPS |= dict.fromkeys(("F2F", "F2FP", "I2I"), "convert")
_TABLES = {0xC0: "and", 0xFC: "or", 0x3C: "xor"}  # of LOP3, for its first two operands
_NO_RESULT = re.compile(
    r"BRA|BRX|BSSY|BSYNC|BREAK|BAR|CALL|CCTL|DEPBAR|ERRBAR|EXIT|NANOSLEEP|NOP|RET|WARPSYNC|YIELD|LDGSTS"
)
SIDE_DISTANCE = 32  # instructions between asking which memory an address is in, and the loop for that memory
FENCE_DISTANCE = 6  # instructions between a fence and the atomic that it orders


def control(texts: Sequence[str], index: int) -> Control:
    return _control(texts[index])


def step(texts: Sequence[str], index: int) -> Step:
    own = _step(texts[index])
    if own.atomic and own.atomic.form == "spin":
        is_side = any("QSPC" in text for text in texts[max(index - SIDE_DISTANCE, 0) : index])
        return own._replace(atomic=own.atomic._replace(form="side")) if is_side else own
    if own.atomic and own.atomic.op != "fence":
        before = (_step(text).atomic for text in texts[max(index - FENCE_DISTANCE, 0) : index] if "MEMBAR" in text)
        if fence := next(filter(None, before), None):
            return own._replace(atomic=own.atomic._replace(order=fence.order))
    return own


def has_instruction(arch: str, update: Update) -> bool:
    number, bits, op = int("".join(filter(str.isdigit, arch))), update.bits or 0, update.op
    if op in remedies.SWAPS:
        return bits in (32, 64) or (bits == 128 and number >= 90)
    integer = not update.real and update.parts == 1 and op in (*remedies.SUMS, *remedies.BOUNDS, *remedies.BITWISE)
    if update.memory == "shared":  # the assembler itself makes a loop of the rest
        return integer and bits == 32
    if update.real and update.parts > 1:  # each part is atomic, and the whole is not
        least = {16: 60 if bits == 32 else 90, 32: 90}.get(bits // update.parts, 1000)
        return op in remedies.SUMS and number >= least and update.discarded is not False
    if update.real:
        return op in remedies.SUMS and (bits == 32 or (bits == 64 and number >= 60))
    return integer and bits in (32, 64)


def remedy(arch: str, mechanism: SiteMechanism, atomic: Atomic, update: Update | None, missed: bool) -> str | None:
    if mechanism == "native":
        return remedies.NARROWER_SCOPE if atomic.scope == "system" else None
    if not update or atomic.form == "side":
        return None
    if missed and update.parts > 1:
        return "atomicAdd on a float2 or __half2 is one instruction; it is atomic for each part, and not for the whole"
    if missed and atomic.order:
        return "libraries make a loop of a strong memory order; use relaxed order with your own fences"
    if missed and update.bits == 64 and not update.real:
        return "in Kokkos or desul, make the type `unsigned long`; or call CUDA's own atomic"
    if missed:
        return f"call CUDA's own atomic, or {remedies.OTHER_TYPE}"
    if (update.bits or 32) < 32:
        pairs = ", or add pairs as __half2" * update.real
        return f"no instruction updates {update.bits} bits; use a 32-bit type{pairs}"
    if update.memory == "shared":
        return "in shared memory only 32-bit integers have instructions; use those, or global memory"
    if update.real and update.op in remedies.BOUNDS:
        return "no instruction takes a real min or max; for values of one sign, use the integer one on their bits"
    return None


@lru_cache(maxsize=1 << 16)
def _control(text: str) -> Control:
    guard, opcode, modifiers, rest = _PARTS.findall(text)[0]
    conditional, target = guard not in ("", "PT"), rest.rpartition(" ")[2].strip("`()")
    if opcode in ("BRA", "JMP"):
        return Control(target, conditional or "," in rest or ".DIV" in modifiers)
    if opcode in ("CALL", "CAL", "JCAL"):
        return Control(callee=target if "`" in rest and not re.match(r"U?R\d", rest) else ELSEWHERE)
    if opcode in ("BRX", "JMX", "BRXU"):
        return Control(ELSEWHERE, conditional)
    return Control(RETURN, conditional) if opcode in ("EXIT", "RET", "KILL", "BPT") else Control()


@lru_cache(maxsize=1 << 16)
def _step(text: str) -> Step:
    guard, opcode, dotted, rest = _PARTS.findall(text.replace(".reuse", ""))[0]
    modifiers, operands = dotted.split(".")[1:], operands_of(rest)
    condition = _read(guard) if guard else None
    if opcode == "BRA" and operands[1:] and "P" in operands[0]:
        condition = _read(operands[0]) if condition is None else ("test", condition, _read(operands[0]))
    if opcode == "MEMBAR":
        scope = next((_SCOPES[each] for each in modifiers if each in _SCOPES), None)
        return Step(atomic=Atomic("fence", scope=scope, order="seq_cst" if "SC" in modifiers else "acq_rel"))
    if MAY_BE_SITE.search(text):
        return _atomic(opcode, modifiers, operands)._replace(condition=condition)
    if re.fullmatch(r"ST[GSL]?", opcode) and operands[1:]:
        store = _address(operands[0]), _read(operands[1]), _bits(modifiers)
        return Step(store=store, condition=condition, on_stack=opcode == "STL")
    if not opcode or not operands or _NO_RESULT.fullmatch(opcode):
        return Step(condition=condition)
    # Predicates that are written stand first, or right after the register that is.
    count = 1 + (operands[0].lstrip("U").startswith("P") and opcode != "R2P" and len(operands) > 2)
    while (
        count < min(3, len(operands) - 1)
        and re.fullmatch(r"U?P\w", operands[count])
        and "SETP" not in opcode
        and opcode != "PLOP3"
    ):
        count += 1
    value = _computed(opcode, modifiers, operands[count:])
    writes = [(_register(each), value) for each in operands[:count]]
    bits = (
        64
        if opcode[0] == "D" or opcode == "CS2R" or {"WIDE", "F64", "S64", "U64"} & {*modifiers[:1]}
        else _bits(modifiers) * ("LD" in opcode or "64" in modifiers)
    )
    return Step(
        [*writes, *_high(operands[count - 1] if operands[0][0] == "P" else operands[0], value, bits)],
        condition=condition,
    )


def _computed(opcode: str, modifiers: list[str], operands: list[str]) -> Term:
    sources = [_read(each) for each in operands]
    if not sources or opcode == "QSPC":  # it asks which memory an address is in, and loads nothing
        return (opcode,)
    if opcode in ("MOV", "UMOV", "R2UR", "MOV32I", "CS2R") or re.fullmatch(r"U?LD[GSLC]?U?", opcode):
        return sources[0]
    if opcode.endswith(("SETP", "SETP2")) and sources[1:]:
        if "EX" in modifiers:  # the high words of a comparison whose low words came before
            return "if", ("test", *sources[:2]), sources[-1]
        relation = {"LT": "lt", "LE": "lt", "MI": "lt", "GT": "gt", "GE": "gt", "MA": "gt"}.get(
            "".join(modifiers)[:2], "test"
        )
        compared = (relation, ("cmp" if "ISETP" in opcode else "fcmp", *sources[:2]))
        return compared if operands[-1].endswith("PT") else ("test", compared, sources[-1])
    if opcode.endswith("SEL") and len(sources) == 3:
        return "select", sources[2], *sources[:2]
    real = _REAL.fullmatch(opcode)
    width = f".{_REAL_BITS[real[1]]}" if real else ""
    if opcode.endswith("MNMX") and sources[1:]:
        return ("max" if operands[2:3] == ["!PT"] else "min") + width, *sources[:2]
    if real and real[2] == "FMA" and len(sources) > 2:
        unit = next((n for n in (0, 1) if sources[n] == 1), None)  # an addition, spelt as x * 1 + y
        return f"add{width}", sources[-1], ("product", *sources[:2]) if unit is None else sources[1 - unit]
    if real:
        return real[2].lower() + width, *sources
    if opcode in ("IMAD", "UIMAD") and len(sources) > 2:
        return "add", ("mul", *sources[:2]), *sources[2:]
    if opcode in ("LEA", "ULEA") and len(sources) == 3:
        return "add", ("shift", sources[0], sources[2]), sources[1]
    if opcode in ("LOP3", "ULOP3") and len(sources) > 3:
        known = isinstance(sources[3], int) and _TABLES.get(sources[3])
        return (known, *sources[:2]) if known else ("bits", *sources[:3])
    return _OPS.get(opcode, ".".join([opcode, *modifiers]).replace(".", " ")), *sources


def _atomic(opcode: str, modifiers: list[str], operands: list[str]) -> Step:
    place = next((n for n, each in enumerate(operands) if "[" in each), None)
    op = next((_UPDATES[each] for each in modifiers if each in _UPDATES), None)
    real = next(filter(None, (re.fullmatch(r"B?F(\d+)(?:x(\d))?", each) for each in modifiers)), None)
    bits = int(real[1]) * int(real[2] or 1) if real else _bits(modifiers)
    memory = _MEMORIES.get(opcode, "global")
    scope = next((_SCOPES[each] for each in modifiers if each in _SCOPES), "block" if memory == "shared" else None)
    form = "spin" if "SPIN" in modifiers else "instruction"
    atomic = Atomic(
        op, bits, real=bool(real), memory=memory, scope=scope, parts=int((real and real[2]) or 1), form=form
    )
    if place is None:
        return Step(atomic=atomic)
    values = [*map(_read, operands[place + 1 :])] or [1]
    expected = values[0] if op == "compare_exchange" else None
    atomic = atomic._replace(address=_address(operands[place]), value=values[-1], expected=expected)
    results = [(_register(operands[place - 1]), OLD), *_high(operands[place - 1], OLD, bits)] if place else []
    return Step(results, atomic=atomic)


def _high(operand: str, value: Term, bits: int) -> list[tuple[str, Term]]:
    """The further registers that a wide result fills."""
    found = re.fullmatch(r"(U?R)(\d+)", operand)
    return [(f"{found[1]}{int(found[2]) + n}", ("high", value, n)) for n in range(1, bits // 32)] if found else []


def _bits(modifiers: list[str]) -> int:
    return next((int(found[1]) for each in modifiers if (found := re.fullmatch(r"[SU]?(8|16|64|128)", each))), 32)


def _register(operand: str) -> str:
    return operand.partition(".")[0]


def _read(operand: str) -> Term:
    if operand[:1] in ("!", "~") or re.match(r"-(?:U?R|c\[|\|)", operand):
        inner = _read(operand[1:])
        return 0 if operand in ("-RZ", "!PT", "!UPT") else ("neg" if operand[0] == "-" else "not", inner)
    if operand.startswith("|"):
        return "abs", _read(operand.strip("|"))
    if "[" in operand:
        return "load", _address(operand)
    if re.fullmatch(r"U?[RP]\d+(?:\..*)?", operand):
        return ("permute", _register(operand)) if ".H1" in operand else _register(operand)
    return 0 if re.match(r"[US]?RZ", operand) else number_or_symbol(operand)


def _address(operand: str) -> Term:
    space, _, inside = operand.rstrip("]").rpartition("[")
    terms = [(f"symbol {space}",)] if space.startswith("c[") else []
    return "add", *terms, *(_read(each) for each in inside.split("+"))


def normalise(lines: list[str]) -> list[str]:
    normal: list[str] = []
    return_address = None  # a call's is the last small constant moved into a register before it
    for line in lines:
        line = re.sub(r"(?<![\w.])(U?R|U?P|S?B)\d+\b", r"\1", line.replace(".reuse", ""))
        line = re.sub(r"\b(c\[0x\w+\])\[(U?R\+)?0x\w+\]", rf"\1[\2{ADDRESS}]", line)
        line = re.sub(r"32@(lo|hi)\(.*\)", ADDRESS, line)
        if re.search(r"\b(?:LDL|STL)\b", line):
            line = re.sub(r"\+0x\w+\]", "]", line)
        elif line.startswith("RET"):
            line = re.sub(r" `\(.*\)", "", line)  # the kernel's own name
        elif re.fullmatch(r"MOV R, 0x[0-9a-f]{1,4}0", line):
            return_address = len(normal)
        elif "CALL.REL" in line and return_address is not None:
            normal[return_address] = f"MOV R, {ADDRESS}"
        if line.endswith(":") or re.search(r"\b(?:CALL|BRA)\b", line):
            return_address = None
        normal.append(line)
    return normal
