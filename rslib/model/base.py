"""What every model shares: its ids, what each user has seen, and saving."""

import inspect
from abc import ABC, abstractmethod
from copy import copy
from numbers import Integral, Real
from os import PathLike
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from rslib.engines.arrays import UNKNOWN, RatingArrays, as_seed, counts
from rslib.ids import as_series, column, factorize, locate
from rslib.lists.choices import LEARNING, Choices
from rslib.lists.histories import Snapshot
from rslib.model import archive, item_features, state
from rslib.repeats import contested_rows, superseded
from rslib.table import known_times, rating_values


class Unsorted(NamedTuple):
    """All that a fit keeps for the lists, since it may be that nobody wants one."""

    events: Snapshot
    features: pd.DataFrame | None


class BaseModel(BaseEstimator, ABC):
    """A scikit-learn estimator that is fitted to a table of users and items."""

    # The least value of each numeric setting. An int asks for a whole number.
    _minimums: ClassVar[dict[str, float]] = {}
    # Each class declares what it learns, and that is what is saved: see state.py.
    users_: pd.Index
    items_: pd.Index
    item_counts_: Annotated[np.ndarray, "items"]
    _choices: Choices | Unsorted | None  # None if the model was saved without its lists

    @abstractmethod
    def fit(self, X: pd.DataFrame, y: ArrayLike | None = None) -> Self:
        """Learn from a table."""

    def save(self, path: str | PathLike[str], *, lists: bool = True) -> None:
        """Write the fitted model to one file, which :func:`~rslib.load_model` opens.

        Guard it as you guard the ratings. Lists need each user's items, ratings and times, so it
        holds those. Of ``item_features`` it holds the numbers, and a code in place of each label
        that the model uses.

        With ``lists=False`` it holds nobody's items or ratings, and the model that it opens to
        predicts but cannot list. It still holds each user's id and factors and, if the model
        predicts from times, when they rated.

        It replaces only another model, whose permissions it keeps. A save that fails leaves an
        earlier file as it was.
        """
        check_is_fitted(self)
        model = copy(self)
        model._choices = self._sorted_choices() if lists and self._choices else None
        # A subclass of one of our models is saved as that model.
        kind = next(c for c in type(self).__mro__ if c.__module__.startswith("rslib.model."))
        if inspect.isabstract(kind):
            raise TypeError(f"{type(self).__name__} is not a kind of model that rslib can open.")
        settings = {name: getattr(self, name) for name in inspect.signature(kind).parameters}
        if settings.get("random_state") is not None:
            settings["random_state"] = as_seed(settings["random_state"])
        if settings.get("item_features") is not None:
            settings["item_features"] = item_features.essence(
                settings["item_features"], self.items_
            )
        archive.write(
            path, kind.__name__, {"settings": settings, "fitted": state.collect(kind, model)}
        )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_choices")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False  # it takes a table with named columns
        tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _start_fit(self, X: pd.DataFrame, y: ArrayLike | None) -> RatingArrays:
        """Check the settings and the table, and return the table as arrays."""
        for name, least in self._minimums.items():
            value, whole = getattr(self, name), isinstance(least, int)
            if value is None and getattr(type(self)(), name) is None:
                continue
            if not (isinstance(value, Integral if whole else Real) and least <= float(value)):
                kind = "a whole number" if whole else "a number"
                raise ValueError(f"{name} must be {kind} of at least {least:g}, not {value!r}.")
        data, users, items = self._encode(X, y)
        if (features := getattr(self, "item_features", None)) is not None:
            items = item_features.with_unrated(features, items)
        # A fit that is interrupted must not leave new ids beside old factors.
        self.__dict__.pop("_choices", None)
        self.users_, self.items_ = users, items
        self.item_counts_ = counts(data.items, len(items))
        return data

    def _encode(
        self, X: pd.DataFrame, y: ArrayLike | None
    ) -> tuple[RatingArrays, pd.Index, pd.Index]:
        return encode(X, y)

    def _finish_fit(self, X: pd.DataFrame, data: RatingArrays, mean: float, sd: float) -> Self:
        """Keep what lists will need, given the ratings' mean and sd. The model is then fitted."""
        features = getattr(self, "item_features", None)
        if features is None and "genres" in X:
            firsts = X.loc[~column(X, "item").duplicated().to_numpy(), ["item", "genres"]]
            features = firsts.set_index("item")
        features = None if features is None else features.copy()
        self._choices = Unsorted(Snapshot.of(data, mean, sd), features)
        return self

    def _sorted_choices(self) -> Choices:
        """Return the histories. They are sorted out only when first needed."""
        check_is_fitted(self)
        if isinstance(self._choices, Unsorted):
            with LEARNING:
                if isinstance(unsorted := self._choices, Unsorted):
                    features = item_features.as_matrix(unsorted.features, self.items_)
                    self._choices = Choices(unsorted.events.histories(), features)
        if not isinstance(self._choices, Choices):
            raise ValueError(
                "This model was saved with lists=False, so it holds nobody's history and cannot "
                "make lists. Save it with its lists, or fit it again."
            )
        return self._choices

    def _one_item(self, item: int | str) -> int:
        check_is_fitted(self)
        if pd.api.types.is_list_like(item):
            raise TypeError(f"Expected one item's id, not a {type(item).__name__}.")
        (code,) = locate(as_series(item, "item"), self.items_)
        if code == UNKNOWN:
            raise ValueError(f"The model does not know item {item!r}.")
        return code

    def _newcomers_items(self, ids: pd.Series) -> np.ndarray:
        check_is_fitted(self)
        codes = locate(ids, self.items_)
        if len(codes) and (codes == UNKNOWN).all():
            raise ValueError(
                f"The model knows none of these items, such as {ids.tolist()[0]!r}. "
                f"Its own ids look like {self.items_[:1].tolist()[0]!r}."
            )
        return codes

    def _check_loaded(self) -> None:
        """Compiled loops do not check bounds, so the codes in a file are checked here."""
        if self._choices is None:
            return
        choices = self._sorted_choices()
        used = np.bincount(choices.histories.items, minlength=len(self.items_)) > 0
        n_weighted = choices.learned.weights.matrix.shape[1] if choices.learned else len(used)
        if not np.array_equal(used, self.item_counts_ > 0) or n_weighted != len(used):
            raise ValueError("its users' items do not match its ids")


def encode_events(
    table: pd.DataFrame, y: ArrayLike | None = None
) -> tuple[RatingArrays, pd.Index, pd.Index]:
    """Check a table. Return all its rows as arrays, with the users' and the items' ids."""
    users, user_ids = factorize(column(table, "user"))
    items, item_ids = factorize(column(table, "item"))
    ratings = rating_values(table, y)
    # A model that needs times refuses any that are not datetimes. The others do without them.
    dated = "time" in table and column(table, "time").dtype.kind == "M"
    times = known_times(table) if dated else None
    data = RatingArrays(users, items, ratings, times, len(user_ids), len(item_ids))
    return data, user_ids, item_ids


def encode(
    table: pd.DataFrame, y: ArrayLike | None = None
) -> tuple[RatingArrays, pd.Index, pd.Index]:
    """Do likewise, but leave one row for each pair."""
    data, user_ids, item_ids = encode_events(table, y)
    if len(rows := contested_rows(data.users, data.items)):
        losers = superseded(table.iloc[rows].assign(rating=data.ratings[rows]))
        data = data.take(np.delete(np.arange(len(table)), rows[losers]))
    return data, user_ids, item_ids
