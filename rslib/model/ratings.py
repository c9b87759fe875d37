"""The lists of a model that knows ratings."""

from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from rslib.engines.arrays import UNKNOWN
from rslib.engines.embeddings import pair_scores
from rslib.engines.threads import one_blas_thread
from rslib.ids import Ids
from rslib.lists.histories import History
from rslib.model.lists import By, Model
from rslib.model.predictor import OwnRatings, Pairs, Predictor

# The chance of liking is the normal distribution function of STEEPNESS times the standard
# deviations by which a prediction lies above the mean. From benchmarks/search_lists.py.
STEEPNESS = 0.7
ROUNDING = 1e-5  # more than the relative error of a float32 product


class RatingModel(Predictor, Model):
    """The lists of every model of ratings, apart from :meth:`~rslib.model.Model.recommend`.

    Examples
    --------
    >>> train, test = rslib.chapter_split()
    >>> model = rslib.Effects().fit(train)
    >>> model.recommend_new({1: 5, 296: 4}, n=1, by="rating").round(1)
       item  rating
    0   318     4.7
    """

    _rated: ClassVar = True

    @one_blas_thread()
    def recommend_new(
        self,
        ratings: OwnRatings,
        n: int = 10,
        min_ratings: int | None = None,
        *,
        items: Ids | None = None,
        exclude: Ids | None = None,
        by: By = "choice",
        reasons: int = 0,
    ) -> pd.DataFrame:
        """List the best items, as ``recommend`` does, for someone new who gave ``ratings``.

        ``ratings`` maps items to ratings, in no order. Items that the model does not know say
        nothing about taste and are passed over, but it is an error if it knows none. The model
        does not change. If the items that they liked share a label, such as a genre, the list
        follows it. Ratings from :func:`~rslib.match_titles` also keep their ``seen`` items out.
        """
        recommender = self._recommender(n, min_ratings, items, exclude, by, reasons, repeats=False)
        newcomer, own, values = self._newcomer(ratings)
        history = History.of(own, self._standardized(values), np.full(len(own), -np.inf))
        return self._list_for_newcomer(recommender, ratings, history, _Rater(newcomer, UNKNOWN))

    def similar_items(
        self, item: int | str, n: int = 10, min_ratings: int | None = None
    ) -> pd.DataFrame:
        """List the items that are liked and disliked by the same people as this one.

        The columns are ``item`` and ``similarity``. That is the correlation, over the users, of
        their tastes for the two items, so it does not depend on how the factors are turned.
        """
        code = self._one_item(item)
        if self.item_factors_.shape[1] == 0:
            raise ValueError("This model has no factors to compare. Use SVD or BayesianMF.")
        weighted = self.item_factors_ @ np.atleast_2d(np.cov(self.user_factors_.T, ddof=0))
        sds = np.sqrt((weighted * self.item_factors_).sum(axis=1).clip(1e-150))
        similarity = weighted @ self.item_factors_[code] / (sds * sds[code])
        similarity[code] = -np.inf
        return self._most_similar(similarity, n, min_ratings)

    def _rater(self, user: int, events: np.ndarray | None) -> "_Rater":
        if user != UNKNOWN or events is None or np.isnan(events["rating"]).all():
            return _Rater(self, user)
        latest_first = np.sort(events[~np.isnan(events["rating"])], order="time")[::-1]
        items, rows = np.unique(latest_first["item"], return_index=True)
        return _Rater(self._with_newcomer(items, latest_first["rating"][rows]), user)

    def _standardized(self, ratings: np.ndarray) -> np.ndarray:
        self._check_on_scale(ratings)
        return np.nan_to_num((ratings - self.mean_) / self._sd)

    def _ceilings(self, user: int) -> np.ndarray:
        """Return a little more than this user's prediction for every item."""
        # One product is quick, but it rounds otherwise than a prediction does.
        own, items = self._user_embeddings[user], self._item_embeddings[:-1]
        rough = items[:, 1:] @ own[1:] + items[:, 0] + own[0]
        return self.mean_ + rough.astype(float) + ROUNDING * abs(rough).max()


class _Rater(NamedTuple):
    """One of a model's users, as the lists see them."""

    model: RatingModel
    user: int

    def ratings(self, items: np.ndarray, clip: bool) -> np.ndarray:
        found = self.model._unclipped(Pairs.timeless(np.full_like(items, self.user), items))
        return self.model._clipped(found) if clip else found

    def ceilings(self) -> np.ndarray:
        return self.model._ceilings(self.user)

    def liking(self, items: np.ndarray) -> np.ndarray:
        embeddings = self.model._user_embeddings, self.model._item_embeddings
        scores = pair_scores(*embeddings, np.full_like(items, self.user), items)
        return ndtr(STEEPNESS * scores / self.model._sd)
