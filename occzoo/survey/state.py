"""A plan as JSON values and plain numeric arrays, and back. No type depends on how they are stored."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from occzoo.survey.codec import decode, encode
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
        "sources": [list(item) for item in plan.sources.items()],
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
        sources=dict(state.get("sources", ())),
        conflicts=dict(state["conflicts"]),
        excluded=_decode_table(state["excluded"]) if "excluded" in state else pd.DataFrame(),
    )


def _encode_table(table: pd.DataFrame) -> dict[str, Any]:
    return {"rows": len(table), "columns": [encode(table[name]) for name in table]}


def _decode_table(table: Mapping[str, Any]) -> pd.DataFrame:
    columns = {column["name"]: decode(column) for column in table["columns"]}
    return pd.DataFrame(columns, index=pd.RangeIndex(table["rows"]))
