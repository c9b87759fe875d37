"""The peers that use time, and EASE beside them.

Each method takes a training table of codes, and yields a scorer for each of its settings. A scorer
takes some users and the moments at which they want a list, and returns a row of scores for each.
"""

import itertools

import numpy as np
import pandas as pd
from list_peers import ease
from scipy import linalg, sparse

import rslib

DAY = 86_400
TALE_USERS, TALE_STEPS = 3, 50  # the fewest users of an item, and the longest history


def counts_of(train):
    places = train["user"], train["item"]
    return sparse.csr_matrix((np.ones(len(train), np.float32), places))


def popular_lately(train):
    """Each item's events before the moment, which count half as much with every half-life."""
    train = train.sort_values("time")
    times, items = train["time"].to_numpy(), train["item"].to_numpy()

    def scorer(half_life):
        def scores(users, moments):
            rows = np.zeros((len(users), items.max() + 1), np.float32)
            counts, done = np.zeros(rows.shape[1]), 0
            for n in np.argsort(moments):
                if (end := np.searchsorted(times, moments[n])) > done:
                    faded = 0.5 ** ((times[end - 1] - times[done:end]) / half_life)
                    counts *= 0.5 ** ((times[end - 1] - times[max(0, done - 1)]) / half_life)
                    counts += np.bincount(items[done:end], faded, len(counts))
                rows[n], done = counts, end
            return rows

        return scores

    return [scorer(days * DAY) for days in (0.25, 1, 4, 16, 64, 256, np.inf)]


def own_most_bought(train):
    """A user's own count of each item. Popularity breaks the ties."""
    X = counts_of(train)
    popularity = np.asarray(X.sum(axis=0)) / len(train)
    return [lambda users, moments: X[users].toarray() + popularity]


def tuned_ease(train):
    X = counts_of(train).sign()
    for penalty in (50, 200, 800):
        scores = ease(X, penalty)
        yield lambda users, moments, scores=scores: scores(X[users], True)


def tale(train):
    """TALE (Park et al. 2025): a ridge regression of each event on those before it.

    An earlier event counts less as time passes, down to a floor, and popular items count less.
    The paper takes popularity in a window around each event, and we take it over the whole table.
    """
    X = counts_of(train)
    counts = np.asarray(X.sum(axis=0)).ravel()
    core = np.flatnonzero(counts >= TALE_USERS)
    ordered = train.sample(frac=1, random_state=0).sort_values(["user", "time"], kind="stable")
    users, items, times = (ordered[name].to_numpy() for name in ("user", "item", "time"))
    ages = ordered.groupby("user").cumcount(ascending=False).to_numpy()
    gaps = np.diff(times)[np.diff(users) == 0]
    shape = len(items), X.shape[1]
    targets = sparse.csr_matrix((np.ones(len(items), np.float32), (range(len(items)), items)))

    def sources(fading, floor):
        parts = []
        for lag in range(1, TALE_STEPS + 1):
            rows = lag + np.flatnonzero(users[lag:] == users[:-lag])
            weights = np.exp((times[rows - lag] - times[rows]) / fading).clip(floor)
            parts.append((weights.astype(np.float32), rows, items[rows - lag]))
        weights, *places = map(np.concatenate, zip(*parts, strict=True))
        return sparse.csr_matrix((weights, places), shape)[:, core]

    def scorer(B, steps):
        recent = ages < TALE_STEPS
        places = users[recent], items[recent]
        inputs = sparse.csr_matrix((np.exp(-ages[recent] / steps), places), X.shape)[:, core]

        def scores(some, moments):
            rows = np.full((len(some), X.shape[1]), -1e9, np.float32)
            rows[:, core] = inputs[some].astype(np.float32) @ B
            return rows

        return scores

    for multiple in (1, 8):  # of the median time between a user's events
        S = sources(multiple * np.median(gaps[gaps > 0]), floor=0.1)
        gram, right = (S.T @ S).toarray(), (S.T @ targets[:, core]).toarray()
        for penalty in (10, 100, 1_000):
            system = gram.copy()
            system.flat[:: len(core) + 1] += penalty
            B = np.ascontiguousarray(linalg.solve(system, right, assume_a="pos", overwrite_a=True))
            for power, steps in itertools.product((0, 0.2), (1, 3, 10)):
                scale = counts[core].clip(1).astype(np.float32) ** -power
                yield scorer(B * scale if power else B, steps)


METHODS = {
    "Popular lately": popular_lately,
    "Own most bought": own_most_bought,
    "EASE": tuned_ease,
    "TALE": tale,
}


class Task:
    """A training table as codes, and the users to whom lists are due, each at their moment."""

    def __init__(self, train, test, repeats):
        users, self.user_ids = pd.factorize(train["user"], sort=True)
        items, self.item_ids = pd.factorize(train["item"], sort=True)
        self.train = pd.DataFrame({"user": users, "item": items, "time": _seconds(train["time"])})
        moments = test[test["user"].isin(self.user_ids)].groupby("user")["time"].min()
        self.users, self.moments = self.user_ids.get_indexer(moments.index), _seconds(moments)
        self.barred = None if repeats else counts_of(self.train)

    def lists(self, scorer):
        best = []
        for part in np.array_split(np.arange(len(self.users)), 1 + len(self.users) // 1_000):
            scores = np.asarray(scorer(self.users[part], self.moments[part]), np.float32)
            if self.barred is not None:
                scores[self.barred[self.users[part]].nonzero()] = -np.inf
            top = np.argpartition(-scores, 10)[:, :10]
            best.append(np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 1)), 1))
        users, items = (
            self.user_ids[self.users].repeat(10),
            self.item_ids[np.ravel(np.vstack(best))],
        )
        return pd.DataFrame({"user": users, "item": items})


def _seconds(times):
    return (times - pd.Timestamp(0)).dt.total_seconds().to_numpy()


def tuned_lists(method, train, test, split, repeats):
    """Choose a method's settings on a split of the training set, refit it, and return its lists."""
    learn, validation = split(train)
    validation = validation[validation["user"].isin(validation["user"].unique()[:3_000])]
    trial, final = Task(learn, validation, repeats), Task(train, test, repeats)
    ndcgs = [rslib.ranking_scores(trial.lists(s), validation)["ndcg"] for s in method(trial.train)]
    return final.lists(next(itertools.islice(method(final.train), np.argmax(ndcgs), None)))
