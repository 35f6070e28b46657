"""biolith's occupancy model, whose priors are Normal(0, 1). It runs in an environment of its own."""

import time

import numpy as np
from biolith.models import occu
from biolith.utils import fit

data = np.load("data.npz")
site = data["site"] - 1
visit = np.arange(len(site)) - np.searchsorted(site, site)
obs = np.full((1, int(data["n_sites"]), 1, visit.max() + 1), np.nan)
obs_covs = np.zeros((*obs.shape[1:], 3))
obs[0, site, 0, visit], obs_covs[site, 0, visit] = data["y"], data["W"][:, 1:]


def timed(**sizes):
    start = time.process_time()
    result = fit(occu, site_covs=data["X"][:, 1:], obs_covs=obs_covs, obs=obs, num_chains=4, **sizes)
    names = [name for part in ("cov_state", "cov_det") for name in sorted(result.samples) if part in name]
    draws = np.column_stack([np.asarray(result.samples[name]).reshape(-1) for name in names])
    return draws, time.process_time() - start


draws, whole = timed()
np.savetxt("draws.csv", draws, delimiter=",")
# A run of next to no draws is all tracing and compiling, which is not counted as sampling.
print(whole - timed(num_samples=2, num_warmup=2)[1])
