"""Writing files so that a failure never destroys what was there."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

RUNS_AS_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    target = Path(path).expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".occzoo-") as folder:
        scratch = Path(folder) / target.name
        yield scratch
        scratch.replace(target)


def write_csv(table: "pd.DataFrame", path: str | Path) -> Path:
    """Write a table without its index. Text that a spreadsheet would run as a formula gets a leading '."""

    def as_text(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and RUNS_AS_FORMULA.match(value) else value

    guarded = table.rename(columns=as_text)
    for name in guarded.select_dtypes(exclude=["number", "bool", "datetime", "datetimetz"]):
        guarded[name] = guarded[name].astype("category").map(as_text, na_action="ignore")
    with replacing(path) as scratch:
        guarded.to_csv(scratch, index=False)
    return Path(path)
