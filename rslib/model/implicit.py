"""Lists from clicks, plays or purchases, with no ratings."""

from collections.abc import Mapping, Set
from os import PathLike
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rslib.engines.arrays import UNKNOWN, RatingArrays, counts
from rslib.engines.threads import one_blas_thread
from rslib.ids import Ids, as_series, column
from rslib.lists.histories import History
from rslib.lists.item_weights import TOGETHER
from rslib.metrics import ranking_scores
from rslib.model.base import encode_events
from rslib.model.lists import Model
from rslib.table import known_times


class Implicit(Model):
    """Lists of what people will choose next, from a table of who chose what and perhaps when.

    Ridge regressions of each item on the others, and of the next item on the latest ones, retrieve
    some candidates. So do similar users, what is popular lately, and a user's own habits. A small
    ranker orders the candidates. It starts from general weights, and learns this table's by
    replaying its histories, so there is nothing to tune. :ref:`lists` describes each part.

    A repeated pair is a return to the item, unless the rows also have the same time. A ``rating``
    column is ignored: the other models use it, in these same lists.

    Parameters
    ----------
    item_features : DataFrame, optional
        Indexed by item, as for :class:`BayesianMF`. By default it is the table's column ``genres``,
        if it has one. An item with no users is scored from these, if ``items=`` asks for it.
    n_jobs : int, optional
        The most threads to use, by default one per core. It never changes the result.

    Examples
    --------
    >>> clicks = rslib.load_movielens()[["user", "item"]]
    >>> model = rslib.Implicit().fit(clicks)
    >>> model.recommend_new([4993, 5952], n=1).join(rslib.load_movies(), on="item")["title"][0]
    'Lord of the Rings: The Return of the King, The'
    """

    def __init__(
        self, *, item_features: pd.DataFrame | None = None, n_jobs: int | None = None
    ) -> None:
        self.item_features = item_features
        self.n_jobs = n_jobs

    def fit(self, X: pd.DataFrame, y: ArrayLike | None = None) -> Self:
        """Learn from a table with the columns ``user`` and ``item``. ``y`` is ignored."""
        known_times(X)  # to refuse times that are not datetimes
        self._finish_fit(X, self._start_fit(X, None), mean=1.0, sd=1.0)
        choices = self._sorted_choices()
        distinct = choices.histories.items[choices.histories.are_latest()]
        self.item_counts_ = counts(distinct, len(self.items_))
        choices.learn(self.n_jobs)
        return self

    def score(self, X: pd.DataFrame, y: ArrayLike | None = None) -> float:
        """Return the NDCG of top tens, where every pair in ``X`` counts as a hit.

        If every user has a time there, each list is asked for at their first.
        """
        users = column(X, "user")
        is_timed = known_times(X) is not None and users.isin(users[X["time"].notna()]).all()
        return float(ranking_scores(self.recommend(users, at=X if is_timed else None), X)["ndcg"])

    @one_blas_thread()
    def recommend_new(
        self,
        chosen: Ids,
        n: int = 10,
        min_ratings: int | None = None,
        *,
        repeats: bool | None = None,
        items: Ids | None = None,
        exclude: Ids | None = None,
        reasons: int = 0,
    ) -> pd.DataFrame:
        """List the best items, as ``recommend`` does, for someone new who has ``chosen`` some.

        If the model was fitted with times, a list of ids is in the order of choosing, the latest
        last. A set, or the keys of a dict, have no order. Items that the model does not know are
        passed over, but it is an error if it knows none. The model does not change. If the items
        share a label, such as a genre, the list follows it.
        """
        recommender = self._recommender(n, min_ratings, items, exclude, "choice", reasons, repeats)
        ids = as_series(list(chosen) if isinstance(chosen, Mapping) else chosen, "item")
        codes = self._newcomers_items(ids)
        codes, choices = codes[codes != UNKNOWN], recommender.choices
        times = choices.just_after(np.zeros(0), len(codes))
        if isinstance(chosen, Mapping | Set):
            times[:] = -np.inf
        history = History.of(codes, self._standardized(codes), times)
        return self._list_for_newcomer(recommender, chosen, history, None)

    def similar_items(
        self, item: int | str, n: int = 10, min_ratings: int | None = None
    ) -> pd.DataFrame:
        r"""List the items that this one speaks for most, given how popular they are.

        The ``similarity`` is :math:`B_{ij} \sqrt{n_i / n_j}`, where :math:`B` holds the weights of
        the regression of each item on the others, and :math:`n` counts the users. Rare items come
        last, as in a list by rating.
        """
        code = self._one_item(item)
        learned = self._sorted_choices().learn(self.n_jobs)
        weights = learned.weights.rows(TOGETHER, np.array([code])).toarray()[0]
        weights *= np.sqrt(self.item_counts_[code] / self.item_counts_.clip(1))
        return self._most_similar(np.where(weights > 0, weights, -np.inf), n, min_ratings)

    def save(self, path: str | PathLike[str], *, lists: bool = True) -> None:
        if not lists:
            raise ValueError(
                "Implicit only makes lists, so lists=False would leave nothing to save."
            )
        super().save(path)

    def _encode(
        self, X: pd.DataFrame, y: ArrayLike | None
    ) -> tuple[RatingArrays, pd.Index, pd.Index]:
        return encode_events(X, np.ones(len(column(X, "user")), np.float32))
