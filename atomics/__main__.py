"""`python -m atomics`."""

from atomics.cli import main

main()
