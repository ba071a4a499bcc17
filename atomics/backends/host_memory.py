"""How much of the host's memory a case may take."""

import mmap
import os

LARGEST_SHARE = 8


def too_large(size: int) -> str | None:
    if size > os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE // LARGEST_SHARE:
        return f"the blocks would take more than 1/{LARGEST_SHARE} of the host's memory"
    return None
