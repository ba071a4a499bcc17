"""A user's own CUDA kernel or Numba function."""
