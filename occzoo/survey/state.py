"""A plan as JSON values and plain numeric arrays, and back. No type depends on how they are stored."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from occzoo.survey import cells
from occzoo.survey.pca import Component
from occzoo.survey.plan import Plan

_LABELS = ("sites", "species", "seasons", "units", "notes")


def plan_to_state(plan: Plan) -> dict[str, Any]:
    derived = [
        {"name": name} | {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(recipe).items()}
        for name, recipe in plan.derived.items()
    ]
    tables = [{"name": home} | _encode_table(table) for home, table in plan.tables.items()]
    return {name: list(getattr(plan, name)) for name in _LABELS} | {
        "seasons_ordered": plan.seasons_ordered,
        "keys": plan.keys.copy(),
        "n_visits": plan.n_visits,
        "full_effort": plan.full_effort,
        "conflicts": [list(item) for item in plan.conflicts.items()],
        "derived": derived,
        "tables": tables,
        "excluded": _encode_table(plan.excluded),
    }


def plan_from_state(state: Mapping[str, Any]) -> Plan:
    labels: dict[str, Any] = {name: tuple(state[name]) for name in _LABELS}
    derived = {
        recipe["name"]: Component(
            tuple(recipe["columns"]),
            tuple(recipe["means"]),
            tuple(recipe["sds"]),
            tuple(recipe["loadings"]),
            recipe["explained"],
        )
        for recipe in state["derived"]
    }
    tables = {table["name"]: _decode_table(table) for table in state["tables"]}
    return Plan(
        **labels,
        seasons_ordered=bool(state["seasons_ordered"]),
        keys=np.array(state["keys"], dtype="int64"),
        n_visits=int(state["n_visits"]),
        tables=tables,
        full_effort=state["full_effort"],
        derived=derived,
        conflicts=dict(state["conflicts"]),
        excluded=_decode_table(state["excluded"]) if "excluded" in state else pd.DataFrame(),
    )


def storable(table: pd.DataFrame) -> pd.DataFrame:
    """A copy under a RangeIndex, with only the types that a state gives back unchanged."""
    columns = {}
    for name, given in table.reset_index(drop=True).items():
        values = given.infer_objects()
        if isinstance(values.dtype, pd.CategoricalDtype) and values.cat.categories.dtype.kind in "mM":
            values = pd.Series(values.tolist())
        if values.dtype == object:
            values = values.map(str, na_action="ignore").astype("str")
        elif isinstance(values.dtype, pd.DatetimeTZDtype):
            try:
                pd.api.types.pandas_dtype(str(values.dtype))
            except TypeError:  # A zone without a name that can be looked up again.
                values = values.dt.tz_convert("UTC")
        columns[str(name)] = values.copy()
    return pd.DataFrame(columns, index=pd.RangeIndex(len(table)))


def _encode_table(table: pd.DataFrame) -> dict[str, Any]:
    return {"rows": len(table), "columns": [_encode(table[name]) for name in table]}


def _decode_table(table: Mapping[str, Any]) -> pd.DataFrame:
    columns = {column["name"]: _decode(column) for column in table["columns"]}
    return pd.DataFrame(columns, index=pd.RangeIndex(table["rows"]))


def _encode(values: pd.Series) -> dict[str, Any]:
    column = {"name": values.name, "dtype": str(values.dtype)}
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels, codes = values.cat.categories.tolist(), values.cat.codes.to_numpy("int64")
        return column | {"levels": levels, "ordered": bool(values.cat.ordered), "values": codes}
    if isinstance(values.dtype, pd.DatetimeTZDtype):
        return _encode(values.dt.tz_convert(None)) | {"zoned": str(values.dtype)}
    if values.dtype.kind in "mM":
        return column | {"values": values.to_numpy().astype("int64")}
    if values.dtype.kind in "iuf" and isinstance(values.dtype, np.dtype):
        return column | {"values": values.to_numpy(copy=True)}
    codes, levels = pd.factorize(values)
    return column | {"levels": levels.tolist(), "values": codes.astype("int64")}


def _decode(column: Mapping[str, Any]) -> pd.Series:
    values = np.array(column["values"])
    if column["dtype"] == "category":
        return pd.Series(pd.Categorical.from_codes(values, column["levels"], ordered=column["ordered"]))
    if "levels" in column:
        return cells.take(pd.Series(column["levels"], dtype=column["dtype"]), values)
    plain = pd.Series(values.astype(column["dtype"]))
    return plain.dt.tz_localize("UTC").astype(column["zoned"]) if "zoned" in column else plain
