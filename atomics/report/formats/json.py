"""A document as strict JSON."""

import json

from atomics.store.format import strict


def print_json(document: object) -> None:
    print(json.dumps(strict(document), indent=2, allow_nan=False))
