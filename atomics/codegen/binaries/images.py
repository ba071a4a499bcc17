"""Every piece of machine code in a file: the host's, and what archives, fat binaries and offload bundles hold."""

import mmap
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import lz4.block
import zstandard

from atomics.codegen.binaries import elf
from atomics.codegen.binaries.elf import Buffer, Damaged, Elf, Section, Unreadable
from atomics.model.targets import Target

ARCHIVE, THIN_ARCHIVE = b"!<arch>\n", b"!<thin>\n"
FATBIN = b"\x50\xed\x55\xba\x01\x00\x10\x00"
BUNDLE, PACKED_BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
LARGEST_IMAGE = 1 << 31  # unpacked; a damaged header can claim any size
PTX_ONLY = "PTX only, which the driver compiles at run time; build machine code too, as with nvcc -arch=sm_90"
BITCODE = "compiler bitcode, which holds no machine code yet; scan the linked program"
LTO_IR = "LTO-IR, which becomes machine code only when it is linked, perhaps at run time; scan what is made of it"
SPIRV = "SPIR-V, which the driver compiles at run time and whose machine code is not read here; use the vendor's tools"
_NOT_MACHINE_CODE = {
    b"BC\xc0\xde": BITCODE,
    b"\x03\x02\x23\x07": SPIRV,
    b"\xcf\xfa\xed\xfe": "a Mach-O file; scan a Linux build",
    b"MZ\x90\x00": "a Windows file; scan a Linux build",
}
_PTX = re.compile(rb"\s*(?://[^\n]*\n\s*)*\.version \d")
_OWN_SECTIONS = {".nv_fatbin": (FATBIN,), "__nv_relfatbin": (FATBIN,), ".hip_fatbin": (BUNDLE, PACKED_BUNDLE)}
_EMBEDDED_ELF = elf.MAGIC + b"\x02\x01\x01"
_EMBEDDED_OTHER = {b"// BEGIN PREAMBLE": PTX_ONLY} | {b"\x03\x02\x23\x07\x00%c\x01\x00" % n: SPIRV for n in range(7)}
_HOSTS = {elf.X86_64: "x86_64", elf.AARCH64: "aarch64"}
_AMD_PROCESSORS = {
    0x2A: "gfx803", 0x2C: "gfx900", 0x2F: "gfx906", 0x30: "gfx908", 0x3F: "gfx90a", 0x40: "gfx940", 0x4B: "gfx941",
    0x4C: "gfx942", 0x4F: "gfx950", 0x33: "gfx1010", 0x36: "gfx1030", 0x41: "gfx1100", 0x46: "gfx1101", 0x47: "gfx1102",
    0x48: "gfx1200", 0x4E: "gfx1201",
}  # fmt: skip
_FATBIN_ENTRY = struct.Struct("<HHIQI8xI8xQ8xQ")  # kind, version, header, size, packed, arch, flags, unpacked
_PTX_KIND, _CUBIN_KIND = 1, 2
_LZ4, _ZSTD, _ONLY_THIS_ARCH, _THIS_FAMILY = 0x2000, 0x8000, 0x100000, 0x200000


@dataclass(frozen=True)
class Image:
    """Where one ELF file of machine code lies, or why some code cannot be read."""

    binary: str  # as it is shown; an archive's member is ARCHIVE(MEMBER)
    path: Path
    offset: int = 0
    size: int = 0
    arch: str = ""
    packing: str | None = None
    unpacked: int = 0  # its size then
    within: tuple[int, int] | None = None  # its offset and size in what was unpacked, if it is only a part of that
    unread: str | None = None
    siblings: tuple[str, ...] = ()  # of PTX: the architectures for which its fat binary has machine code

    def content(self) -> Buffer:
        """Only what is touched of it takes memory."""
        data: Buffer = mapped(self.path)[self.offset : self.offset + self.size]
        data = _unpacked(data, self.packing, self.unpacked) if self.packing else data
        return data[self.within[0] : sum(self.within)] if self.within else data

    def part(self, offset: int, size: int) -> "Image":
        return replace(self, offset=self.offset + offset, size=size)


def mapped(path: Path) -> memoryview:
    with path.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if path.stat().st_size else b"")


def is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(1024)
    magics = elf.MAGIC, ARCHIVE, THIN_ARCHIVE, FATBIN, BUNDLE, PACKED_BUNDLE, *_NOT_MACHINE_CODE
    return head.startswith(magics) or bool(_PTX.match(head))


def images_in(path: Path, name: str) -> list[Image]:
    data = mapped(path)
    return list(_images(Image(name, path, 0, len(data)), data))


