"""Running compilers and disassemblers, the sources that ship for them, and the build cache."""
