"""Make lists: of what someone will choose and then like, or by the predicted rating alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from rslib.engines.threads import progress, threads
from rslib.lists.choices import Choices
from rslib.lists.histories import History, Query

SPARSE, FULL = 1 / 3, 2 / 3  # shares of all pairs that are rated
ENOUGH, RARE_SHARE = 20, 0.2  # a rare item has fewer users, and all of them at most this share
USERS_AT_ONCE = 256  # between two steps of the progress bar
NO_ITEMS = np.zeros(0, np.int32)


class Rater(Protocol):
    """What a model of ratings expects of one person."""

    def ratings(self, items: np.ndarray, clip: bool) -> np.ndarray:
        """Predict their ratings."""

    def ceilings(self) -> np.ndarray:
        """Return a quick upper bound on every item's unclipped prediction."""

    def liking(self, items: np.ndarray) -> np.ndarray:
        """Return the chance that they like each item."""


class Person(NamedTuple):
    """Someone who wants a list."""

    user: int  # or UNKNOWN
    history: History
    rater: Rater | None
    moment: float | None = None  # by default their next visit
    excluded: np.ndarray = NO_ITEMS
    named: bool = False  # their history is of favourites that they named


@dataclass
class Recommender:
    """Lists of ``n`` of the ``allowed`` items."""

    choices: Choices
    item_ids: pd.Index
    item_counts: np.ndarray
    allowed: np.ndarray
    rare_are_last: bool  # in a list by rating
    n: int
    by: str
    reasons: int
    repeats: bool | None
    n_jobs: int | None

    def lists(self, n_people: int, person: Callable[[int], Person], rated: bool) -> pd.DataFrame:
        """Return everyone's list, with the person's number as the index."""
        # Where people rate nearly everything, as in a club, what they chose says little.
        n_users = len(self.choices.histories.starts) - 1
        density = self.item_counts[self.item_counts > 0].mean() / n_users
        power = float(np.interp(density, [SPARSE, FULL], [1, 0])) if rated else 1.0
        power *= self.by == "choice"
        if power or self.reasons:
            self.choices.learn(self.n_jobs)
        entries = []
        with threads(self.n_jobs, most=min(n_people, USERS_AT_ONCE)) as for_each:
            for first in progress(range(0, n_people, USERS_AT_ONCE), "batch"):
                size = min(USERS_AT_ONCE, n_people - first)
                entries += for_each(lambda n, at=first: self._list(person(at + n), power), size)  # type: ignore[misc]
        items, values, because = zip((NO_ITEMS, np.zeros(0), []), *entries, strict=True)
        numbers = np.repeat(np.arange(n_people), [len(own) for own in items[1:]])
        ids = self.item_ids[np.concatenate(items)]
        table = pd.DataFrame({"item": ids, "rating" if rated else "score": np.concatenate(values)})
        if self.reasons:
            found = [self.item_ids[own].tolist() for reasons in because for own in reasons]
            table["because"] = pd.Series(found, dtype=object)
        return table.set_axis(numbers)

    @cached_property
    def _rare(self) -> np.ndarray:
        return are_rare(self.item_counts) & self.rare_are_last

    def _list(self, person: Person, power: float) -> tuple[np.ndarray, np.ndarray, list]:
        """Return one person's items, their predicted ratings or their scores, and the reasons."""
        user, history, rater, moment, excluded, named = person
        priors = np.ones(len(self.allowed), np.float32)
        if not (self.choices.returns if self.repeats is None else self.repeats):
            priors[history.items] = 0
        allowed = self.allowed & (priors > 0)
        allowed[excluded] = False
        queries = self.choices.queries(user, history, moment)
        if rater and not power:
            items = rare_last(rater.ceilings(), allowed, self._rare, self.n, rater)
        else:
            priors *= self.choices.themes(history) if named else 1
            items, values = self._by_choice(queries, priors, allowed, rater, power)
        if rater:
            values = rater.ratings(items, clip=True)
        because = self.choices.reasons(queries[0][0], items, self.reasons) if self.reasons else []
        return items, values, because

    def _by_choice(
        self,
        queries: list[tuple[Query, float]],
        priors: np.ndarray,
        allowed: np.ndarray,
        rater: Rater | None,
        power: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rank by the chance of choosing, to that power, times the chance of liking.

        The candidates come first. They depend on neither ``n`` nor a filter, so nor does the order.
        """

        def scored(items: np.ndarray, chances: np.ndarray) -> np.ndarray:
            return chances[items] ** power * (rater.liking(items) if rater else 1)

        candidates, chances = self.choices.chances(queries, priors, NO_ITEMS)
        scores = scored(candidates, chances)
        items, values = best(candidates[allowed[candidates]], scores[allowed[candidates]], self.n)
        if len(items) < self.n:
            others = np.setdiff1d(np.flatnonzero(allowed), candidates).astype(np.int32)
            more = scored(others, self.choices.chances(queries, priors, others)[1])
            more /= 1 + more / scores.min(initial=1)  # which keeps them below every candidate
            others, more = best(others, more, self.n - len(items))
            items, values = np.append(items, others), np.append(values, more)
        return items, values


def best(items: np.ndarray, scores: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the ``n`` best items and their scores. Of equal scores the earlier wins."""
    order = np.argsort(-scores, kind="stable")[:n]
    return items[order], scores[order]


def rare_last(
    ceilings: np.ndarray, allowed: np.ndarray, rare: np.ndarray, n: int, rater: Rater | None = None
) -> np.ndarray:
    """Return the ``n`` best items, where the ``rare`` ones only fill the end of a short list.

    With a ``rater``, the best are those with the highest predictions, and only the items whose
    ceilings give them a chance are predicted.
    """

    def exact(items: np.ndarray) -> np.ndarray:
        return rater.ratings(items, clip=False) if rater else ceilings[items]

    found = NO_ITEMS
    for group in (allowed & ~rare, allowed & rare):
        items, left = np.flatnonzero(group), n - len(found)
        if 0 < left < len(items):
            likely = items[np.argpartition(ceilings[items], -left)[-left:]]
            items = items[ceilings[items] >= exact(likely).min()]
        if left:
            found = np.append(found, best(items, exact(items), left)[0])
    return found


def are_rare(item_counts: np.ndarray) -> np.ndarray:
    """Mark the items whose few users say too little to rank them by a rating or a similarity."""
    fewest = np.quantile(item_counts, RARE_SHARE, weights=item_counts, method="inverted_cdf")
    return item_counts < min(ENOUGH, fewest)
