"""x86-64 through iced, which knows every extension and runs on any host."""

import re
from collections.abc import Iterator, Sequence

from iced_x86 import Decoder, Formatter, FormatterSyntax, Instruction, Mnemonic

from atomics.codegen.binaries.elf import Elf
from atomics.codegen.calls import helper
from atomics.codegen.disassembly import Disassembled, Share
from atomics.codegen.disassembly.host import Piece, known_callees, pieces
from atomics.codegen.instructions import Function

_TRANSFERS = (Mnemonic.CALL, Mnemonic.JMP)
_NOTABLE = frozenset((*_TRANSFERS, Mnemonic.XCHG, Mnemonic.MFENCE))
_STUB = re.compile(rb"(?:\xf3\x0f\x1e\xfa)?\xf2?\xff\x25(....)", re.S)  # endbr64, and a jump through a slot


def functions_of(files: Sequence[Elf], arch: str, share: Share) -> Disassembled:
    formatter = Formatter(FormatterSyntax.GAS)
    formatter.uppercase_hex = formatter.branch_leading_zeros = formatter.show_branch_size = False
    formatter.small_hex_numbers_in_decimal = False
    for number, file in enumerate(files):
        callees = known_callees(file, stubs)
        for piece in pieces(file, share):
            if share.only is not None or _may_hold_site(piece, callees):
                instructions = list(Decoder(64, bytes(piece.code), ip=piece.address))
                texts = [_text(each, formatter, piece, callees) for each in instructions]
                yield number, Function(texts, [each.ip for each in instructions], {}, piece.name, piece.section.name)


def _may_hold_site(piece: Piece, callees: dict[int, str]) -> bool:
    for each in Decoder(64, bytes(piece.code), ip=piece.address):
        if each.has_lock_prefix:
            return True
        if (mnemonic := each.mnemonic) in _NOTABLE:
            if mnemonic not in _TRANSFERS:
                if mnemonic == Mnemonic.MFENCE or each.memory_size:
                    return True
            elif (callee := _callee(each, piece, callees)) and helper(callee):
                return True
    return False


def _callee(transfer: Instruction, piece: Piece, callees: dict[int, str]) -> str | None:
    target = transfer.ip_rel_memory_address if transfer.is_ip_rel_memory_operand else transfer.near_branch_target
    return (piece.relocated.get(transfer.next_ip - 4) if transfer.len > 4 else None) or callees.get(target)


def _text(instruction: Instruction, formatter: Formatter, piece: Piece, callees: dict[int, str]) -> str:
    text = formatter.format(instruction)
    if instruction.mnemonic in _TRANSFERS and (callee := _callee(instruction, piece, callees)):
        return f"{'call' if instruction.mnemonic == Mnemonic.CALL else 'jmp'} {callee}"
    if piece.relocated:  # until it is linked, such a field holds zero
        places = range(instruction.ip + 1, instruction.next_ip - 3)
        if (symbol := next((piece.relocated[p] for p in places if p in piece.relocated), None)) is not None:
            if text.startswith("j"):
                return f"{text.partition(' ')[0]} {symbol or 'elsewhere'}"
            if instruction.is_ip_rel_memory_operand:
                return re.sub(
                    rf"(?<!\$)\b{instruction.ip_rel_memory_address:#x}\b", lambda _: f"{symbol or '.data'}(%rip)", text
                )
    return text


def stubs(code: bytes, address: int) -> Iterator[tuple[int, int]]:
    for stub in _STUB.finditer(code):
        yield address + stub.start(), address + stub.end() + int.from_bytes(stub[1], "little", signed=True)
