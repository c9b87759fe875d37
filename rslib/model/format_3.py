"""Upgrade a file of format 3, which held the order of each user's items but not their times."""

from typing import Any

import numpy as np

from rslib.lists.histories import UNDATED
from rslib.model.chances import N_TYPICAL
from rslib.model.item_features import as_matrix

LONG_AGO = 255  # the largest age, in ratings given since, which also stood for an unknown one


def upgrade(saved: dict[str, Any]) -> dict[str, Any]:
    """Return the state as format 4 holds it. Its lists are learned anew, when first wanted."""
    fitted = saved["fitted"]
    seen = fitted["seen"]
    ages = seen["ages"].astype(np.int32)
    ticks = np.where(ages == LONG_AGO, UNDATED, LONG_AGO - ages)  # a second for each step
    choices = {
        "histories": seen | {"ticks": ticks, "origin": 0.0, "tick": 1.0},
        "features": as_matrix(saved["settings"].get("item_features"), fitted["items"]),
        "learned": None,
    }
    typical = seen["items"][:: 1 + len(ages) // N_TYPICAL]
    return saved | {"fitted": fitted | {"choices": choices, "typical_items": typical}}
