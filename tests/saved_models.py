"""The models in tests/saved, which stand for those that people have saved, and what we ask them.

When the format's version goes up, run `python tests/saved_models.py VERSION` to add its files.
Never replace the files that are there.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri

import rslib

SAVED = Path(__file__).parent / "saved"


def some_ratings():
    rng = np.random.default_rng(0)
    pairs = rng.choice(12 * 9, 60, replace=False)
    times = pd.to_datetime(rng.choice([0, 10**5, 10**7], 60) + rng.integers(900, size=60), unit="s")
    columns = {"user": pairs // 9, "item": 10 * (pairs % 9), "rating": rng.integers(1, 11, 60) / 2}
    return pd.DataFrame(columns | {"time": times})


TIMED = some_ratings()
PLAIN = TIMED.drop(columns="time")
PATCHY = TIMED.assign(time=TIMED["time"].mask(TIMED.index % 4 == 0))
NARROW = TIMED.astype({"user": "int16", "item": "uint8", "rating": "float32"})
TEXT = TIMED.assign(user="Zoë " + TIMED["user"].astype(str), item="0" + TIMED["item"].astype(str))
BELL_SHAPED = 3 + ndtri((np.arange(60) + 0.5) / 60)
FEATURES = pd.DataFrame(
    {
        "genres": ["A|B", "B", None, "A", "A|C", "C"],
        "tags": [["x"], ["x", "y"], [], ["y"], ["y"], ["z"]],
        "year": [1990, 1995, np.nan, 2001, 1970, 2010],
        "released": pd.to_datetime([0, 400, 800, 50, 9_000, 70], unit="D"),
    },
    [0, 10, 20, 30, 990, 40],
)


def svd(n_factors=2, **settings):
    return rslib.SVD(n_factors, **{"n_epochs": 30, "init_sd": 0.5} | settings)


def bayes(n_factors=2, **settings):
    return rslib.BayesianMF(n_factors, **{"n_sweeps": 12, "n_draws": 3} | settings)


CASES = {
    "Effects-default": lambda: rslib.Effects().fit(TIMED),
    "Effects-one-pass": lambda: rslib.Effects(0, 2, joint=False, clip=False).fit(TEXT),
    "SVD-default": lambda: rslib.SVD(3).fit(NARROW),
    "SVD-no-factors": lambda: svd(0, penalty=0.1, learning_rate=0.02, clip=False).fit(PLAIN),
    "SVD-one-binning": lambda: svd(user_bins="10min", bias_penalty=1, n_jobs=1).fit(PATCHY),
    "SVD-bins": lambda: svd(user_bins=["1D", "dayofyear"], item_bins=("weekday",)).fit(TEXT),
    "SVD-watched": lambda: svd(item_bins=["1h"], random_state=None).fit(TIMED, validation=PATCHY),
    "BayesianMF-default": lambda: bayes(None).fit(PLAIN),
    "BayesianMF-features": lambda: bayes(item_features=FEATURES).fit(PATCHY),
    "BayesianMF-bare": lambda: bayes(0, who_rated_what=False, varying_noise=False).fit(TEXT),
    "BayesianMF-short": lambda: bayes(1, n_sweeps=3, n_draws=9, clip=False).fit(NARROW),
    "BayesianMF-refitted": lambda: bayes().fit(TIMED).set_params(who_rated_what=False).fit(PLAIN),
    "BayesianMF-binned": lambda: bayes().fit(TIMED.assign(rating=np.geomspace(0.1, 5, 60))),
    "BayesianMF-normal": lambda: bayes().fit(TIMED.assign(rating=BELL_SHAPED)),
    "Implicit-times": lambda: rslib.Implicit().fit(TEXT.drop(columns="rating")),
    "Implicit-features": lambda: rslib.Implicit(item_features=FEATURES).fit(
        pd.concat([PATCHY] * 2)
    ),
}


def answers(model):
    """Return every kind of answer that a release must go on giving, as lists of numbers."""
    known = TEXT if isinstance(model.users_[0], str) else TIMED
    new = {"user": "new", "item": "new"} if known is TEXT else {"user": 99, "item": 990}
    later = known.assign(time=known["time"] + pd.Timedelta("40s"))
    pairs = pd.concat([known[:4], later[4:8], known[8:10].assign(time=pd.NaT)])
    pairs = pd.concat([pairs, *(known[:2].assign(**{side: new[side]}) for side in new)])
    pairs = pd.concat([pairs, known[:1].assign(**new)])
    own = {known["item"][0]: 1, known["item"].max(): 4.5}
    if isinstance(model, rslib.Implicit):
        lists = model.recommend(known["user"][:2]), model.recommend_new(own)
        return {"chances": pd.concat(lists)["score"].astype(float).round(6).tolist()}
    lists = model.recommend(known["user"][:2], min_ratings=0, by="rating")
    found = {
        "predict": model.predict(pairs),
        "timeless": model.predict(pairs[["user", "item"]]),
        "explain": model.explain(pairs),
        "listed": model.items_.get_indexer(lists["item"]),
        "listed ratings": lists["rating"],
        "newcomer": model.explain_new(own, pairs["item"][:5]),
        "newcomer's list": -np.sort(-model.recommend_new(own, by="rating")["rating"]),
    }
    if model.item_factors_.shape[1] > 1:
        found["similar"] = -np.sort(-model.similar_items(known["item"][0])["similarity"])
    if isinstance(model, rslib.BayesianMF):
        found |= {"sd": model.predict_sd(pairs), "interval": model.predict_interval(pairs, 0.3)}
    if getattr(model, "levels_", None) is not None:
        found |= {"levels": model.levels_, "chances": model.predict_proba(pairs)}
    attributes = "mean_ rating_range_ item_counts_ user_bias_ item_penalty_ user_penalty_ penalty_"
    attributes += " bias_penalty_ n_epochs_ history_ n_factors_ trace_ mood_sd_"
    found |= {name: getattr(model, name) for name in attributes.split() if hasattr(model, name)}
    return {name: np.asarray(x, float).ravel().round(6).tolist() for name, x in found.items()}


if __name__ == "__main__":
    folder = SAVED / f"format-{sys.argv[1]}"
    folder.mkdir()
    expected = {}
    for name, fit in CASES.items():
        model = fit()
        expected[name] = answers(model)
        model.save(folder / f"{name}.rslib")
    (folder / "answers.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")
