"""Upgrade a file of format 1, which held all of a model's attributes in one flat dict."""

import inspect
from typing import Any

import numpy as np

from rslib.model.format_3 import LONG_AGO
from rslib.model.time_bins import as_list

State = dict[str, Any]


def upgrade(kind: type, old: State) -> State:
    """Return the state as format 2 holds it."""
    settings = {name: old.pop(name) for name in inspect.signature(kind).parameters if name in old}
    extras = {name: value for name, value in old.items() if name == name.strip("_")}  # a user's own
    old = {name.strip("_"): value for name, value in old.items()}
    # It held who rated what, but neither the ratings nor their order.
    n = len(old["rated"])
    unknown = {"ratings": np.zeros(n, np.int8), "ages": np.full(n, LONG_AGO, np.uint8)}
    fitted = old | {
        "sd": old.get("scale", np.ptp(old["rating_range"]) / 4 or 1.0),  # Effects kept none
        "bounds": old["rating_range"] if settings["clip"] else np.array([-np.inf, np.inf]),
        "user_embeddings": old["user_rows"],
        "item_embeddings": old["item_rows"],
        "seen": {"starts": old["starts"], "items": old["rated"]} | unknown,
        "choices": None,
    }
    if "cell_keys" in old:
        fitted |= _svd(old, settings)
    if "draws" in old:
        fitted |= _bayesian(old)
    return {"settings": settings, "fitted": fitted, "extras": extras}


def _svd(old: State, settings: State) -> State:
    binnings = {name: as_list(settings[name]) for name in ("user_bins", "item_bins")}
    return {
        "bins": binnings | {"keys": old["cell_keys"]},
        "bin_bias": old["cell_bias"],
        "newcomer_covariance": old["user_covariance"],
        "newcomer_noise": old["noise_variance"],
    }


def _bayesian(old: State) -> State:
    user_draws, item_draws, mood_draws = map(np.array, zip(*old["draws"], strict=True))
    moods = {name: old[name] for name in ("spans", "starts", "times")}
    moods |= {"means": old["moods"], "draws": mood_draws, "variances": old["mood_variances"]}
    posterior = {
        "user_draws": user_draws,
        "item_draws": item_draws,
        "user_covariances": old["covariances"],
        "user_coefficients": old["coefficients"],
        "user_noise": old["user_noise"],
        "item_noise": old["item_noise"],
        "unknown_user_variance": old["doubt_about_strangers"],
        "unrated_item_variance": old["doubt_about_unrated"],
        "moods": None if old["times"] is None else moods,
    }
    features = None
    if len(old["centre"]):  # otherwise any patterns are left over from an earlier fit
        features = {"item_patterns": old["patterns"], "knots": old["knots"]}
    return {"posterior": posterior, "user_features": features, "feature_means": old["centre"]}
