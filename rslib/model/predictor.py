"""Predict ratings from biases and factors, for known users and for newcomers."""

from collections.abc import Mapping
from copy import copy
from typing import Annotated, Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from rslib.engines.arrays import UNKNOWN, RatingArrays, sum_of_squares
from rslib.engines.embeddings import pair_scores
from rslib.engines.sampler.levels import WHOLE_SCALE
from rslib.engines.threads import one_blas_thread
from rslib.ids import Ids, as_series, column, locate
from rslib.metrics import rmse
from rslib.model.base import BaseModel, encode
from rslib.table import check_scale, rating_values

OwnRatings: TypeAlias = Mapping[Any, float] | pd.Series


class Pairs(NamedTuple):
    """What is asked about: a table, which may hold times, and its users' and items' codes."""

    table: pd.DataFrame
    users: np.ndarray
    items: np.ndarray

    @classmethod
    def timeless(cls, users: np.ndarray, items: np.ndarray) -> Self:
        """Ask about these codes at no particular time."""
        return cls(pd.DataFrame(index=range(len(users))), users, items)


class Predictor(RegressorMixin, BaseModel):
    r"""The predictions of every model of ratings.

    It predicts :math:`\hat y_{ui} = \mu + a_u + b_i + \mathbf p_u \cdot \mathbf q_i`, plus
    a term for the time if it has one. A user or an item that it has not seen is predicted from
    what is known about the other. With ``clip=True``, predictions stay within the range of the
    training ratings.

    Attributes
    ----------
    mean_ : float
    user_bias_ : ndarray
    item_bias_ : ndarray
    user_factors_ : ndarray
    item_factors_ : ndarray
    rating_range_ : ndarray
        The lowest and the highest training rating, or else the ``scale``.

    Examples
    --------
    >>> train, test = rslib.chapter_split()
    >>> model = rslib.Effects().fit(train)
    >>> model.explain_new({1: 5, 296: 4}, 318).loc[318].round(1).to_dict()
    {'mean': 3.6, 'user': 0.1, 'item': 1.0, 'taste': 0.0, 'time': 0.0}
    """

    clip: bool
    scale: tuple[float, float] | None
    mean_: float
    rating_range_: Annotated[np.ndarray, 2]
    _sd: float  # the ratings' standard deviation
    _bounds: Annotated[np.ndarray, 2]  # of a prediction
    # An embedding is a bias and then the factors. The last, number -1, serves anyone unknown.
    _user_embeddings: Annotated[np.ndarray, "users + 1", "width"]
    _item_embeddings: Annotated[np.ndarray, "items + 1", "width"]

    user_bias_ = property(lambda self: self._user_embeddings[:-1, 0])
    item_bias_ = property(lambda self: self._item_embeddings[:-1, 0])
    user_factors_ = property(lambda self: self._user_embeddings[:-1, 1:])
    item_factors_ = property(lambda self: self._item_embeddings[:-1, 1:])

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        """Predict a rating for each row of a table with the columns ``user`` and ``item``."""
        return self._clipped(self._unclipped(self._pairs(X)))

    def score(
        self, X: pd.DataFrame, y: ArrayLike | None = None, sample_weight: Any = None
    ) -> float:
        """Return minus the RMSE, since scikit-learn takes a higher score to be better."""
        return -rmse(rating_values(X, y), self.predict(X), sample_weight)

    def explain(self, X: pd.DataFrame) -> pd.DataFrame:
        """Break each prediction into ``mean``, ``user``, ``item``, ``taste`` and ``time``.

        The parts add up to the prediction before it is clipped.
        """
        return self._parts(self._pairs(X)).set_axis(X.index)

    def predict_new(self, ratings: OwnRatings, items: Ids) -> np.ndarray:
        """Predict how someone new, who gave ``ratings``, would rate ``items``."""
        newcomer, pairs, _ = self._ask_newcomer(ratings, items)
        return self._clipped(newcomer._unclipped(pairs))

    def explain_new(self, ratings: OwnRatings, items: Ids) -> pd.DataFrame:
        """Break ``predict_new`` into the parts that ``explain`` gives, indexed by item."""
        newcomer, pairs, ids = self._ask_newcomer(ratings, items)
        return newcomer._parts(pairs).set_axis(ids)

    def _start_fit(self, X: pd.DataFrame, y: ArrayLike | None) -> RatingArrays:
        check_scale(X, rating_values(X, y), self.scale)
        data = super()._start_fit(X, y)
        self.mean_ = float(data.ratings.mean(dtype=float))
        found = np.array([data.ratings.min(), data.ratings.max()], float)
        self.rating_range_ = found if self.scale is None else np.array(self.scale, float)
        self._bounds = self.rating_range_ if self.clip else np.array([-np.inf, np.inf])
        variance = sum_of_squares(data.ratings, self.mean_) / len(data)
        self._sd = float(np.sqrt(variance)) if np.ptp(found) else 1.0
        return data

    def _fold_in(self, items: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """Return the embedding of a new user whose ratings of ``items`` are the mean plus these."""
        raise NotImplementedError

    def _with_newcomer(self, items: np.ndarray, ratings: np.ndarray) -> Self:
        """Return a shallow copy of the model, whose only user gave ``items`` these ratings."""
        newcomer, embedding = copy(self), self._fold_in(items, ratings - self.mean_)
        newcomer._user_embeddings = embedding.astype(self._user_embeddings.dtype)[None]
        return newcomer

    def _time_effects(self, X: pd.DataFrame, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return np.zeros(len(X))

    def _pairs(self, X: pd.DataFrame) -> Pairs:
        check_is_fitted(self)
        users = locate(column(X, "user"), self.users_)
        return Pairs(X, users, locate(column(X, "item"), self.items_))

    def _scores(self, pairs: Pairs) -> np.ndarray:
        scores = pair_scores(self._user_embeddings, self._item_embeddings, pairs.users, pairs.items)
        return scores + self._time_effects(*pairs)

    def _unclipped(self, pairs: Pairs) -> np.ndarray:
        return self.mean_ + self._scores(pairs)

    def _clipped(self, predictions: np.ndarray) -> np.ndarray:
        return np.clip(predictions, *self._bounds)

    @one_blas_thread()
    def _newcomer(self, ratings: OwnRatings) -> tuple[Self, np.ndarray, np.ndarray]:
        """Check someone's ratings. Return a model whose unknown user they are, and those known."""
        check_is_fitted(self)
        if not isinstance(ratings, Mapping | pd.Series):
            raise TypeError(f"Give ratings as {{item: rating}}, not as {type(ratings).__name__}.")
        if len(ratings) == 0:
            return self, np.zeros(0, np.int32), np.zeros(0)
        given = pd.Series(ratings)
        own, _, ids = encode(pd.DataFrame({"user": 0, "item": given.index, "rating": given}))
        items = self._newcomers_items(ids.to_series())[own.items]
        self._check_on_scale(own.ratings)
        items, values = items[items != UNKNOWN], own.ratings[items != UNKNOWN]
        return self._with_newcomer(items, values), items, values

    def _check_on_scale(self, ratings: np.ndarray) -> None:
        low, high = self.rating_range_
        far = abs(ratings - (low + high) / 2) > high - low
        if far.any() and self.item_counts_.sum() >= WHOLE_SCALE:
            raise ValueError(
                f"The rating {ratings[far][0]:g} is far outside the model's scale, {low:g} to "
                f"{high:g}. Put the ratings on that scale."
            )

    def _ask_newcomer(self, ratings: OwnRatings, items: Ids) -> tuple[Self, Pairs, pd.Index]:
        newcomer, ids = self._newcomer(ratings)[0], as_series(items, "item")
        codes = locate(ids, self.items_)
        return newcomer, Pairs.timeless(np.full_like(codes, UNKNOWN), codes), pd.Index(ids)

    def _parts(self, pairs: Pairs) -> pd.DataFrame:
        _, users, items = pairs
        a = self._user_embeddings[users, 0].astype(float)
        b = self._item_embeddings[items, 0].astype(float)
        taste = pair_scores(self._user_embeddings, self._item_embeddings, users, items) - (a + b)
        parts = {"mean": self.mean_, "user": a, "item": b, "taste": taste}
        return pd.DataFrame(parts | {"time": self._time_effects(*pairs)})
