"""What KokkosCore_config.h says of a Kokkos, whether it is installed or only configured."""

import re
from collections.abc import Mapping

from atomics.model import KOKKOS_CONFIGURATION

HEADER = "KokkosCore_config.h"
_NVIDIA = re.compile(r"KOKKOS_ARCH_(?:KEPLER|MAXWELL|PASCAL|VOLTA|TURING|AMPERE|ADA|HOPPER|BLACKWELL)(\d+)")
_AMD = re.compile(r"KOKKOS_ARCH_(?:AMD_GFX|VEGA|NAVI)([\dA]{3,4})(?![\dA-Z])")


def version_of(config: Mapping[str, str]) -> str | None:
    """As Kokkos writes it: 3.4.01, but 5.2.2."""
    if not (text := config.get("KOKKOS_VERSION", "")).isdecimal():
        return None
    major, minor, patch = int(text) // 10000, int(text) // 100 % 100, int(text) % 100
    return f"{major}.{minor}.{patch:0{2 if major < 5 else 1}}"


def gpu_of(config: Mapping[str, str]) -> str | None:
    """The architecture, such as sm_90 or gfx90a."""
    nvidia, amd = (pattern.search(" ".join(config)) for pattern in (_NVIDIA, _AMD))
    return f"sm_{nvidia[1]}" if nvidia else f"gfx{amd[1].lower()}" if amd else None


def facts_of(config: Mapping[str, str]) -> dict[str, str]:
    """The options and architectures that are on."""
    names = (
        found[1] for name in config if (found := re.fullmatch(r"KOKKOS_(?:ENABLE_|(?=ARCH_|OPT_|IMPL_))(\w+)", name))
    )
    return {KOKKOS_CONFIGURATION: " ".join(sorted(names))} if config else {}
