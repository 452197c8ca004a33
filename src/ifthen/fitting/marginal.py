"""The likelihood of a pooled fit, with each person's values integrated out by adaptive Gauss-Hermite quadrature.

A pooled parameter is low + (high - low) / (1 + exp(-z)), where z = mean + spread * u and each person's u is standard
normal. A point holds the objective's unknowns, with the mean of z in place of a pooled one; then each pooled
parameter's spread; and last the log of the noise's SD. The loss is minus the log-likelihood.

The nodes lie around each person's mode, shifted and stretched to the posterior's mean and covariance as the last
quadrature found them. The gradient is the posterior mean of the joint gradient (Fisher's identity), taken along
the line on which the mode follows the point; that spares it the cancellation of large terms when ratings are
precise. The information is that of the mixed model which is linear in the theory's exact slopes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from ifthen.arithmetic import Array
from ifthen.fitting.noise import Noise
from ifthen.fitting.prediction import Predictor
from ifthen.fitting.unknowns import GIVEN_MARGIN, Unknowns

# Nodes on each axis, from coarse to fine, by the number of pooled parameters that act together. The
# finest rule only checks the one before it.
_RUNGS = {1: (5, 11, 25, 51, 101), 2: (5, 9, 15), 3: (3, 5, 7), 4: (3, 4), 5: (3, 4)}
_DRAWS = (128, 512)  # nodes in all, for more than those
_COHORT_RATINGS, _COHORT_POINTS = 2**12, 2**18  # that are worked on at once; a point is a rating at a node
_MODE_STEPS, _MODE_SETTLED = 15, 1e-3  # the second is the squared length of a step, in posterior SDs
_RESCALING = (0.4, 3.0)  # limits on the factor by which one quadrature may change the variance of the next
# The most by which a regular posterior's mean and SD are off those at its mode, in its own SDs.
_REGULAR = 0.7


class Rule(NamedTuple):
    """A quadrature rule for a standard normal distribution."""

    nodes: Array  # (nodes, axes)
    log_weights: Array


@cache
def rules(axes: int) -> list[Rule]:
    """Gauss-Hermite grids of growing size. Where those would be too large, fixed draws take their place."""
    found = []
    for size in _RUNGS.get(axes, ()):
        nodes, weights = np.polynomial.hermite_e.hermegauss(size)
        grid = np.array(list(product(range(size), repeat=axes)))
        found.append(Rule(nodes[grid], np.log(weights / weights.sum())[grid].sum(axis=1)))
    for size in () if found else _DRAWS:
        half = np.random.default_rng(0).normal(size=(size // 2, axes))
        half = np.linalg.qr(half)[0] * len(half) ** 0.5  # so that the first three moments are exact
        found.append(Rule(np.vstack([half, -half]), np.full(size, -np.log(size))))
    return found


@dataclass(frozen=True)
class Pooling:
    """What all people have in common. Pooled parameters that never meet in a prediction are integrated apart."""

    noise: Noise
    size: int  # of a point
    pooled: Array  # places among the theory's parameters
    ranges: Array  # (2, parameters)
    cluster: Array  # of each pooled parameter
    rules: Sequence[Rule]  # from coarse to fine, each with an axis for every pooled parameter

    def values(self, place: int, z: Array) -> tuple[Array, Array]:
        """The parameter at this place among the theory's, given its log odds; and its derivatives."""
        (low, high), share = self.ranges[:, place], 1 / (1 + np.exp(-np.clip(z, -40, 40)))
        rise = (high - low) * (1 - 2 * GIVEN_MARGIN) * share
        return low + (high - low) * GIVEN_MARGIN + rise, rise * (1 - share)


class Placement(NamedTuple):
    """Where a cohort's nodes go. The first axis of each array is the person."""

    mode: Array  # (people, pooled): the likeliest u
    follow: Array  # (people, pooled, front): its derivative by the point
    regular: Array  # (people,): whether the posterior is nearly normal
    # The posterior's mean and the Cholesky factor of its covariance. If it is regular, they are in units of the
    # normal approximation at the mode, which follows any step. A mode that may jump or lie on a plateau is no guide.
    centre: Array  # (people, pooled)
    scale: Array  # (people, pooled, pooled)
    memory: Sequence[Array]  # see Predictor.memory