def _images(place: Image, data: Buffer) -> Iterator[Image]:
    """What was found before a damaged part is kept."""
    head = bytes(data[:1024])
    try:
        if head.startswith((ARCHIVE, THIN_ARCHIVE)):
            yield from _archive(place, data)
        elif head.startswith(elf.MAGIC):
            yield from _elf(place, Elf(data))
        elif head.startswith((FATBIN, BUNDLE, PACKED_BUNDLE)):
            yield from _containers(place, data, (FATBIN, BUNDLE, PACKED_BUNDLE), strict=True)
        elif reason := _NOT_MACHINE_CODE.get(head[:4]) or (PTX_ONLY if _PTX.match(head) else None):
            raise Unreadable(reason)
    except Unreadable as error:
        yield replace(place, unread=str(error))


def _archive(place: Image, data: Buffer) -> Iterator[Image]:
    start, names, is_thin = len(ARCHIVE), b"", data[:8] == THIN_ARCHIVE
    while start < len(data):
        header = re.fullmatch(rb"(.{16}).{32}(\d+) *`\n", bytes(data[start : start + 60]), re.S)
        name, size, start = (header[1].strip(), int(header[2]), start + 60) if header else (b"", len(data), start)
        is_stored = not is_thin or name in (b"/", b"//", b"/SYM64/")
        if not header or (is_stored and start + size > len(data)):
            raise Damaged("the archive")
        if name == b"//":
            names = bytes(data[start : start + size])
        elif name not in (b"/", b"/SYM64/"):
            name = names[int(name[1:]) :].partition(b"\n")[0] if name[1:].isdigit() else name
            member = name.rstrip(b"/").decode(errors="replace")
            label, path = f"{place.binary}({member})", place.path.parent / member.replace("\0", "")
            if is_stored:
                yield from _images(replace(place.part(start, size), binary=label), data[start : start + size])
            elif path.is_file() and bytes(mapped(path)[:8]) != THIN_ARCHIVE:
                yield from images_in(path, label)
            else:
                yield Image(label, path, unread="this member of a thin archive is gone; scan the archive in its build")
        start += (size + size % 2) * is_stored


def _elf(place: Image, file: Elf) -> Iterator[Image]:
    if arch := _device_arch(file):
        yield replace(place, arch=arch)
        return
    if file.machine not in _HOSTS:
        raise Unreadable(f"code for ELF machine {file.machine}; only x86-64, AArch64, NVIDIA and AMD GPU code is read")
    if any(each.name.startswith(".gnu.lto_") for each in file.sections) and not any(
        s.is_code and s.size for s in file.sections
    ):
        raise Unreadable(BITCODE)
    yield replace(place, arch=_HOSTS[file.machine])
    for section in (each for each in file.sections if each.is_stored and each.size):
        try:
            yield from _section(place.part(section.offset, section.size), file, section)
        except Unreadable as error:
            yield replace(place, unread=str(error))


def _section(place: Image, file: Elf, section: Section) -> Iterator[Image]:
    if section.name in _OWN_SECTIONS:
        yield from _containers(place, file.content(section), _OWN_SECTIONS[section.name], strict=True)
    elif section.name.startswith(BUNDLE.decode()):  # a host's is an empty stand-in
        yield from _images(place, file.content(section))
    elif re.match(r"\.l?(?:ro)?data|\.llvm\.offloading|\.omp_offloading|\.tgtimg", section.name):
        found = list(_containers(place, file.content(section), (FATBIN, BUNDLE, _EMBEDDED_ELF, *_EMBEDDED_OTHER)))
        yield from found or [replace(place, unread=BITCODE)] * (section.name == ".llvm.offloading")


def _containers(place: Image, data: Buffer, magics: tuple[bytes, ...], *, strict: bool = False) -> Iterator[Image]:
    """Among other data a mark can stand by chance, so there only what parses counts."""
    marks, start = re.compile(b"|".join(map(re.escape, magics))), 0
    while mark := marks.search(data, start):
        rest, inner = data[mark.start() :], place.part(mark.start(), len(data) - mark.start())
        try:
            found, size = _READERS.get(mark[0], _foreign)(inner, rest)
        except (Unreadable, struct.error) as error:
            if strict:
                raise error if isinstance(error, Unreadable) else Damaged("its GPU code") from None
            found, size = [], 0
        yield from found
        start = mark.start() + max(size, 1)
    if strict and not start and any(data[:4096]):
        raise Damaged("its GPU code")


