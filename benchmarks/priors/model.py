"""A hierarchical regression of scores on params, over all tables.

A table's coefficients are a linear function of its traits, plus a normal deviation of its own.
"""

import itertools
from typing import NamedTuple

import numpy as np

_STEPS = 25


def degrees_for(n_params, most_joint, most_alone):
    """Every product up to one total degree, and each param by itself up to another."""
    every = itertools.product(range(most_alone + 1), repeat=n_params)
    chosen = [d for d in every if sum(d) <= most_joint or np.count_nonzero(d) == 1]
    return np.array(sorted(chosen, key=sum))


class Observed(NamedTuple):
    """One table: its traits, and for each of its settings the polynomials and the response."""

    traits: np.ndarray
    basis: np.ndarray
    y: np.ndarray


class Fitted(NamedTuple):
    #: Traits by coefficients.
    mean: np.ndarray
    covariance: np.ndarray
    #: Tables by coefficients.
    deviations: np.ndarray


def fit(tables, degrees, trait_scale=0.5, n_pseudo_tables=8):
    """By expectation maximisation. Higher degrees are expected to matter less."""
    spread = np.mean([table.y.var() for table in tables])
    expected = spread * 0.1 ** degrees.sum(axis=1)
    expected[0] = 10 * spread
    n_traits = len(tables[0].traits)
    mean_variance = np.outer([3, *[trait_scale**2] * (n_traits - 1)], expected).ravel()
    mean_variance[0] = 1e4
    covariance, noise = np.diag(expected), np.full(len(tables), 0.2 * spread)
    for _ in range(_STEPS):
        precision, pull, inverses = np.diag(1 / mean_variance), 0, []
        for table, own_noise in zip(tables, noise, strict=True):
            joint = table.basis @ covariance @ table.basis.T + own_noise * np.eye(len(table.y))
            inverses.append(table.basis.T @ np.linalg.inv(joint))
            precision += np.kron(np.outer(table.traits, table.traits), inverses[-1] @ table.basis)
            pull += np.kron(table.traits, inverses[-1] @ table.y)
        mean = np.linalg.solve(precision, pull).reshape(n_traits, -1)

        deviations, total = [], n_pseudo_tables * np.diag(expected) / 3
        for i, (table, inverse) in enumerate(zip(tables, inverses, strict=True)):
            residual = table.y - table.basis @ (table.traits @ mean)
            deviation = covariance @ inverse @ residual
            doubt = covariance - covariance @ inverse @ table.basis @ covariance
            total += np.outer(deviation, deviation) + doubt
            squares = np.sum((residual - table.basis @ deviation) ** 2)
            squares += np.trace(table.basis @ doubt @ table.basis.T)
            noise[i] = (squares + 5 * noise.mean()) / (len(table.y) + 5)
            deviations.append(deviation)
        covariance = total / (len(tables) + n_pseudo_tables)
    return Fitted(mean, covariance, np.array(deviations))
