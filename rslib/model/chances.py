"""Predict from a posterior: the chance of each rating, and what follows from that."""

from copy import copy
from typing import Annotated, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from rslib.engines.arrays import seconds
from rslib.engines.sampler.features import UserFeatures
from rslib.engines.sampler.posterior import Posterior, stack, unstack
from rslib.ids import Ids
from rslib.model.predictor import OwnRatings, Pairs
from rslib.model.ratings import RatingModel
from rslib.table import known_times

N_TYPICAL = 200  # ratings, whose items stand for all


def typical_items(item_counts: np.ndarray) -> np.ndarray:
    """Return the items of some ratings, evenly spread over all."""
    ends = item_counts.cumsum()
    return ends.searchsorted(np.arange(0, ends[-1], 1 + ends[-1] // N_TYPICAL), "right")


class PosteriorModel(RatingModel):
    """The answers of ``BayesianMF``, once its sampler has run."""

    _posterior: Posterior
    _user_features: UserFeatures | None
    _feature_means: Annotated[np.ndarray, "user features"]
    _typical_items: Annotated[np.ndarray, "typical items"]

    @property
    def levels_(self) -> np.ndarray | None:
        scale = self._posterior.scale
        return scale.levels.values if scale and not scale.levels.binned else None

    def predict_proba(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return the chance of each level of the scale, in a column named by its value.

        ``predict`` gives the mean of each row's distribution.
        """
        return self._proba(self._pairs(X)).set_axis(X.index)

    def predict_interval(self, X: pd.DataFrame, level: float = 0.9) -> pd.DataFrame:
        """Return a range, ``low`` to ``high``, that holds each rating with probability ``level``.

        The rating has a chance of at most half of the rest to fall below it, and likewise above.
        On a scale of levels both ends are levels, and count as inside. Whole levels seldom add up
        to the exact probability, so the range then holds more than was asked.
        """
        return self._interval(self._pairs(X), level).set_axis(X.index)

    def predict_sd(self, X: pd.DataFrame) -> np.ndarray:
        """Return the size of error to expect of each prediction, as a standard deviation."""
        pairs = self._pairs(X)
        if not (scale := self._posterior.scale):
            return self._sd * self._latent(pairs)[1]
        chances, values = scale.chances(pairs.users, *self._latent(pairs)), scale.levels.values
        return np.sqrt((chances * (values - (chances @ values)[:, None]) ** 2).sum(axis=1))

    def predict_proba_new(self, ratings: OwnRatings, items: Ids) -> pd.DataFrame:
        """Do as ``predict_proba`` for someone new, who gave ``ratings``. The index is the item."""
        newcomer, pairs, ids = self._ask_newcomer(ratings, items)
        return newcomer._proba(pairs).set_axis(ids)

    def predict_interval_new(
        self, ratings: OwnRatings, items: Ids, level: float = 0.9
    ) -> pd.DataFrame:
        """Do as ``predict_interval`` for someone new. The index is the item."""
        newcomer, pairs, ids = self._ask_newcomer(ratings, items)
        return newcomer._interval(pairs, level).set_axis(ids)

    def _proba(self, pairs: Pairs) -> pd.DataFrame:
        if not (scale := self._posterior.scale) or scale.levels.binned:
            raise ValueError(
                "This model has no levels to give chances to. Its ratings are continuous or all "
                "the same, it has ordinal=False, or it was saved before format 3. Use "
                "predict_interval, or fit again on ratings with at most 21 levels."
            )
        chances = scale.chances(pairs.users, *self._latent(pairs))
        return pd.DataFrame(chances, columns=pd.Index(scale.levels.values, name="rating"))

    def _interval(self, pairs: Pairs, level: float) -> pd.DataFrame:
        if not 0 < level < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.9, not {level!r}.")
        tails = {"low": (1 - level) / 2, "high": (1 + level) / 2}
        scores, sds = self._latent(pairs)
        if scale := self._posterior.scale:
            below = scale.chances(pairs.users, scores, sds).cumsum(axis=1)[:, :-1]
            low, high = ((below < tail).sum(axis=1) for tail in tails.values())
            return pd.DataFrame({"low": scale.levels.lows[low], "high": scale.levels.highs[high]})
        ends = {end: scores + ndtri(tail) * sds for end, tail in tails.items()}
        return self._clipped(self.mean_ + self._sd * pd.DataFrame(ends))

    def _latent(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """Return the standardized mean and standard deviation of each latent rating."""
        scores, times = self._scores(pairs) / self._sd, self._seconds(pairs.table)
        return scores, np.sqrt(self._posterior.variance(pairs.users, pairs.items, times, scores))

    def _unclipped(self, pairs: Pairs) -> np.ndarray:
        if scale := self._posterior.scale:
            return scale.means(pairs.users, *self._latent(pairs))
        return super()._unclipped(pairs)

    def _parts(self, pairs: Pairs) -> pd.DataFrame:
        parts = super()._parts(pairs)
        if scale := self._posterior.scale:
            # Stars are not linear in the score, so each part is what it adds to those before it.
            scores, sds = parts.iloc[:, 1:].cumsum(axis=1) / self._sd, self._latent(pairs)[1]
            so_far = [scale.means(pairs.users, scores[name].to_numpy(), sds) for name in scores]
            parts[scores.columns] = np.diff(so_far, axis=0, prepend=self.mean_).T
        return parts

    def _ceilings(self, user: int) -> np.ndarray:
        ceilings, users = super()._ceilings(user), np.array([user])
        if scale := self._posterior.scale:
            scores = (ceilings[None] - self.mean_) / self._sd
            return scale.ceilings(users, scores, *self._posterior.sd_range(users))[0]
        return ceilings

    def _seconds(self, X: pd.DataFrame) -> np.ndarray:
        times = known_times(X) if self._posterior.moods else None
        return np.full(len(X), np.nan) if times is None else seconds(times)

    def _time_effects(self, X: pd.DataFrame, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        if not (moods := self._posterior.moods):
            return np.zeros(len(X))
        return self._sd * moods.shifts(users, self._seconds(X), moods.means)

    def _with_newcomer(self, items: np.ndarray, ratings: np.ndarray) -> Self:
        order = np.argsort(items)  # so that the order of their ratings cannot change a draw
        items, ratings = items[order], ratings[order]
        features = self._feature_means
        if self._user_features:
            features = self._user_features.of_newcomer(items) - self._feature_means
        sets, typical = (
            unstack(self._item_embeddings[some], len(self._posterior.user_covariances), self._sd)
            for some in (items, self._typical_items)
        )
        newcomer, scale = copy(self), self._posterior.scale
        given = scale.levels.numbers(ratings) if scale else (ratings - self.mean_) / self._sd
        fitted, newcomer._posterior = self._posterior.fold_in(items, sets, given, features, typical)
        newcomer._user_embeddings = stack(fitted, self._sd)[None]
        return newcomer
