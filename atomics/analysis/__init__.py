"""Verdicts on two runs, a history and a cluster, over shared statistics."""
