"""The likelihood of a pooled fit, with each person's values integrated out by adaptive Gauss-Hermite quadrature.

A pooled parameter is low + (high - low) / (1 + exp(-z)), where z = mean + spread * u and each person's u is standard
normal. A point holds the objective's unknowns, with the mean of z in place of a pooled one; then each pooled
parameter's spread; and last the log of the noise's SD. The loss is minus the log-likelihood.

The gradient is the posterior mean of the joint gradient (Fisher's identity). The Hessian is the posterior mean of
the joint Hessian minus the joint gradient's covariance (Louis's). Both are taken along the line on which each
person's likeliest u follows the point, which spares them the cancellation of large terms when ratings are precise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from ifthen.arithmetic import Array
from ifthen.fitting.noise import Noise
from ifthen.fitting.prediction import Predictor
from ifthen.fitting.unknowns import GIVEN_MARGIN, Unknowns

_NODES = {1: 11, 2: 5, 3: 4, 4: 3, 5: 3}  # on each axis, by the number of pooled parameters that act together
_DRAWS = 256  # nodes for more than those
_COHORT_POINTS = 2**16  # ratings times nodes that are worked on at once, within the processor's cache
_MODE_STEPS, _MODE_SETTLED = 40, 1e-3  # the second is the squared length of a step, in posterior SDs
_DIFFERENCE = (
    1e-4  # the step in z, or the share of a range, over which a theory's second derivatives are taken
)


@cache
def quadrature(dimensions: int) -> tuple[Array, Array]:
    """Nodes (count, dimensions) for a standard normal distribution, and the logs of their weights."""
    if dimensions not in _NODES:
        half = np.random.default_rng(0).normal(size=(_DRAWS // 2, dimensions))
        half = np.linalg.qr(half)[0] * len(half) ** 0.5  # so that the first three moments are exact
        return np.vstack([half, -half]), np.full(_DRAWS, -np.log(_DRAWS))
    nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES[dimensions])
    grid = np.array(list(product(range(len(nodes)), repeat=dimensions)))
    return nodes[grid], np.log(weights / weights.sum())[grid].sum(axis=1)


@dataclass(frozen=True)
class Pooling:
    """What all people have in common. Pooled parameters that never meet in a prediction are integrated apart."""

    noise: Noise
    size: int  # of a point
    pooled: Array  # places among the theory's parameters
    ranges: Array  # (2, parameters)
    cluster: Array  # of each pooled parameter
    nodes: Array  # (nodes, pooled)
    log_weights: Array  # (nodes,)

    def values(self, z: Array) -> tuple[Array, Array]:
        """The pooled parameters at these log odds (..., pooled), and their derivatives."""
        (low, high), share = self.ranges[:, self.pooled], 1 / (1 + np.exp(-np.clip(z, -40, 40)))
        width = (high - low) * (1 - 2 * GIVEN_MARGIN)
        return low + (high - low) * GIVEN_MARGIN + width * share, width * share * (1 - share)


class Standing(NamedTuple):
    """A cohort at a point. The first axis of each array is the person, except in `weights`."""

    loss: float
    mode: Array  # (people, pooled): the likeliest u
    u: Array  # (nodes, people, pooled)
    weights: Array  # (nodes, people, clusters): the posterior over the nodes
    values: Array  # (nodes, ratings): the predictions
    slopes: Array  # (nodes, ratings, parameters): by z for a pooled parameter
    memory: Sequence[Array]


@dataclass(frozen=True)
class Cohort:
    """Some people with their ratings, which are sorted by person.

    A rating's terms are its parameters' unknowns, the spreads, the log SD and its person's u. `seats` places them
    in the person's front, which holds the point's entries `fronts` and last the u.
    """

    pooling: Pooling
    ratings: Array  # places in the design
    people: Array
    person: Array  # of each rating, as a place in `people`
    cluster: Array  # of each rating
    slots: Array
    predictor: Predictor
    seats: Array  # (ratings, terms)
    fronts: Array  # (people, widest front), filled up with `pooling.size`

    def inputs(self, point: Array, u: Array) -> Array:
        """Each rating's parameters (nodes, ratings, parameters), with z for a pooled one."""
        pooled = self.pooling.pooled
        inputs = np.repeat(point[self.slots][None], len(u), axis=0)
        inputs[..., pooled] += point[-1 - len(pooled) : -1] * u[:, self.person]
        return inputs

    def predict(self, inputs: Array, memory: Sequence[Array] | None = None) -> tuple[Array, Array]:
        pooled, inputs = self.pooling.pooled, inputs.copy()
        inputs[..., pooled], rates = self.pooling.values(inputs[..., pooled])
        values, slopes = self.predictor.at(inputs, memory)
        slopes[..., pooled] *= rates
        return values, slopes

    def _by_person(self, values: Array) -> Array:
        """Sums over each person's ratings, which are the first axis."""
        return np.asarray(np.add.reduceat(values, np.searchsorted(self.person, np.arange(len(self.people)))))

    def _modes(
        self, point: Array, start: Array, shares: Array, weights: Array, sd: float
    ) -> tuple[Array, Array]:
        """Each person's likeliest u, by damped Gauss-Newton steps, and the curvature there."""
        pooled, memory = self.pooling.pooled, self.predictor.memory(1)
        spreads, unit = point[-1 - len(pooled) : -1], np.eye(len(pooled))
        mode, step, best = np.zeros_like(start), start.copy(), np.full(len(start), np.inf)
        curvature = np.tile(unit, (len(start), 1, 1))
        for _ in range(_MODE_STEPS):
            trial = mode + step
            values, slopes = self.predict(self.inputs(point, trial[None]), memory)
            loss, slope, bend = self.pooling.noise.losses(values[0], shares, sd)
            by_u = slopes[0][:, pooled] * spreads
            cost = self._by_person(weights * loss + 0 * by_u.sum(axis=1)) + (trial**2).sum(axis=1) / 2
            better = cost < best
            gradient = self._by_person((weights * slope)[:, None] * by_u) + trial
            own = self._by_person((weights * bend)[:, None, None] * by_u[:, :, None] * by_u[:, None]) + unit
            mode[better], best[better], curvature[better] = trial[better], cost[better], own[better]
            step *= 0.3
            step[better] = -np.linalg.solve(own[better], gradient[better, :, None])[..., 0]
            if np.einsum("pi,pij,pj->p", step, curvature, step).max() < _MODE_SETTLED:
                break
        return mode + step, curvature

    def standing(
        self,
        point: Array,
        start: Array | None,
        memory: Sequence[Array] | None,
        shares: Array,
        weights: Array,
        sd: float,
    ) -> Standing:
        """The quadrature around each person's mode, whose search begins at `start`."""
        pooling, count = self.pooling, len(self.people)
        start = np.zeros((count, len(pooling.pooled))) if start is None else start
        mode, curvature = self._modes(point, start, shares, weights, sd)
        root = np.linalg.cholesky(np.linalg.inv(curvature))
        u = mode + np.einsum("pij,kj->kpi", root, pooling.nodes)
        memory = memory or self.predictor.memory(len(u))
        values, slopes = self.predict(self.inputs(point, u), memory)
        loss = weights * pooling.noise.losses(values, shares, sd)[0]
        if not np.isfinite(loss.sum() + slopes.sum()):  # where the theory has no answer, nobody is
            broken = ~np.isfinite(loss + slopes.sum(axis=2))
            loss[broken], values[broken], slopes[broken] = np.inf, 0.5, 0
        clusters = pooling.cluster.max() + 1
        places = (np.arange(len(u))[:, None] * count + self.person) * clusters + self.cluster
        logs = -np.bincount(places.ravel(), loss.ravel(), len(u) * count * clusters).reshape(
            len(u), count, -1
        )
        density = np.log(np.einsum("pii->pi", root)) + (pooling.nodes[:, None] ** 2 - u**2) / 2
        logs += density @ np.eye(clusters)[pooling.cluster] + pooling.log_weights[:, None, None]
        peak = logs.max(axis=0)
        posterior = np.exp(logs - peak)
        total = posterior.sum(axis=0)
        return Standing(
            -float((peak + np.log(total)).sum()), mode, u, posterior / total, values, slopes, memory
        )

    def _terms(self, point: Array, at: Standing, slopes: Array) -> Array:
        """A derivative by a rating's parameters, as one by its terms (nodes, ratings, terms). The log SD's is 0."""
        pooled = slopes[..., self.pooling.pooled]
        spreads, none = point[-1 - pooled.shape[2] : -1], np.zeros((*slopes.shape[:2], 1))
        return np.concatenate([slopes, pooled * at.u[:, self.person], none, pooled * spreads], axis=2)

    def derivatives(
        self, point: Array, at: Standing, shares: Array, weights: Array, sd: float, follow: Array | None
    ) -> tuple[Array, Array | None, Array]:
        """The gradient (people, front) and the Hessian (people, front, front) of each person's loss, by the point.

        Last comes how each person's mode follows the point. If that is given, there is no Hessian.
        """
        noise, count, pooled = self.pooling.noise, len(self.people), len(self.pooling.pooled)
        width, log_sd = self.fronts.shape[1] + pooled, self.slots.shape[1] + pooled
        _, slope, bend = noise.losses(at.values, shares, sd)
        jacobian, error = self._terms(point, at, at.slopes), at.values - shares
        scores = jacobian * (weights * slope)[..., None]
        scores[..., log_sd] = weights * (noise.has_density(shares) - error * slope) * noise.has_sd
        posterior, places = (
            at.weights[:, self.person, self.cluster],
            self.person[:, None] * width + self.seats,
        )
        mean = np.einsum("kr,krt->rt", posterior, scores)
        gradient = np.bincount(places.ravel(), mean.ravel(), count * width).reshape(count, width)
        gradient[:, -pooled:] += (at.weights[..., self.pooling.cluster] * at.u).sum(axis=0)
        hessian = None
        if follow is None:
            local = self._expected_hessian(
                point, at, jacobian, error, posterior * weights * np.array([slope, bend])
            )
            pairs = places[:, :, None] * width + self.seats[:, None]
            joint = np.bincount(pairs.ravel(), local.ravel(), count * width**2).reshape(count, width, width)
            joint[:, -pooled:, -pooled:] += np.eye(pooled)
            # Any slope would do in exact integration, so a posterior that is not concave is simply taken as flat.
            sizes, axes = np.linalg.eigh(joint[:, -pooled:, -pooled:])
            inverse = axes / np.maximum(sizes, 1)[:, None] @ axes.swapaxes(1, 2)
            follow = -inverse @ joint[:, -pooled:, :-pooled]
            along = np.concatenate([np.tile(np.eye(width - pooled), (count, 1, 1)), follow], axis=1)
            spread = self._centred_scores(at, scores, places, width) @ along
            hessian = along.swapaxes(1, 2) @ joint @ along - spread.swapaxes(1, 2) @ spread
        return gradient[:, :-pooled] + np.einsum("pu,puf->pf", gradient[:, -pooled:], follow), hessian, follow

    def _expected_hessian(
        self, point: Array, at: Standing, jacobian: Array, error: Array, weighted: Array
    ) -> Array:
        """The posterior mean of each rating's Hessian by its terms. `weighted` holds the loss's two derivatives."""
        (slope, bend), pooled, parameters = weighted, self.pooling.pooled, self.slots.shape[1]
        log_sd, spreads = parameters + len(pooled), point[-1 - len(pooled) : -1]
        rows = jacobian * bend[..., None]
        local = rows.transpose(1, 2, 0) @ jacobian.transpose(1, 0, 2)
        if self.pooling.noise.has_sd:
            local[:, log_sd] = local[:, :, log_sd] = -np.einsum("kr,krt->rt", slope + error * bend, jacobian)
            local[:, log_sd, log_sd] = (error * (slope + error * bend)).sum(axis=0)
        inputs, (low, high) = self.inputs(point, at.u), self.pooling.ranges
        for j in range(parameters):
            step = _DIFFERENCE * (high[j] - low[j]) * np.where(inputs[..., j] < (low[j] + high[j]) / 2, 1, -1)
            step = np.full(step.shape, _DIFFERENCE) if j in pooled else step
            moved = inputs.copy()
            moved[..., j] += step
            change = np.nan_to_num(self.predict(moved, at.memory)[1] - at.slopes, posinf=0, neginf=0)
            change, scale = self._terms(point, at, change), slope / step
            own = np.einsum("kr,krt->rt", scale, change)
            local[:, j] += own
            for place in np.flatnonzero(pooled == j):
                spread, u = parameters + place, log_sd + 1 + place
                local[:, spread] += np.einsum("kr,krt->rt", scale * at.u[:, self.person, place], change)
                local[:, u] += own * spreads[place]
                mixed = (slope * at.slopes[..., j]).sum(axis=0)  # z is a product of the spread and u
                local[:, spread, u] += mixed
                local[:, u, spread] += mixed
        return np.asarray((local + local.swapaxes(1, 2)) / 2)

    def _centred_scores(self, at: Standing, scores: Array, places: Array, width: int) -> Array:
        """Rows (people, nodes * clusters, front) whose products sum to the covariance of the joint gradient."""
        nodes, count, clusters = at.weights.shape
        block = count * width
        places = (np.arange(nodes)[:, None, None] * clusters + self.cluster[:, None]) * block + places
        totals = np.bincount(places.ravel(), scores.ravel(), nodes * clusters * block)
        totals, weights = totals.reshape(nodes, clusters, count, width), at.weights.swapaxes(1, 2)[..., None]
        for place, cluster in enumerate(self.pooling.cluster):
            totals[:, cluster, :, width - at.u.shape[2] + place] += at.u[..., place]
        centred = (totals - (weights * totals).sum(axis=0)) * weights**0.5
        return np.asarray(centred.reshape(-1, count, width).swapaxes(0, 1))


