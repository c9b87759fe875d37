"""The mean, plus an effect for each user and each item."""

from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rslib.engines.effects import NormalEquations
from rslib.engines.threads import one_blas_thread
from rslib.model.ratings import RatingModel


class Effects(RatingModel):
    r"""Penalized user and item effects, :math:`\hat y_{ui} = \mu + a_u + b_i`.

    With :math:`\mu` the mean training rating, the joint fit minimizes

    .. math:: \sum_{u,i} (y_{ui} - \mu - a_u - b_i)^2
              + \lambda_a \sum_u a_u^2 + \lambda_b \sum_i b_i^2 .

    Parameters
    ----------
    item_penalty, user_penalty : float, optional
        :math:`\lambda_b` and :math:`\lambda_a`. Infinity drops the effect. By default each is
        estimated from the training data, as the variance of the noise over that of the effects.
    joint : bool
        If False, make one pass instead: :math:`b_i = \sum_u (y_{ui} - \mu) / (n_i + \lambda_b)`,
        and then :math:`a_u = \sum_i (y_{ui} - \mu - b_i) / (n_u + \lambda_a)`.
    clip : bool
        Keep predictions within the range of the training ratings.
    scale : (float, float), optional
        The lowest and highest possible rating, in place of that range. Without it, a value far
        off an evident scale, such as a 55 among five stars, is refused.

    Attributes
    ----------
    item_penalty_, user_penalty_ : float
        The penalties that were used.

    Examples
    --------
    >>> train, test = rslib.chapter_split()
    >>> model = rslib.Effects(item_penalty=3.1, user_penalty=0, joint=False, clip=False).fit(train)
    >>> print(f"{rslib.rmse(test['rating'], model.predict(test)):.6f}")
    0.885240
    """

    _minimums: ClassVar = {"item_penalty": 0.0, "user_penalty": 0.0}
    item_penalty_: float
    user_penalty_: float

    def __init__(
        self,
        item_penalty: float | None = None,
        user_penalty: float | None = None,
        *,
        joint: bool = True,
        clip: bool = True,
        scale: tuple[float, float] | None = None,
    ) -> None:
        self.item_penalty = item_penalty
        self.user_penalty = user_penalty
        self.joint = joint
        self.clip = clip
        self.scale = scale

    @one_blas_thread()
    def fit(self, X: pd.DataFrame, y: ArrayLike | None = None) -> Self:
        """Learn from a ratings table. The ratings are ``y`` if given, or else ``X["rating"]``."""
        data = self._start_fit(X, y)  # in predictor.py, which also finds the mean
        equations = NormalEquations(data, self.mean_)
        penalties, start = equations.estimate_penalties([self.user_penalty, self.item_penalty])
        self.user_penalty_, self.item_penalty_ = penalties
        if self.joint:
            b = equations.items_jointly(self.user_penalty_, self.item_penalty_, start)
        else:
            b = equations.items_alone(self.item_penalty_)
        a, _ = equations.users_given(b, self.user_penalty_)
        # There are no factors, and someone unknown has an effect of 0.
        self._user_embeddings = np.append(a, 0)[:, None]
        self._item_embeddings = np.append(b, 0)[:, None]
        return self._finish_fit(X, data, self.mean_, self._sd)

    def _fold_in(self, items: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        total = (deviations - self.item_bias_[items]).sum(keepdims=True)
        return total / (len(items) + self.user_penalty_)
