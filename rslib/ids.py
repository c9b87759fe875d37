"""The one place where people's ids become codes: the integers 0, 1, 2, ... that index arrays."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rslib.engines.arrays import counts

Ids = int | str | Iterable[int | str]
LARGEST_EXACT_FLOAT = 2**53
CONVERT = "rslib.read_ratings makes a ratings table of a file, or of a pandas or polars frame."


def column(table: pd.DataFrame, name: str) -> pd.Series:
    """Return a column that must be there."""
    if not isinstance(table, pd.DataFrame):
        kind = f"{type(table).__module__.partition('.')[0]}'s {type(table).__name__}"
        raise TypeError(f"Expected a pandas DataFrame, not {kind}. {CONVERT}")
    found = list(table.columns).count(name)
    if found != 1:
        raise ValueError(
            f"The table needs one column named {name!r} and has {found}. "
            f"Its columns are {list(table.columns)}. {CONVERT}"
        )
    return table[name]


def factorize(values: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return a code for each value, and the sorted ids that the codes stand for."""
    if _are_small_integers(values):  # an array can then look the codes up, far faster than a hash
        numbers = values.to_numpy()
        used = counts(numbers, int(numbers.max()) + 1) > 0
        ids = pd.Index(np.flatnonzero(used), numbers.dtype, name=values.name)
        return (used.cumsum(dtype=np.int32) - 1)[numbers], ids
    codes, distinct = pd.factorize(values)
    if len(codes) and codes.min() < 0:
        raise ValueError(f"Column {values.name!r} is empty in row {values.index[codes.argmin()]}.")
    ids = _integers_or_text(distinct, values.name)
    order = ids.argsort()
    return order.argsort().astype(np.int32)[codes], ids[order]


def locate(values: pd.Series, known: pd.Index) -> np.ndarray:
    """Return each value's position among the known ids, or -1 if it is unknown."""
    codes, ids = factorize(values)
    if len(ids) and _kind(ids) != _kind(known):
        raise ValueError(
            f"These {values.name} ids are {_kind(ids)}, such as {ids.tolist()[0]!r}, but the known "
            f"ones are {_kind(known)}, such as {known.tolist()[0]!r}. Convert them with astype"
            + (", or find titles with rslib.match_titles." if values.name == "item" else ".")
        )
    return known.get_indexer(ids).astype(np.int32)[codes]


def as_series(ids: Any, name: str) -> pd.Series:
    """Return one id, or a list of them, as a column."""
    if isinstance(ids, Mapping | pd.DataFrame):
        raise TypeError(
            f"Expected one {name} id or a list of them, not a {type(ids).__name__}. "
            "Someone's own ratings go to recommend_new, and a table of pairs to predict."
        )
    if isinstance(ids, pd.Series) and _may_be_keyed_by_id(ids, name):
        raise TypeError(
            f"The {name} ids could be this Series's values or its index. Pass the one that you "
            "mean, as series.tolist() or series.index."
        )
    return pd.Series(list(ids) if pd.api.types.is_list_like(ids) else [ids], name=name)


def _may_be_keyed_by_id(values: pd.Series, name: str) -> bool:
    """Tell a Series such as ``{item: rating}`` from a column, whose index only numbers its rows."""
    index = values.index
    if values.name == name or (index.name is None and index.equals(pd.RangeIndex(len(index)))):
        return False
    return values.name in (None, "rating") or index.name is not None or index.dtype.kind not in "iu"


def _are_small_integers(values: pd.Series) -> bool:
    if values.dtype not in (np.int32, np.int64):
        return False
    return len(values) > 0 and values.min() >= 0 and values.max() < len(values)


def _kind(ids: pd.Index) -> str:
    return "integers (int)" if ids.dtype.kind in "iu" else "text (str)"


def _integers_or_text(distinct: pd.Index, name: object) -> pd.Index:
    ids = pd.Index(np.asarray(distinct), name=name, tupleize_cols=False).infer_objects()
    # A merge or a spreadsheet easily turns 7 into 7.0, which is still the same id.
    if ids.dtype.kind == "f" and np.all((ids % 1 == 0) & (abs(ids) < LARGEST_EXACT_FLOAT)):
        return ids.astype(np.int64)
    if ids.dtype.kind in "iu" or ids.inferred_type in ("string", "empty"):
        return ids
    examples = {type(value).__name__: value for value in ids.tolist()}
    found = " and ".join(f"{kind} ({value!r})" for kind, value in examples.items())
    raise ValueError(
        f"The {name} ids must be all 64-bit integers or all text, but they hold {found}. "
        "Convert them with astype(str)."
    )