def cohorts(unknowns: Unknowns) -> list[Cohort]:
    objective, pooled, person = unknowns.objective, unknowns.pooled, unknowns.design.codes("person")
    predictor, prompt = objective.predictor, objective.predictor.prompt
    reads = np.array([[each.depends_on(j) for j in pooled] for each in predictor.predictions])
    cluster = np.arange(len(pooled))
    for together in filter(np.any, reads):
        cluster[np.isin(cluster, cluster[together])] = cluster[together].min()
    cluster = np.unique(cluster, return_inverse=True)[1]
    axis = np.array([np.count_nonzero(cluster[:j] == cluster[j]) for j in range(len(pooled))])
    nodes, log_weights = quadrature(int(axis.max()) + 1)
    size = len(objective.default) + len(pooled) + 1
    pooling = Pooling(
        objective.noise, size, pooled, unknowns.theory.ranges[::2], cluster, nodes[:, axis], log_weights
    )
    of_rating = cluster[reads.argmax(axis=1)][prompt]
    order, counts = np.argsort(person, kind="stable"), np.bincount(person)
    batch = ((np.cumsum(counts) - counts) * len(nodes) // _COHORT_POINTS)[person[order]]
    found = []
    for ratings in np.split(order, np.flatnonzero(np.diff(batch)) + 1):
        people, own = np.unique(person[ratings], return_inverse=True)
        slots = objective.sparsity.slots[ratings].astype(np.intp)
        part = Predictor.of(predictor.predictions, prompt[ratings], predictor.given[ratings])
        layout = _fronts(own, slots, len(pooled), size)
        found.append(Cohort(pooling, ratings, people, own, of_rating[ratings], slots, part, *layout))
    return found


def _fronts(person: Array, slots: Array, pooled: int, size: int) -> tuple[Array, Array]:
    """A cohort's `seats` and `fronts`."""
    terms = np.column_stack([slots, np.tile(np.arange(size - 1 - pooled, size), (len(slots), 1))])
    pairs, places = np.unique(person[:, None] * size + terms, return_inverse=True)
    seat = np.arange(len(pairs)) - np.searchsorted(pairs // size, pairs // size)
    fronts = np.full((person.max() + 1, seat.max() + 1), size)
    fronts[pairs // size, seat] = pairs % size
    of_u = np.tile(fronts.shape[1] + np.arange(pooled), (len(slots), 1))
    return np.column_stack([seat[places.reshape(terms.shape)], of_u]), fronts
