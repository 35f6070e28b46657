"""The names that have a meaning in a survey, and how messages speak of its rows."""

import pandas as pd

from occzoo.survey import cells

ID_ROLES = ("site", "species", "season", "unit", "visit")
# Visit covariates that models know by these names.
MEASURES = ("effort", "trials", "limit", "validated")
# In a survey of several sources, the column that says whose each visit is.
SOURCE = "source"
# True where y is 1 only because the species was noted as present, with no count.
UNCOUNTED = "present_uncounted"


def set_aside(name: str) -> str:
    """The new name of a covariate whose own name a role needs."""
    return f"{name}_column"


def describe(ids: pd.DataFrame, position: int) -> str:
    """Such as: site 'A', season '2001', visit 3."""
    values = {role: ids[role].iloc[position] for role in (*ID_ROLES[:-1], SOURCE, "visit") if role in ids}
    return ", ".join(
        f"visit {cells.label(value)}" if role == "visit" else f"{role} {value!r}"
        for role, value in values.items()
    )
