"""The number of individuals at a site: Poisson, negative binomial or zero-inflated Poisson."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, gammaln

from occzoo import tensors as pt
from occzoo.runtime.elementary import choose, exp, log, softplus
from occzoo.runtime.kernels import Kernel, Matrix, Vector, unpack
from occzoo.runtime.program import Scratch, Step
from occzoo.runtime.subsets import normalise
from occzoo.states.base import Eta, State
from occzoo.tensors import Tensor

MIXTURES = ("poisson", "negative_binomial", "zero_inflated")
_POISSON, _NEGATIVE_BINOMIAL = 0, 1
_LARGEST_MEAN = 1e15  # that NumPy can draw from


class Abundance(State):
    """N has the mean lambda where the site is suitable.

    The predictors are log lambda, then the log of the negative binomial's size or the logit of being unsuitable.
    """

    unbounded = True

    def __init__(self, mixture: str = "poisson", largest: int = 20) -> None:
        self.mixture, self.values = mixture, np.arange(largest + 1)

    def log_probabilities(self, eta: Eta) -> Tensor:
        import pymc as pm

        mean = pt.exp(eta[0])
        match self.mixture:
            case "poisson":
                number = pm.Poisson.dist(mean)
            case "negative_binomial":
                number = pm.NegativeBinomial.dist(mu=mean, alpha=pt.exp(eta[1]))
            case _:
                number = pm.ZeroInflatedPoisson.dist(psi=pm.math.sigmoid(-eta[1]), mu=mean)
        return pm.logp(number, self.values[:, None, None])

    def draw(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        counts = draw_counts(eta[0], eta[1] if self.mixture == "negative_binomial" else None, rng)
        return (counts * (rng.random(counts.shape) < self._suitable(eta)))[..., None]

    def _suitable(self, eta: np.ndarray) -> np.ndarray | float:
        return expit(-eta[1]) if self.mixture == "zero_inflated" else 1.0

    def mean(self, eta: np.ndarray) -> np.ndarray:
        return np.asarray(self._suitable(eta) * np.exp(eta[0]))

    def occupancy(self, eta: np.ndarray) -> np.ndarray:
        if self.mixture == "negative_binomial":
            return np.asarray(-np.expm1(-np.exp(eta[1]) * np.logaddexp(0, eta[0] - eta[1])))
        return np.asarray(self._suitable(eta) * -np.expm1(-np.exp(eta[0])))

    def up_to(self, largest: int) -> Self:
        return type(self)(self.mixture, largest)

    def kernel(self, eta: Scratch, d_eta: Scratch, table: Scratch, log_likelihood: Scratch) -> Step:
        constants = MIXTURES.index(self.mixture), gammaln(self.values + 1)
        work = Scratch(6, table.shape[1])
        return sum_over_abundance, Counted(eta, d_eta, table, log_likelihood, *constants, work)


def draw_counts(log_mean: np.ndarray, log_size: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """Poisson counts, or negative binomial ones with the variance mean + mean^2 / size."""
    mean = np.exp(log_mean)
    if log_size is not None:
        mean = mean * rng.gamma(np.exp(log_size), np.exp(-log_size))
    return np.asarray(rng.poisson(np.minimum(mean, _LARGEST_MEAN)))


class Counted(NamedTuple):
    eta: Matrix
    d_eta: Matrix
    table: Matrix
    log_likelihood: Matrix
    mixture: int
    log_factorials: Vector
    work: Matrix  # six rows, by unit


@Kernel
def sum_over_abundance(address: int) -> float:
    d = unpack(Counted, address)
    table, eta, second = d.table, d.eta[0], d.eta[-1]
    n_states, n = table.shape
    # log P(N) = base + N * slope - log N!, with a running sum added to the base for the negative binomial.
    base, slope, size, share, peak, inverse = d.work[0], d.work[1], d.work[2], d.work[3], d.work[4], d.work[5]
    if d.mixture == _NEGATIVE_BINOMIAL:
        for i in range(n):
            gap, share[i] = softplus(eta[i] - second[i])
            size[i] = exp(second[i])
            base[i], slope[i] = -size[i] * gap, eta[i] - second[i] - gap
            d.d_eta[1, i] = size[i] * (share[i] - gap)
    else:
        for i in range(n):
            size[i] = exp(eta[i])
            base[i], slope[i] = -size[i], eta[i]
    if d.mixture > _NEGATIVE_BINOMIAL:
        for i in range(n):
            normaliser, d.d_eta[1, i] = softplus(second[i])
            gain, share[i] = softplus(second[i] + size[i])  # the share of zeros that are structural
            structural = second[i] + softplus(-second[i] - size[i])[0]
            table[0, i] += choose(share[i] > 0.5, structural, gain - size[i]) - normaliser
            base[i] -= normaliser
    for k in range(d.mixture > _NEGATIVE_BINOMIAL, n_states):
        for i in range(n):
            table[k, i] += base[i] + k * slope[i] - d.log_factorials[k]
        for i in range(n if d.mixture == _NEGATIVE_BINOMIAL else 0):
            base[i] += log(size[i] + k + 1e-300)
    normalise(table, peak, inverse)

    mean, beyond = base, slope
    for i in range(n):
        mean[i] = beyond[i] = 0.0
    for k in range(n_states - 1, 0, -1):
        for i in range(n):
            beyond[i] += table[k, i]  # P(N >= k)
            mean[i] += beyond[i]
        for i in range(n if d.mixture == _NEGATIVE_BINOMIAL else 0):
            d.d_eta[1, i] += beyond[i] * size[i] / (size[i] + (k - 1))
    total, n_sites = 0.0, d.log_likelihood.shape[1]
    for i in range(n):
        if d.mixture == _POISSON:
            d.d_eta[0, i] = mean[i] - size[i]
        elif d.mixture == _NEGATIVE_BINOMIAL:
            d.d_eta[0, i] = mean[i] - (size[i] + mean[i]) * share[i]
            d.d_eta[1, i] -= mean[i] * (1.0 - share[i])
        else:
            d.d_eta[0, i] = mean[i] - size[i] * (beyond[i] + table[0, i] * (1.0 - share[i]))
            d.d_eta[1, i] = table[0, i] * share[i] - d.d_eta[1, i]
        d.log_likelihood[i // n_sites, i % n_sites] = value = peak[i] - log(inverse[i])
        total += value
    return total
