"""biolith's score model. It runs in an environment of its own."""

import time

import numpy as np
from biolith.models import occu_cs
from biolith.utils import fit
from numpyro.infer import init_to_value

# From its own random starts, a chain can stick where the two normals are one.
START = {
    "mu0": -3.0,
    "mu1": 0.0,
    "sigma0": 1.0,
    "sigma1": 1.0,
    "beta": np.zeros((1, 2)),
    "alpha": np.array([[-2.0, 0]]),
}
data = np.load("data.npz")
obs = data["y"].reshape(1, int(data["n_sites"]), 1, -1)


def timed(**sizes):
    start = time.process_time()
    covariates = {"site_covs": data["X"][:, 1:], "obs_covs": data["W"][:, 1:].reshape(*obs.shape[1:], -1)}
    samples = fit(
        occu_cs, **covariates, obs=obs, num_chains=4, init_strategy=init_to_value(values=START), **sizes
    ).samples
    own = {name: np.asarray(values).reshape(-1) for name, values in samples.items() if values.size < 10**5}
    columns = [own[name] for part in ("cov_state", "cov_det") for name in sorted(own) if part in name]
    columns += [own["mu0"], np.log(own["mu1"] - own["mu0"]), np.log(own["sigma0"]), np.log(own["sigma1"])]
    return np.column_stack(columns), time.process_time() - start


draws, whole = timed(num_warmup=400)
np.savetxt("draws.csv", draws, delimiter=",")
print(whole - timed(num_samples=2, num_warmup=2)[1])