class Integral(NamedTuple):
    """A cohort at a point."""

    loss: float
    placement: Placement  # for the next quadrature
    u: Array  # (nodes, people, pooled)
    weights: Array  # (nodes, people, clusters): the posterior over the nodes
    values: Array  # (nodes, ratings): the predictions
    slopes: Array  # (nodes, ratings, parameters): by z for a pooled parameter
    losses: tuple[Array, Array, Array]  # see Noise.losses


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

    def log_odds(self, point: Array, u: Array) -> Iterator[tuple[int, Array]]:
        """Each pooled parameter's place among the theory's, and its z (nodes, ratings)."""
        pooled = self.pooling.pooled
        for j, place in enumerate(pooled.tolist()):
            yield (
                place,
                point[self.slots[:, place]] + (point[j - 1 - len(pooled)] * u[..., j])[:, self.person],
            )

    def predict(self, point: Array, u: Array, memory: Sequence[Array], wanted: Array) -> tuple[Array, Array]:
        """The predictions (nodes, ratings) that are `wanted`, and their slopes: by z for a pooled parameter."""
        inputs, rates = np.repeat(point[self.slots][None], len(u), axis=0), {}
        for place, z in self.log_odds(point, u):
            inputs[..., place], rates[place] = self.pooling.values(place, z)
        values, slopes = self.predictor.at(inputs, memory, wanted)
        for place, rate in rates.items():
            slopes[..., place] *= rate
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
            values, slopes = self.predict(point, trial[None], memory, weights > 0)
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

    def integral(
        self,
        rule: Rule,
        point: Array,
        last: Placement | None,
        shares: Array,
        weights: Array,
        sd: float,
        everything: bool,
    ) -> Integral:
        """Ratings without weight are predicted only if `everything` is."""
        pooling, count, unit = self.pooling, len(self.people), np.eye(len(self.pooling.pooled))
        origin = np.zeros((count, len(unit)))
        last = last or Placement(
            origin, origin, np.ones(count, bool), origin, np.tile(unit, (count, 1, 1)), ()
        )
        mode, curvature = self._modes(point, last.mode, shares, weights, sd)
        root, regular = np.linalg.cholesky(np.linalg.inv(curvature)), last.regular[:, None]
        centre = np.where(regular, mode + np.einsum("pij,pj->pi", root, last.centre), last.centre)
        scale = np.where(regular[..., None], root @ last.scale, last.scale)
        u = centre + np.einsum("pij,kj->kpi", scale, rule.nodes)
        same_rule = last.memory and len(last.memory[0]) == len(u) * len(self.ratings)
        memory = last.memory if same_rule else self.predictor.memory(len(u))
        values, slopes = self.predict(point, u, memory, everything | (weights > 0))
        losses = pooling.noise.losses(values, shares, sd)
        loss = weights * losses[0]
        if not np.isfinite(loss.sum() + slopes.sum()):  # where the theory has no answer, nobody is
            broken = ~np.isfinite(loss + slopes.sum(axis=2))
            loss[broken], values[broken], slopes[broken] = np.inf, 0.5, 0
            losses = pooling.noise.losses(values, shares, sd)
        clusters = pooling.cluster.max() + 1
        places = (np.arange(len(u))[:, None] * count + self.person) * clusters + self.cluster
        logs = -np.bincount(places.ravel(), loss.ravel(), len(u) * count * clusters).reshape(
            len(u), count, -1
        )
        density = np.log(np.einsum("pii->pi", scale)) + (rule.nodes[:, None] ** 2 - u**2) / 2
        logs += density @ np.eye(clusters)[pooling.cluster] + rule.log_weights[:, None, None]
        peak = logs.max(axis=0)
        posterior = np.exp(logs - peak)
        total = posterior.sum(axis=0)
        posterior, loss = np.nan_to_num(posterior / total), -(peak + np.log(total)).sum()
        placement = Placement(
            mode, last.follow, *self._adapted(rule, posterior, centre, scale, mode, root), memory
        )
        return Integral(float(loss), placement, u, posterior, values, slopes, losses)

    def _adapted(
        self, rule: Rule, posterior: Array, centre: Array, scale: Array, mode: Array, root: Array
    ) -> tuple[Array, Array, Array]:
        """The next Placement's `regular`, `centre` and `scale`, from the posterior over the present nodes."""
        cluster, nodes = self.pooling.cluster, rule.nodes[:, None]
        weights = posterior[..., cluster]
        mean = (weights * nodes).sum(axis=0)
        covariance = np.einsum("kpi,kpj->pij", weights * (nodes - mean), nodes - mean)
        sizes, axes = np.linalg.eigh(covariance * (cluster[:, None] == cluster))
        # Only half way, since a coarse rule would else swing between the two humps of a posterior.
        centre, sizes = centre + np.einsum("pij,pj->pi", scale, mean) / 2, np.abs(sizes) ** 0.5
        scale = scale @ np.linalg.cholesky(axes * np.clip(sizes, *_RESCALING)[:, None] @ axes.swapaxes(1, 2))
        relative = np.linalg.solve(root, np.dstack([centre - mode, scale]))
        # A posterior that the nodes have lost starts again from its mode.
        lost = (np.abs(mean) > 0.9 * rule.nodes.max()).any(axis=1) | ~weights.any(axis=(0, 2))
        relative[lost] = normal = np.eye(len(cluster), len(cluster) + 1, 1)
        regular = np.asarray((np.abs(relative - normal) < _REGULAR).all(axis=(1, 2)))
        chosen = np.where(regular[:, None, None], relative, np.dstack([centre, scale]))
        return regular, chosen[..., 0], chosen[..., 1:]

    def derivatives(
        self, point: Array, at: Integral, shares: Array, weights: Array
    ) -> tuple[Array, Array, Array]:
        """The gradient (people, front) and information (people, front, front) of each person's loss; and `follow`."""
        noise, count, pooled = self.pooling.noise, len(self.people), self.pooling.pooled
        shared, spreads = self.fronts.shape[1], point[-1 - len(pooled) : -1]
        width, places = shared + len(pooled), self.person[:, None] * (shared + len(pooled)) + self.seats
        posterior, (_, slope, bend) = at.weights[:, self.person, self.cluster], at.losses
        pull, error = posterior * slope, at.values - shares
        by_spread = [at.slopes[..., place] * at.u[..., j][:, self.person] for j, place in enumerate(pooled)]

        def by_terms(factors: Array, by_sd: Array) -> Array:
            """The sum over the nodes of these factors times the predictions' derivatives by each rating's terms."""
            own = (factors.T[:, None] @ at.slopes.swapaxes(0, 1))[:, 0]
            wider = [np.einsum("kr,kr->r", factors, each) for each in by_spread]
            return np.column_stack([own, *wider, by_sd, own[:, pooled] * spreads])

        by_sd = (noise.has_density(shares) - np.einsum("kr,kr->r", pull, error)) * noise.has_sd
        scores = weights[:, None] * by_terms(pull, by_sd)
        gradient = np.bincount(places.ravel(), scores.ravel(), count * width).reshape(count, width)
        gradient[:, shared:] += (at.weights[..., self.pooling.cluster] * at.u).sum(axis=0)
        rows = by_terms(posterior, 0 * by_sd) * np.sqrt(weights * (posterior * bend).sum(axis=0))[:, None]
        local, log_sd = rows[:, :, None] * rows[:, None], -1 - len(pooled)
        local[:, log_sd, log_sd] = 2 * weights * noise.has_density(shares)
        pairs = places[:, :, None] * width + self.seats[:, None]
        joint = np.bincount(pairs.ravel(), local.ravel(), count * width**2).reshape(count, width, width)
        variance = np.linalg.inv(joint[:, shared:, shared:] + np.eye(len(pooled)))
        follow = -variance @ joint[:, shared:, :shared]
        information = joint[:, :shared, :shared] + joint[:, :shared, shared:] @ follow
        # As a factor on u, a spread has had half of its information. The other half is in the posterior's width.
        own = self.seats[np.searchsorted(self.person, np.arange(count)), 2 * log_sd + 1 : log_sd]
        narrowing = (1 - np.einsum("pii->pi", variance)) / spreads
        information[np.arange(count)[:, None], own, own] += np.nan_to_num(narrowing**2)
        return (
            gradient[:, :shared] + np.einsum("pu,puf->pf", gradient[:, shared:], follow),
            information,
            follow,
        )


