"""Microbenchmarks for atomics and memory: which primitive got slower, by how much, and why."""
