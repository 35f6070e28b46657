"""The benchmarks. Each returns its contenders' results, occzoo's first."""

import numpy as np

from benchmarks import analyses, contenders


def chicago():
    """Chicago: two species, joint detection, 92 sites, 12 coefficients"""
    _, survey = analyses.chicago()
    days = np.zeros((len(survey.sites), 4))
    np.add.at(days, (survey.site_index, (survey.y @ [1, 2]).astype(int)), 1)
    design = np.column_stack([np.ones(len(days)), survey.sites["urban"]])
    data = {"n_sites": len(days), "X": design, "days": days}
    return contenders.occzoo("chicago", cold=True) + contenders.stan("chicago", data)


CASES = {case.__name__: case for case in [chicago]}
