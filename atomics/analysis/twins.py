"""One id for two cases that differ only on the axis which is being compared."""

from itertools import takewhile


def joint_id(first: str, second: str) -> str:
    """Such as atomic[cpu-native/cas-add]."""
    if first == second:
        return first
    family, _, _ = first.partition("[")
    left, right = (text.partition("[")[2].removesuffix("]").split("-") for text in (first, second))
    start = _shared_words(left, right)
    end = _shared_words(left[start:][::-1], right[start:][::-1])
    middle = "/".join("-".join(words[start : len(words) - end]) or "default" for words in (left, right))
    return f"{family}[{'-'.join([*left[:start], middle, *left[len(left) - end :]])}]"


def _shared_words(left: list[str], right: list[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(left, right, strict=False))))
