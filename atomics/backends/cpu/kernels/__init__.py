"""Numba source. Each factory returns a `cfunc`; `compiler.load_kernel` imports these only to compile them."""
