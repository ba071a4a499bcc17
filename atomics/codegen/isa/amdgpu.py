"""AMD's GPUs, as LLVM writes their code."""

import re
from collections.abc import Sequence
from functools import lru_cache

from atomics.codegen import remedies
from atomics.codegen.instructions import (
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

NAME, USUAL_ARCH = "amdgpu", "gfx90a"
_UPDATES = {name: name for name in ("add", "sub", "min", "max", "and", "or", "xor")} | {"rsub": "sub", "csub": "sub"}
_UPDATES |= {"inc": "increment", "dec": "decrement", "swap": "exchange", "wrxchg": "exchange", "storexchg": "exchange"}
_UPDATES |= dict.fromkeys(("cmpswap", "cmpst", "cmpstore"), "compare_exchange") | {"mskor": "or"}
_ATOMIC = re.compile(
    rf"(?:(global|flat|buffer|s)_atomic|ds)_(pk_)?(?:[su]?|(f))({'|'.join(_UPDATES)})(?:_num)?(_rtn)?(?:_(x2|b?[fuib]\d+))?(_x2)?"
)
_FENCE = re.compile(r"buffer_(?:wbinvl1\w*|invl2|wbl2|inv|gl[01]_inv)|global_(?:inv|wb|wbinv)")
FIRST_ARGUMENT: str | None = None
_MASKS = re.compile("saveexec|v_cmpx_")  # an `if` turns lanes off
MAY_BE_SITE = re.compile(rf"^(?:{_ATOMIC.pattern}|{_FENCE.pattern})(?: |$)")

_ARITHMETIC = re.compile(r"(add|sub|subrev|mul|min|max|and|or|xor|not)(?:3|_co|_nc|_lo|_num)*_([fuib])(\d+)")
_MEMORIES = {"flat": "generic", None: "shared"}
UNSAFE = (
    "compile with -munsafe-fp-atomics, or call unsafeAtomicAdd; that is safe on memory from hipMalloc, "
    "but on fine-grained memory (managed or pinned host) the update is lost"
)
FENCE_DISTANCE = 8


def control(texts: Sequence[str], index: int) -> Control:
    opcode, _, target = texts[index].partition(" ")
    if opcode == "s_cbranch_execz" and any(map(_MASKS.search, texts[max(index - 2, 0) : index])):
        return Control()  # it only skips a block that no lane runs, and is not a way that some lane takes
    if opcode == "s_branch" or opcode.startswith("s_cbranch_"):
        return Control(target, opcode != "s_branch")
    if opcode == "s_swappc_b64":
        return Control(callee=ELSEWHERE)
    return Control(RETURN, False) if opcode in ("s_endpgm", "s_setpc_b64") else Control()


def step(texts: Sequence[str], index: int) -> Step:
    own = _step(texts[index])
    if not own.atomic or own.atomic.scope:
        return own
    # gfx90a shows system scope only in the write-back or the invalidation of L2 beside the atomic.
    is_system = {"buffer_wbl2", "buffer_invl2"} & {*texts[max(index - FENCE_DISTANCE, 0) : index + FENCE_DISTANCE]}
    return own._replace(atomic=own.atomic._replace(scope="system")) if is_system else own


def normalise(lines: list[str]) -> list[str]:
    return [re.sub(r"\b([vsa])(?:\d+\b|\[\d+:\d+\])", r"\1", line) for line in lines]


def has_instruction(arch: str, update: Update) -> bool:
    name, bits, op = arch.partition(":")[0], update.bits, update.op
    is_cdna2, is_cdna3, is_rdna3 = name == "gfx90a", name[:5] in ("gfx94", "gfx95"), name[:5] in ("gfx11", "gfx12")
    if bits not in (32, 64):
        return False
    if not update.real or op in remedies.SWAPS:
        return op in (*remedies.SWAPS, *remedies.SUMS, *remedies.BOUNDS, *remedies.BITWISE)
    if update.parts > 1:
        return bits == 32 and op in remedies.SUMS and (is_cdna3 or (is_cdna2 and update.memory == "global"))
    if op in remedies.BOUNDS:
        return update.memory == "shared" or (is_cdna2 or is_cdna3 if bits == 64 else is_rdna3 or name[:5] == "gfx10")
    if op not in remedies.SUMS:
        return False
    if bits == 64:
        return is_cdna2 or is_cdna3
    return (
        update.memory == "shared"
        or is_cdna2
        or is_cdna3
        or is_rdna3
        or (name == "gfx908" and update.discarded is not False)
    )


def remedy(arch: str, mechanism: SiteMechanism, atomic: Atomic, update: Update | None, missed: bool) -> str | None:
    if mechanism == "native" or not update:
        return remedies.NARROWER_SCOPE if mechanism == "native" and atomic.scope == "system" else None
    if missed and update.real and update.op in remedies.BOUNDS:
        return (
            f"call unsafeAtomic{update.op.title()}; that is safe on memory from hipMalloc, and not on managed or pinned"
        )
    if missed and update.real and update.memory != "shared":
        scope = "use agent scope instead of system, and " * (atomic.scope == "system")
        return scope + UNSAFE + "; on gfx908 the result must be discarded" * arch.startswith("gfx908")
    if missed:
        return f"call HIP's own atomic, such as atomicAdd, or {remedies.OTHER_TYPE}"
    return f"no instruction updates {update.bits} bits; use a 32-bit type" if (update.bits or 32) < 32 else None


@lru_cache(maxsize=1 << 16)
def _step(text: str) -> Step:
    if " :: " in text:  # two instructions issued together
        return Step([write for half in text.split(" :: ") for write in _step(half.replace("v_dual_", "v_")).writes])
    opcode, _, rest = text.partition(" ")
    opcode, operands = re.sub(r"_(?:e32|e64|sdwa|dpp)$", "", opcode), operands_of(rest)
    operands[-1:], flags = operands[-1].split()[:1] if operands else [], operands[-1].split()[1:] if operands else []
    if _FENCE.fullmatch(opcode):
        words = rest.split()
        scope = "system" if (opcode.endswith("l2") and not words) or {"sc0", "sc1"} <= {*words} else "device"
        return Step(atomic=Atomic("fence", scope="block" if "gl0" in opcode or words == ["sc0"] else scope))
    if opcode.startswith("s_cbranch_"):
        return Step(condition=("test", re.sub(r"n?z$|[01]$", "", opcode.removeprefix("s_cbranch_"))))
    if found := _ATOMIC.fullmatch(opcode):
        return _atomic(found, operands, flags)
    if access := re.match(r"(global|flat|scratch|buffer|ds|s)_(load|read|store|write)(\w*)", opcode):
        return _access(access, operands, flags)
    if (
        len(operands) < 2
        or not opcode.startswith(("v_", "s_"))
        or opcode.startswith(("s_waitcnt", "s_delay", "s_sendmsg"))
    ):
        return Step()
    name = opcode[2:]
    if name.startswith("cmp"):
        relation = {"lt": "lt", "le": "lt", "gt": "gt", "ge": "gt", "ngt": "lt", "nlt": "gt"}.get(
            name.split("_")[1], "test"
        )
        mask = "scc" if opcode[0] == "s" else "exec" if name.startswith("cmpx") else _register(operands[0])
        return Step([(mask, (relation, ("fcmp" if "_f" in name else "cmp", *map(_read, operands[-2:]))))])
    if "saveexec" in name:
        return Step([(_register(operands[0]), "exec"), ("exec", ("test", "exec", _read(operands[1])))])
    carries = "_co_" in name or name.startswith(("mad_u64", "mad_i64"))
    value = _computed(name, [_read(each) for each in operands[1 + carries :]], _read(operands[0]))
    if any(re.match(r"(?:src\d_sel|dst_sel):[WB]", flag) for flag in flags) and isinstance(value, tuple):
        part = 0xFFFF if any("WORD_" in flag for flag in flags) else 0xFF
        value = value[0], *(("and", source, part) for source in value[1:])
    writes = [(_register(operands[0]), value), *((each, ("high", value)) for each in _registers(operands[0])[1:])]
    if name.startswith(("mov_b64", "pk_mov")):
        sources = _registers(operands[2 if name[0] == "p" and operands[2:] else 1])
        writes[1:] = zip(_registers(operands[0])[1:], sources[1:], strict=False)
    return Step([*writes, *[("scc", value)] * (opcode[0] == "s" and not name.startswith(("mov", "cselect")))])


def _computed(name: str, sources: list[Term], own: Term) -> Term:
    name = name.removeprefix("pk_")
    if name.startswith(("mov", "readfirstlane", "accvgpr")) and sources:
        return sources[0]
    if name.startswith("cndmask") and sources[1:]:
        return "select", sources[2] if sources[2:] else "vcc", sources[1], sources[0]
    if (fused := re.fullmatch(r"(?:fma|mac|fmac|mad)_f(\d+)", name)) and sources[1:]:
        return f"add.{fused[1]}", sources[2] if sources[2:] else own, ("product", *sources[:2])
    if found := _ARITHMETIC.fullmatch(name):
        if found[1] == "max" and sources[1:] and sources[0] == sources[1]:  # only quiets a NaN
            return sources[0]
        ordered = sources[::-1] if found[1] == "subrev" else sources
        return found[1].removesuffix("rev") + f".{found[3]}" * (found[2] == "f"), *ordered
    if name.startswith(("mad_u", "mad_i")) and len(sources) == 3:
        return "add", ("mul", *sources[:2]), sources[2]
    if name.startswith("lshl_add") and len(sources) == 3:
        return "add", sources[0] if sources[1] == 0 else ("shift", *sources[:2]), sources[2]
    if re.match(r"lsh[lr]|ashr|bf[ei]|and_or|perm|alignbit", name):
        return "bits", *sources
    return "convert" if name.startswith("cvt_f") and "_f" in name[5:] else name, *sources


def _atomic(found: re.Match[str], operands: list[str], flags: list[str]) -> Step:
    space, packed, real, name, suffix, kind, wide = found.groups("")
    op, width = _UPDATES[name], re.sub(r"\D", "", kind.replace("x2", "64"))
    bits = 64 if wide else int(width or 32) * (2 if packed else 1)
    returns = bool(suffix or {"glc", "sc0", "th:TH_ATOMIC_RETURN"} & {*flags})
    memory = _MEMORIES.get(space or None, "global")
    scope = "block" if memory == "shared" else "system" if {"sc1", "scope:SCOPE_SYS"} & {*flags} else None
    atomic = Atomic(op, bits, real=bool(real) or "f" in kind, memory=memory, scope=scope, parts=1 + bool(packed))
    if space in ("buffer", "s"):  # the data come first, and are replaced by the result
        operands = [*operands[:1] * returns, *operands[1:2], *operands[:1], *operands[2:]]
    result, given = (operands[0], operands[1:]) if returns and operands else ("", operands)
    if len(given) < 2:
        return Step(atomic=atomic)
    data = _registers(given[1]) if space else [_register(each) for each in given[1:]][:: -1 if name == "cmpst" else 1]
    address = _address([given[0], *(given[2:] if space else ())], flags)
    expected = data[len(data) // 2] if op == "compare_exchange" else None
    writes = [(each, ("high", OLD) if n else OLD) for n, each in enumerate(_registers(result))] if result else []
    return Step(writes, atomic=atomic._replace(address=address, value=data[0], expected=expected))


def _access(found: re.Match[str], operands: list[str], flags: list[str]) -> Step:
    if len(operands) < 2:
        return Step()
    if found[2] in ("load", "read"):
        address = _address(operands[1:], flags)
        return Step([(each, ("load", ("add", address, 4 * n))) for n, each in enumerate(_registers(operands[0]))])
    data = 0 if found[1] in ("buffer", "s") else 1
    bits = (
        8
        if re.search(r"byte|b8", found[3])
        else 16
        if re.search(r"short|b16", found[3])
        else 32 * len(_registers(operands[data]))
    )
    store = _address(operands[:data] + operands[data + 1 :], flags), _read(operands[data]), bits
    return Step(store=store, on_stack=found[1] in ("scratch", "buffer"))


def _address(operands: list[str], flags: list[str]) -> Term:
    offsets = [number_or_symbol(flag[7:]) for flag in flags if flag.startswith("offset:")]
    return "add", *(_read(each) for each in operands if each not in ("off", "null")), *offsets, 0


def _registers(operand: str) -> list[str]:
    if found := re.fullmatch(r"([vsa])\[(\d{1,3}):(\d{1,3})\]", operand):
        return [f"{found[1]}{number}" for number in range(int(found[2]), int(found[3]) + 1)] or [operand]
    return [operand.removesuffix("_lo")]


def _register(operand: str) -> str:
    return _registers(operand)[0]


def _read(operand: str) -> Term:
    if re.match(r"-[vsa|]", operand):
        return "neg", _read(operand[1:])
    return _register(operand) if re.match(r"[vsa][\d\[]|vcc|exec|scc|m0", operand) else number_or_symbol(operand)