def _fatbin(place: Image, data: Buffer) -> tuple[list[Image], int]:
    start, end = 16, 16 + struct.unpack_from("<Q", data, 8)[0]
    cubins, others = [], []
    while start < end:
        kind, _, header, size, packed, number, flags, unpacked = _FATBIN_ENTRY.unpack_from(data, start)
        if header < _FATBIN_ENTRY.size or not start + header + size <= end <= len(data) or number > 999:
            raise Damaged("its CUDA fat binary")
        packing = "zstd" if flags & _ZSTD else "lz4" if flags & _LZ4 else None
        arch = f"sm_{number:02}{'a' if flags & _ONLY_THIS_ARCH else 'f' if flags & _THIS_FAMILY else ''}"
        if kind == _CUBIN_KIND:
            image = place.part(start + header, min(packed, size) if packing else size)
            cubins.append(replace(image, arch=arch, packing=packing, unpacked=unpacked))
        else:
            others.append(replace(place, arch=arch, unread=PTX_ONLY if kind == _PTX_KIND else LTO_IR))
        start += header + size
    return [*cubins, *(replace(each, siblings=tuple(cubin.arch for cubin in cubins)) for each in others)], end


def _bundle(place: Image, data: Buffer) -> tuple[list[Image], int]:
    found, start, end = [], len(BUNDLE) + 8, 0
    for _ in range(struct.unpack_from("<Q", data, len(BUNDLE))[0]):
        offset, size, length = struct.unpack_from("<QQQ", data, start)
        name = bytes(data[start + 24 : start + 24 + min(length, 200)]).decode(errors="replace")
        if offset + size > len(data) or not 0 < length <= 200:
            raise Damaged("its offload bundle")
        start, end = start + 24 + length, max(end, offset + size)
        image = replace(place, within=(offset, size)) if place.packing else place.part(offset, size)
        arch = re.search(r"gfx.*", name)
        if size and arch and Target(arch[0]).isa and data[offset : offset + 4] == elf.MAGIC:
            found.append(replace(image, arch=arch[0]))
        elif size and not name.startswith("host"):
            reason = SPIRV if "spir" in name else _NOT_MACHINE_CODE.get(bytes(data[offset : offset + 4]))
            found.append(replace(image, arch=arch[0] if arch else "", unread=reason or f"code for {name} is not read"))
    return found, end


def _packed_bundle(place: Image, data: Buffer) -> tuple[list[Image], int]:
    version, method = struct.unpack_from("<HH", data, 4)
    if version not in (1, 2, 3) or method > 1:
        raise Unreadable(
            "its offload bundle is compressed in a way that is not known; build with --no-offload-compress"
        )
    layout = struct.Struct({1: "<8xI8x", 2: "<8xII8x", 3: "<8xQQ8x"}[version])
    size, unpacked = (len(data), *layout.unpack_from(data))[-2:]
    packed = replace(place.part(layout.size, size - layout.size), packing=("zlib", "zstd")[method], unpacked=unpacked)
    return _bundle(packed, _unpacked(data[layout.size : size], str(packed.packing), unpacked))[0], size * (version > 1)


def _embedded(place: Image, data: Buffer) -> tuple[list[Image], int]:
    if struct.unpack_from("<H", data, 18)[0] not in (elf.CUDA, elf.AMDGPU):
        return [], 0
    file = Elf(data)
    return [replace(place, size=file.size, arch=_device_arch(file) or "")], file.size


def _foreign(place: Image, data: Buffer) -> tuple[list[Image], int]:
    return [replace(place, unread=why) for mark, why in _EMBEDDED_OTHER.items() if data[: len(mark)] == mark], 0


def _device_arch(file: Elf) -> str | None:
    if file.machine == elf.CUDA:
        return f"sm_{(file.flags >> 8 if file.abi_version >= 8 else file.flags) & 0xFF:02}"
    return _AMD_PROCESSORS.get(file.flags & 0xFF, f"gfx-{file.flags & 0xFF:x}") if file.machine == elf.AMDGPU else None


def _unpacked(data: Buffer, packing: str, size: int) -> bytes:
    try:
        if size > LARGEST_IMAGE:
            raise ValueError
        if packing == "lz4":
            return bytes(lz4.block.decompress(data, uncompressed_size=size))
        if packing == "zlib":
            return zlib.decompressobj().decompress(data, size)
        return zstandard.ZstdDecompressor().stream_reader(data).read(size)
    except (ValueError, zlib.error, zstandard.ZstdError, lz4.block.LZ4BlockError) as error:
        raise Damaged("its compressed GPU code") from error


_READERS: dict[bytes, Callable[[Image, Buffer], tuple[list[Image], int]]] = {
    FATBIN: _fatbin,
    BUNDLE: _bundle,
    PACKED_BUNDLE: _packed_bundle,
    _EMBEDDED_ELF: _embedded,
}
