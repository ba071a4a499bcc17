"""Functions' names: demangled, cut to what a person wrote, and freed of what differs between two builds."""

import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator

from atomics.codegen.llvm import find_llvm_tool

LONGEST = 84
_LAMBDA = re.compile(r"\{lambda(?:<[^(]*>)?\(\)#(\d+)\}|'lambda(\d*)'\(\)|\$_(\d+)")
_KOKKOS_DRIVER = re.compile(r"Kokkos::Impl::(?:Parallel(?:For|Reduce|Scan\w*)|HostIterateTile)<")
_WRAPPERS = re.compile(r"(?:Kokkos::Impl::(?:CombinedFunctorReducer|CudaFunctorAdapter|FunctorAdapter))<")
# Compilers' clones and outlined parts, and their numbering of lambdas and of files' private names.
_UNSTABLE = re.compile(
    r" \[clone [^]]*\]| \(\.[\w.]+\)"
    r"|\.(?:cold|isra|constprop|part|llvm|lto_priv|_omp_fn|omp_outlined|__uniq|intern)\b[\w.]*"
    r"|(?<=\))#\d+(?=\})|(?<='lambda)\d+|(?<=\$_)\d+|(?<=unnamed type#)\d+|, \d+u(?=>)"
    r"|_INTERNAL_\w+::|(?<=_GLOBAL__N_)\w+"
    r"|(?<=__omp_offloading_)[0-9a-f]+_[0-9a-f]+_|_l\d+$|__nv_static_\w+?__(?=_Z)"
)


def demangled(symbols: Iterable[str]) -> dict[str, str]:
    """Without binutils or LLVM, each stays as it is."""
    mangled = [each for each in dict.fromkeys(symbols) if each.startswith("_Z") and each.isprintable()]
    gnu, llvm = shutil.which("c++filt"), find_llvm_tool("llvm-cxxfilt")
    names: dict[str, str] = {}
    for command in filter(None, (gnu and [gnu, "--no-recurse-limit"], llvm and [llvm])):  # each fails on some
        if rest := [each for each in mangled if each not in names]:
            done = subprocess.run(
                command, input="\n".join(rest), capture_output=True, text=True, errors="replace", check=False
            )
            names |= {old: new for old, new in zip(rest, done.stdout.splitlines(), strict=False) if new != old}
    return names


def stable(name: str) -> str:
    """Equal for one function in two builds. Lambdas of one function and signature become equal too."""
    return _UNSTABLE.sub("", name).replace("> >", ">>").replace("> >", ">>")


def short(name: str) -> str:
    """Without parameters and return type. Of a Kokkos kernel, only the user's functor."""
    name = re.sub(r" \[clone [^]]*\]| \(\.[\w.]+\)|\(anonymous namespace\)::|\[abi:\w+\]", "", name)
    if driver := _KOKKOS_DRIVER.search(name):
        name = next(_arguments(name, driver.end()))
        while wrapper := _WRAPPERS.match(name):
            name = next(_arguments(name, wrapper.end()))
    while tag := re.search(r"__nv_h?dl_wrapper_t<[^<]*?__nv_dl_tag<", name):  # nvcc's stand-in for a device lambda
        _, *rest = _arguments(name, tag.end())
        end = _end(name, name.index("<", tag.start()) + 1)
        owner = re.sub(r"^&\((.*)\)$|^&(.*)", r"\1\2", rest[0]) if rest else ""
        number = rest[-1].rstrip("u") if rest else ""
        name = f"{name[: tag.start()]}{_plain(owner).removesuffix('()')}::lambda#{number}{name[end + 1 :]}"
    name = _plain(name)
    name = _LAMBDA.sub(lambda n: f"lambda#{n[1] or int(n[3] or n[2] or -1) + (1 if n[3] else 2)}", name).replace(
        "()", ""
    )
    name = re.sub(r"::operator(?=$|::|<\w)", "", name)
    if len(name) > LONGEST and "<" in name:  # a generic kernel is known by the lambda that it is given
        name = next((each for each in _arguments(name, name.index("<") + 1) if re.search(r"lambda#\d+$", each)), name)
    if len(name) > LONGEST:
        name = re.sub(r"\b(?:[a-z]\w*::)+(?!lambda|operator)", "", name)
    return name if len(name) <= LONGEST else f"{name[: LONGEST - 1]}…"


def template(name: str) -> str:
    """What all instances of a template share."""
    return without_arguments(short(name))


def without_arguments(name: str) -> str:
    """Of a name that is short already."""
    count = 1
    while count:
        name, count = re.subn(r"<[^<>]*(?:>|…[ 0-9a-f]*$)", "", name)
    return re.sub(r"#\d+", "", name)


def _plain(name: str) -> str:
    """With empty parameter lists, and no return type."""
    kept, depth, angles, start = [], 0, 0, 0
    for token in re.findall(r"operator(?:\(\)|[-<>=]+| [a-z]+)|.", re.sub(r"\) (?:const|volatile|&+)\b", ")", name)):
        depth -= token == ")" and depth > 0
        if not depth:
            kept.append(token.removesuffix("()") if len(token) > 2 else token)
            angles += (token in "<{") - (token in ">}")
            start = len(kept) if token == " " and not angles else start
        depth += token == "("
    return "".join(kept[start:])


def _arguments(name: str, start: int) -> Iterator[str]:
    """Of the template whose list begins there."""
    while True:
        end = _end(name, start, ",")
        yield name[start:end].strip()
        if name[end : end + 1] != ",":
            return
        start = end + 1


def _end(name: str, start: int, also: str = "") -> int:
    depth = 0
    for place in range(start, len(name)):
        if not depth and name[place] in f">{also}":
            return place
        depth += (name[place] in "<({") - (name[place] in ">)}")
    return len(name)
