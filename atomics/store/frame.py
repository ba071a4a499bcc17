"""A run as a pandas DataFrame."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from atomics.model.axes import THREADS
from atomics.store.locate import load_run
from atomics.store.sites import SITE_COLUMNS, site_rows

COLUMNS = ("id", "family", "status", "seconds", "mechanism", "verified", "reason", "run", "commit")


def load(path: str | int | os.PathLike[str], *, per_process: bool = False) -> pd.DataFrame:
    """A row for each case, or for each case and process, with a column for each axis and counter. Of a scan, each site.

    `path` is anything that `atomics show` takes. A file that cannot be read raises `atomics.errors.UserError`.
    """
    run = load_run(str(path) if isinstance(path, int) else os.fspath(path), Path("results"))
    if run.kind == "scan":
        return pd.DataFrame(site_rows(run), columns=SITE_COLUMNS)
    fixed = [*COLUMNS, *(["process", "disturbed"] if per_process else ["processes"])]
    axes = {axis for each in run.measurements for axis in each.case.params}
    rows: list[dict[str, Any]] = []
    for each in run.measurements:
        case, commit = each.case, run.commit.id if run.commit else None
        facts = case.id, case.family, each.status, each.seconds, each.mechanism, each.verified, each.reason
        row = dict(zip(COLUMNS, (*facts, run.name, commit), strict=True))
        # A case that was skipped never learnt how many threads "all" are.
        params = {
            k: None if k == "threads" and v in THREADS.words and not each.samples else v for k, v in case.params.items()
        }
        row |= {f"param:{name}" if name in fixed else name: value for name, value in params.items()}
        row |= {f"counter:{name}" if name in fixed or name in axes else name: n for name, n in each.counters.items()}
        if per_process:
            rows += [row | {"seconds": s.seconds, "process": s.process, "disturbed": s.disturbed} for s in each.samples]
        else:
            rows.append(row | {"processes": len(each.samples)})
    columns = list(dict.fromkeys([*fixed, *(name for row in rows for name in row)]))
    frame = pd.DataFrame(rows, columns=columns)
    unknown = ["threads"] if "threads" in frame and frame["threads"].isna().all() else []
    return frame.astype(dict.fromkeys(["seconds", *unknown], float))
