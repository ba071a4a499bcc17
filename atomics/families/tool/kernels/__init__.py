"""Kernel sources, read only to compile them."""
