"""Machine code: disassemble it, find the measured part, and read which mechanism an atomic uses."""
