"""Reading the answers of unmarked and autoOcc, and the surveys that they are for."""

import json
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import occzoo as oz


@dataclass
class Reference:
    content: dict
    survey: oz.Survey

    @classmethod
    def read(cls, shared, name, **roles):
        content = json.loads((shared / "reference" / f"{name}.json").read_text())
        tables = {file.split("/")[-1][:-4]: pd.read_csv(shared / file) for file in content["data"]["files"]}
        for column, plural in (("season", "seasons"), ("species", "species")):
            if chosen := content["data"][plural]:
                tables["surveys"] = tables["surveys"][tables["surveys"][column].isin(chosen)].copy()
        for change in content["transformations"] or []:
            table = tables[change["table"]]
            table[change["name"]] = _transformed(table[change["source"]], change)
        survey = oz.read_survey(tables["surveys"], tables["sites"], tables.get("seasons"), **roles)
        if content["model"] == "occuRN":
            survey = survey.to_detections()
        if "date_z" in survey.columns:
            with warnings.catch_warnings(action="ignore", category=oz.OcczooWarning):
                survey = survey.drop_missing("date_z")
        return cls(content, survey)

    def formula(self, block):
        return next(each["formula"] for each in self.content["blocks"] if each["name"] == block)

    def coefficients(self, keys, vector=None):
        """`keys` maps each of the tool's blocks to our (process, species)."""
        vector = self.content["mle"]["estimate"] if vector is None else vector
        factors = [each["name"] for each in self.content["transformations"] or [] if each["kind"] == "factor"]

        def term(column):
            for factor in factors:
                if column.startswith(factor):
                    return f"{factor}[{column.removeprefix(factor)}]"
            return "Intercept" if column == "(Intercept)" else column

        return {
            (*keys[block["name"]], term(column)): vector[at]
            for block in self.content["blocks"]
            for column, at in zip(block["columns"], np.atleast_1d(block["index"]), strict=True)
        }

    def check_log_likelihoods(self, model, keys):
        sites = [str(site) for site in self.content["sites_used"]]
        for point in [self.content["mle"], *self.content["loglik_at"]]:
            values = model.log_likelihood(self.survey, self.coefficients(keys, point.get("parameters")))
            assert_allclose(values[sites], point["site_loglik"], rtol=0, atol=1e-6)
            assert (values.drop(sites) == 0).all()


def _transformed(source, change):
    if change["kind"] == "standardise":
        return (source - change["center"]) / change["scale"]
    if change["kind"] == "pc1":
        return ((source - change["center"]) / change["scale"]) @ change["loadings"]
    if "breaks" in change:
        return pd.cut(source, [-np.inf, *change["breaks"], np.inf], right=False, labels=change["levels"])
    return pd.Categorical(source.astype(str), sorted(source.astype(str).unique(), key=int))
