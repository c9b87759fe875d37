"""Check what a caller says about when lists are wanted, and about what has happened since."""

from datetime import date
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from rslib.engines.arrays import UNKNOWN, seconds
from rslib.ids import column, locate
from rslib.table import known_times, rating_values, utc_times

Moment: TypeAlias = str | date | np.datetime64 | pd.DataFrame


def moments(at: Moment, users: pd.Index) -> np.ndarray:
    """Return the time, in seconds, at which each user wants their list."""
    if isinstance(at, pd.DataFrame):
        _check_columns("at", at, ["user", "time"])
        times = pd.Series(seconds(utc_times(at).to_numpy()))
        found = times.groupby(_places(at, users)).min().reindex(range(len(users))).to_numpy()
        if missing := users[np.isnan(found)].tolist():
            raise ValueError(
                f"The table given as at has no time for user {missing[0]!r}. "
                "Ask only for the users that it holds, as in recommend(test['user'], at=test)."
            )
        return found
    wanted = "at must be one time, such as '2016-10-17', or a table of users and their times"
    if not isinstance(at, str | date | np.datetime64):
        raise TypeError(f"{wanted}, not {type(at).__name__}.")
    moment = pd.to_datetime(at, utc=True, errors="coerce", format="ISO8601")
    if pd.isna(moment):
        raise ValueError(f"{wanted}, not {at!r}.")
    return np.full(len(users), seconds(moment.tz_localize(None).to_datetime64()))


def by_user(
    name: str, table: pd.DataFrame | None, users: pd.Index, items: pd.Index, rated: bool = False
) -> dict[int, np.ndarray]:
    """Return the rows of each of these users, by their place. Unknown items are passed over.

    A row's fields are the ``item``'s code, the ``time`` in seconds and the ``rating``, or else NaN.
    """
    if table is None:
        return {}
    _check_columns(name, table, ["user", "item"])
    rows = np.zeros(len(table), [("item", np.int32), ("time", float), ("rating", float)])
    rows["item"], rows["time"], rows["rating"] = locate(table["item"], items), np.nan, np.nan
    if name == "since" and (times := known_times(table)) is not None:
        rows["time"] = seconds(times)
    if rated and "rating" in table and (given := column(table, "rating").notna().to_numpy()).any():
        rows["rating"][given] = rating_values(table[given])
    places = _places(table, users)
    kept = np.flatnonzero((places != UNKNOWN) & (rows["item"] != UNKNOWN))
    groups = pd.Series(kept).groupby(places[kept]).indices
    return {place: rows[kept[own]] for place, own in groups.items()}


def _places(table: pd.DataFrame, users: pd.Index) -> np.ndarray:
    return locate(table["user"], users) if len(users) else np.full(len(table), UNKNOWN)


def _check_columns(name: str, table: Any, wanted: list[str]) -> None:
    if not isinstance(table, pd.DataFrame):
        raise TypeError(
            f"{name} must be a table with the columns {wanted}, not {type(table).__name__}."
        )
    if missing := [part for part in wanted if list(table.columns).count(part) != 1]:
        raise ValueError(
            f"The table given as {name} needs one column named {missing[0]!r}. "
            f"Its columns are {list(table.columns)}."
        )
