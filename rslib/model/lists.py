"""What every model can do: list the items that a user is likely to choose. See ``rslib.lists``."""

from numbers import Integral
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from rslib.engines.arrays import UNKNOWN
from rslib.engines.threads import one_blas_thread
from rslib.ids import Ids, as_series, locate
from rslib.lists import requests
from rslib.lists.histories import History
from rslib.lists.recommender import NO_ITEMS, Person, Rater, Recommender, are_rare, rare_last
from rslib.model.base import BaseModel

By = Literal["choice", "rating"]


class Model(BaseModel):
    """The methods of every model.

    A list is made in two stages. Signals, such as what goes with the user's items and what is
    popular lately, retrieve some candidates. A small ranker orders them, and it learns how by
    replaying the table's own histories. That is done when the first list is asked for, and is
    then kept and saved with the model. :ref:`lists` describes it.

    Attributes
    ----------
    users_ : Index
        The users' ids. Every array with an entry for each user is in this order.
    items_ : Index
        Likewise for the items.
    item_counts_ : ndarray
        The number of users that each item had in training.
    """

    _rated: ClassVar = False  # whether the model knows ratings

    @one_blas_thread()
    def recommend(
        self,
        users: Ids,
        n: int = 10,
        min_ratings: int | None = None,
        *,
        at: requests.Moment | None = None,
        since: pd.DataFrame | None = None,
        repeats: bool | None = None,
        items: Ids | None = None,
        exclude: Ids | pd.DataFrame | None = None,
        by: By = "choice",
        reasons: int = 0,
    ) -> pd.DataFrame:
        """List the ``n`` best items for a user, or for each of several users.

        Someone unknown gets popular items. A longer list starts with the shorter one.

        Parameters
        ----------
        users : id, or list of ids
        n : int
            A list is shorter only if there are no more items to offer.
        min_ratings : int, optional
            Leave out the items that had fewer users in training. By default only those that had
            none are left out, unless ``items`` names them.
        at : time or DataFrame, optional
            When the list is wanted, as in ``"2016-10-17"``, or for each user their first ``time``
            in a table, such as a test set. By default it is their next visit. A time before a
            user's last event fills a gap in their history, and one after the table's end gets its
            last trend. A model that was fitted with no times has no use for it.
        since : DataFrame, optional
            Events that the model has not seen, which count with no refit: ``user``, ``item`` and
            perhaps ``time`` and ``rating``. Rows with no time have just happened, all at once.
            Unknown items are passed over. The users may be new, and their ratings are then
            predicted as by ``predict_new``. A known user's predictions stay as they are.
        repeats : bool, optional
            Whether to offer items that the user has chosen before. By default they are offered if
            five or more of a table's clicks are repeats, and at least one in a hundred. From
            ratings they are not.
        items : list of ids, optional
            Offer only these, such as what is in stock. Ids that the model does not know are
            passed over.
        exclude : list of ids, or DataFrame
            Never offer these. A table with the columns ``user`` and ``item`` says so for each user.
        by : {"choice", "rating"}
            By default, rank by how likely the user is to choose an item and then, if the model
            knows ratings, to like it. A low rating counts against similar items. If two thirds or
            more of all pairs are rated, as in a club, choices say little and the list follows the
            predicted rating.

            ``"rating"`` always ranks by that, unclipped and with no time. Unless you give
            ``min_ratings``, rare items then only fill the end of a short list. They are those with
            under 20 ratings, or under fewer if together they would hold over a fifth of all.
        reasons : int
            Add a column ``because``, with up to this many of the user's own items, the strongest
            first. A reason is an item that they did not dislike, and whose weight for the entry
            is at least three times what the entry's popularity would give it. There may be none.

        Returns
        -------
        DataFrame
            ``user``, ``item``, and the predicted ``rating`` or, from :class:`~rslib.Implicit`, a
            ``score``. Each user's best item comes first.

        Examples
        --------
        >>> model = rslib.Effects().fit(rslib.load_movielens())
        >>> seen = pd.DataFrame({"user": [0], "item": [4993]})  # the first Lord of the Rings
        >>> model.recommend(0, n=1, since=seen, reasons=1).drop(columns="rating")
           user  item because
        0     0  5952  [4993]
        """
        per_user = exclude if isinstance(exclude, pd.DataFrame) else None
        settings = n, min_ratings, items, None if exclude is per_user else exclude, by, reasons
        recommender = self._recommender(*settings, repeats)
        given = as_series(users, "user").drop_duplicates()
        codes, ids = locate(given, self.users_), pd.Index(given).infer_objects()
        choices = recommender.choices
        moments = None if at is None else requests.moments(at, ids)
        excluded = requests.by_user("exclude", per_user, ids, self.items_)
        events = requests.by_user("since", since, ids, self.items_, self._rated)

        def person(place: int) -> Person:
            user, rows = codes[place], events.get(place)
            history, rater = choices.histories.of_user(user), self._rater(user, rows)
            if rows is not None:
                now = choices.just_after(history.times, 1)
                times = np.where(np.isnan(rows["time"]), now, rows["time"])
                deviations = self._standardized(rows["rating"])
                history = history.plus(History.of(rows["item"], deviations, times), self._rated)
            is_timed = history.times.max(initial=choices.end) > -np.inf
            moment = moments[place] if moments is not None and is_timed else None
            barred = excluded[place]["item"] if place in excluded else NO_ITEMS
            return Person(user, history, rater, moment, barred)

        table = recommender.lists(len(ids), person, self._rated)
        table.insert(0, "user", given.array[table.index])
        return table.reset_index(drop=True)

    def _recommender(
        self,
        n: int,
        min_ratings: int | None,
        items: Ids | None,
        exclude: Ids | pd.DataFrame | None,
        by: By,
        reasons: int,
        repeats: bool | None,
    ) -> Recommender:
        """Check the settings of some lists."""
        choices = self._sorted_choices()
        check_count("n", n, least=1)
        check_count("reasons", reasons, least=0)
        if by not in (orders := ["choice", "rating"] if self._rated else ["choice"]):
            wanted = " or ".join(map(repr, orders))
            raise ValueError(f"For {type(self).__name__}, by must be {wanted}, not {by!r}.")
        if repeats not in (None, True, False):
            raise ValueError(f"repeats must be True, False or None, not {repeats!r}.")
        filters = self._allowed(min_ratings, items, exclude), min_ratings is None
        known = choices, self.items_, self.item_counts_
        return Recommender(*known, *filters, n, by, reasons, repeats, getattr(self, "n_jobs", None))

    def _list_for_newcomer(
        self, recommender: Recommender, given: object, history: History, rater: Rater | None
    ) -> pd.DataFrame:
        # What match_titles gives also holds the items that were seen and found no rating.
        ids = getattr(given, "seen", []) if isinstance(given, dict) else []
        seen = locate(as_series(ids, "item"), self.items_)
        person = Person(UNKNOWN, history, rater, excluded=seen[seen != UNKNOWN], named=True)
        return recommender.lists(1, lambda _: person, self._rated).reset_index(drop=True)

    def _most_similar(
        self, similarity: np.ndarray, n: int, min_ratings: int | None
    ) -> pd.DataFrame:
        """List the items with the greatest similarity. Minus infinity bars one."""
        check_count("n", n, least=1)
        allowed = self._allowed(min_ratings, None, None) & (similarity > -np.inf)
        rare = are_rare(self.item_counts_) & (min_ratings is None)
        items = rare_last(similarity, allowed, rare, n)
        return pd.DataFrame({"item": self.items_[items], "similarity": similarity[items]})

    def _allowed(
        self, min_ratings: int | None, items: Ids | None, exclude: Ids | None
    ) -> np.ndarray:
        """Mark the items that may be offered to anyone."""

        def among(ids: Ids) -> np.ndarray:
            codes = locate(as_series(ids, "item"), self.items_)
            return np.isin(np.arange(len(self.items_)), codes)

        if min_ratings is None:
            min_ratings = 1 if items is None else 0
        allowed = self.item_counts_ >= min_ratings
        if items is not None:
            allowed &= among(items)
        return allowed if exclude is None else allowed & ~among(exclude)

    def _rater(self, user: int, events: np.ndarray | None) -> Rater | None:
        """Return what a model of ratings expects of a user, who may have rated more since."""
        return None

    def _standardized(self, ratings: np.ndarray) -> np.ndarray:
        return np.zeros(len(ratings))


def check_count(name: str, value: object, least: int) -> None:
    """Refuse anything but a whole number from ``least`` up."""
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
