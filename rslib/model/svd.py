"""Matrix factorization by stochastic gradient descent.

To follow a fit down to one update, read ``SVD.fit`` here, ``Trainer.fit`` in ``svd_trainer.py``,
and then ``plain_epoch`` in ``engines/descent/epoch.py``, whose faster twin is what a fit runs.
"""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rslib.engines.arrays import UNKNOWN, RatingArrays, as_seed
from rslib.engines.descent.stopping import VALIDATION
from rslib.engines.embeddings import fold_in
from rslib.engines.threads import one_blas_thread
from rslib.ids import column, locate
from rslib.model.ratings import RatingModel
from rslib.model.svd_trainer import Trainer
from rslib.model.time_bins import TimeBins
from rslib.table import known_times, rating_values

# Fitted factors and training errors are smaller than real ones, by about this much.
TASTE_STRETCH, NOISE_STRETCH = 1.5, 1.2
NEWCOMER_PENALTY = 5  # the most that a newcomer's bias gets


class SVD(RatingModel):
    r"""Biases and latent factors, :math:`\hat y_{ui} = \mu + a_u + b_i + \mathbf p_u \cdot
    \mathbf q_i`, learned by stochastic gradient descent.

    With :math:`\mu` the mean training rating and :math:`e_{ui} = y_{ui} - \hat y_{ui}`, it lowers

    .. math:: L = \sum_{u,i} \left[ e_{ui}^2 + \gamma \left( a_u^2 + b_i^2
              + \|\mathbf p_u\|^2 + \|\mathbf q_i\|^2 \right) \right]

    by stepping down half of each rating's gradient, all from the old values:

    .. math::
        a_u &\gets a_u + \alpha (e_{ui} - \gamma a_u) \\
        b_i &\gets b_i + \alpha (e_{ui} - \gamma b_i) \\
        \mathbf p_u &\gets \mathbf p_u + \alpha (e_{ui} \mathbf q_i - \gamma \mathbf p_u) \\
        \mathbf q_i &\gets \mathbf q_i + \alpha (e_{ui} \mathbf p_u - \gamma \mathbf q_i)

    An unknown user or item has a bias and factors of zero. The settings that you give are in the
    ratings' own units; the defaults adapt to the scale.

    Parameters
    ----------
    n_factors : int
        :math:`k`. With 0 the model has only biases.
    learning_rate : float, optional
        :math:`\alpha`. By default 0.01 for ratings with a standard deviation of 1.
    penalty : float, optional
        :math:`\gamma`. By default a guess that falls as the ratings per user and item grow.
        Unless ``n_epochs`` is given, it is then moved up or down while validation improves.
    bias_penalty : float, optional
        Penalize each user's and item's bias once, by :math:`\lambda a_u^2` and
        :math:`\lambda b_i^2` as in :class:`Effects`, in place of :math:`\gamma` at every rating.
        That is better for rare users and items, so it is 3 unless you give ``penalty``.
    init_sd : float, optional
        :math:`\sigma_0`, the standard deviation of the factors' random start: by default 0.01 for
        ratings with a standard deviation of 1. Biases start at zero.
    n_epochs : int, optional
        Run exactly this many epochs. By default, early stopping on a tenth of the ratings finds
        the best number, and the model is then fitted to all of them for that many.
    user_bins, item_bins : list of str
        Add a bias for each user, or item, in each bin of time. An entry is ``"weekday"``,
        ``"dayofyear"`` or the width of consecutive bins, such as ``"10min"`` or ``"30D"``. Bins
        are in UTC. One with no training rating, or a missing time, adds nothing.
    bin_penalty : float
        :math:`\lambda`, which adds :math:`\lambda c^2` to :math:`L` for each such bias
        :math:`c`. It counts once, because a bin holds so few ratings
        that :math:`\gamma` would hardly restrain it.
    clip : bool
        Keep predictions within the range of the training ratings.
    scale : (float, float), optional
        The lowest and highest possible rating, in place of that range. Without it, a value far
        off an evident scale, such as a 55 among five stars, is refused.
    random_state : int
    n_jobs : int, optional
        The most threads to use, by default one per core. It never changes the result.

    Attributes
    ----------
    n_epochs_, penalty_, bias_penalty_ : number
        The values used. Pass all three to get the same fit without the search.
    history_ : DataFrame
        The ``train`` and ``validation`` RMSE by epoch. With ``fit(..., validation=table)`` both
        are measured after each epoch of the final fit. Otherwise ``train`` is the RMSE of the
        errors met during the epoch, which costs nothing, and the curves are those of the early
        stopping if there was any.

    Examples
    --------
    >>> train, test = rslib.chapter_split()
    >>> model = rslib.SVD(n_factors=50, penalty=0.08, n_epochs=60).fit(train)
    >>> print(f"{rslib.rmse(test['rating'], model.predict(test)):.2f}")
    0.86
    """

    _minimums: ClassVar = {
        "n_factors": 0,
        "learning_rate": 0.0,
        "penalty": 0.0,
        "bias_penalty": 0.0,
        "init_sd": 0.0,
        "n_epochs": 1,
        "bin_penalty": 0.0,
    }
    n_epochs_: int
    penalty_: float
    bias_penalty_: float | None
    history_: pd.DataFrame
    _bins: TimeBins
    _bin_bias: Annotated[np.ndarray, "bins + 1"]
    _newcomer_covariance: Annotated[np.ndarray, "width", "width"]
    _newcomer_noise: float

    def __init__(
        self,
        n_factors: int = 100,
        *,
        learning_rate: float | None = None,
        penalty: float | None = None,
        bias_penalty: float | None = None,
        init_sd: float | None = None,
        n_epochs: int | None = None,
        user_bins: str | Sequence[str] = (),
        item_bins: str | Sequence[str] = (),
        bin_penalty: float = 20.0,
        clip: bool = True,
        scale: tuple[float, float] | None = None,
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_factors = n_factors
        self.learning_rate = learning_rate
        self.penalty = penalty
        self.bias_penalty = bias_penalty
        self.init_sd = init_sd
        self.n_epochs = n_epochs
        self.user_bins = user_bins
        self.item_bins = item_bins
        self.bin_penalty = bin_penalty
        self.clip = clip
        self.scale = scale
        self.random_state = random_state
        self.n_jobs = n_jobs

    @one_blas_thread()
    def fit(
        self, X: pd.DataFrame, y: ArrayLike | None = None, validation: pd.DataFrame | None = None
    ) -> Self:
        """Learn from a ratings table. The ratings are ``y`` if given, or else ``X["rating"]``.

        A ``validation`` table is scored after each epoch, for ``history_``. It does not affect
        the fit.
        """
        if len(self.user_bins) + len(self.item_bins) and known_times(X) is None:
            raise ValueError("Time bins need a column 'time' with the time of each rating.")
        data = self._start_fit(X, y)
        self._bins = TimeBins.of(data, self.user_bins, self.item_bins)
        trainer = Trainer(self, data, self._bins, as_seed(self.random_state))
        self.penalty_, self.bias_penalty_ = trainer.first_gamma, trainer.bias_penalty
        if self.n_epochs is None:
            self.penalty_, search_curve = trainer.search()
            self.n_epochs_ = int(search_curve[:, VALIDATION].argmin()) + 1
        else:
            self.n_epochs_ = self.n_epochs

        watched = None if validation is None else self._as_arrays(validation)
        parameters, curve, last_error = trainer.fit(self.penalty_, self.n_epochs_, watched)
        self._user_embeddings, self._item_embeddings, self._bin_bias = parameters
        if self.n_epochs is None and validation is None:
            curve = search_curve
        epochs = pd.RangeIndex(1, len(curve) + 1, name="epoch")
        self.history_ = pd.DataFrame(curve, epochs, ["train", "validation"])
        self._presume_of_newcomers(last_error)
        return self._finish_fit(X, data, self.mean_, self._sd)

    def _as_arrays(self, table: pd.DataFrame) -> RatingArrays:
        times = known_times(table) if self._bins.keys else None
        codes = (
            locate(column(table, "user"), self.users_),
            locate(column(table, "item"), self.items_),
        )
        sizes = len(self.users_), len(self.items_)
        return RatingArrays(*codes, rating_values(table), times, *sizes)

    def _presume_of_newcomers(self, training_rmse: float) -> None:
        """Take a newcomer's factors to be like the fitted users', and their bias as in Effects."""
        # However well the training ratings were memorized, a newcomer's are still noisy.
        self._newcomer_noise = max(NOISE_STRETCH * training_rmse, self._sd / 2) ** 2
        moments = self._user_embeddings.T @ self._user_embeddings / len(self.users_)
        covariance = TASTE_STRETCH**2 * moments
        covariance[0] = covariance[:, 0] = 0
        covariance[0, 0] = max(moments[0, 0], self._newcomer_noise / NEWCOMER_PENALTY)
        self._newcomer_covariance = covariance

    def _fold_in(self, items: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        prior = self._user_embeddings[UNKNOWN], self._newcomer_covariance
        return fold_in(self._item_embeddings[items], deviations, *prior, self._newcomer_noise)

    def _time_effects(self, X: pd.DataFrame, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        times = known_times(X) if self._bins.keys else None
        return self._bin_bias[self._bins.find(users, items, times)].sum(axis=1)
