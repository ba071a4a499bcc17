"""Runs as files: ours, and other tools'."""