def cohorts(unknowns: Unknowns) -> list[Cohort]:
    objective, pooled, person = unknowns.objective, unknowns.pooled, unknowns.design.codes("person")
    predictor, prompt = objective.predictor, objective.predictor.prompt
    reads = np.array([[each.depends_on(j) for j in pooled] for each in predictor.predictions])
    cluster = np.arange(len(pooled))
    for together in filter(np.any, reads):
        cluster[np.isin(cluster, cluster[together])] = cluster[together].min()
    cluster = np.unique(cluster, return_inverse=True)[1]
    axis = np.array([np.count_nonzero(cluster[:j] == cluster[j]) for j in range(len(pooled))])
    ladder = [Rule(nodes[:, axis], log_weights) for nodes, log_weights in rules(int(axis.max()) + 1)]
    size = len(objective.default) + len(pooled) + 1
    pooling = Pooling(objective.noise, size, pooled, unknowns.theory.ranges[::2], cluster, ladder)
    of_rating = cluster[reads.argmax(axis=1)][prompt]
    order, counts = np.argsort(person, kind="stable"), np.bincount(person)
    batch = ((np.cumsum(counts) - counts) // min(_COHORT_RATINGS, _COHORT_POINTS // len(ladder[-1].nodes)))[
        person[order]
    ]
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
