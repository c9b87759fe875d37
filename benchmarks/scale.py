"""Measure rslib alone on large simulated data. It needs Linux, 6 GB of memory and 2 GB of disk.

Usage: python benchmarks/scale.py [netflix] [bayes] [saved] [serving]
"""

import os
import tempfile
from pathlib import Path

import numpy as np
from harness import forget_peak, in_new_process, main, peak_gb, report, timed

import rslib

NETFLIX = 480_189, 17_770, 100_480_507
PROBE_SHARE = 0.014


def write_files(folder, share):
    users, items, ratings = NETFLIX
    sizes = round(share * users), round(share**0.5 * items), round(share * ratings)
    (table, truth), seconds = timed(
        rslib.simulate_ratings, *sizes, whole_stars=True, return_truth=True
    )
    probe = table.sample(frac=PROBE_SHARE, random_state=0)
    rslib.write_netflix(table, folder, probe)
    return len(table), seconds, rslib.rmse(probe["rating"], truth.predict(probe))


def pipeline(folder):
    seconds = {}
    ratings, seconds["Read the text files"] = timed(rslib.read_netflix, folder)
    (train, probe), split = timed(rslib.split_probe, ratings, folder)
    seconds["Split off the probe set"] = split
    del ratings
    effects, seconds["Fit `Effects()`"] = timed(rslib.Effects().fit, train)
    errors = {"`Effects`": -effects.score(probe)}
    del effects
    one = timed(rslib.SVD(64, n_epochs=1).fit, train)[1]
    svd, twenty = timed(rslib.SVD(64, n_epochs=20).fit, train)
    seconds["`SVD(64)`: 20 epochs"] = epochs = (twenty - one) * 20 / 19
    seconds["`SVD(64)`: the rest of `fit`"] = twenty - epochs
    score, seconds["Score the probe set"] = timed(svd.score, probe)
    column = {f"{stage} (s)": f"{value:.2f}" for stage, value in seconds.items()}
    column["Peak memory (GB)"] = f"{peak_gb():.2f}"
    errors["`SVD`"] = -score
    return column | {f"Probe RMSE of {name}": f"{error:.4f}" for name, error in errors.items()}


def pipeline_by_user(folder):
    ratings = rslib.read_netflix(folder)
    (train, test), seconds = timed(rslib.split_by_user, ratings)
    del ratings
    rslib.Effects().fit(train).score(test)
    rslib.SVD(64, n_epochs=1).fit(train).score(test)
    return {
        "`split_by_user` in place of the probe set (s)": f"{seconds:.2f}",
        "Peak memory with that split (GB)": f"{peak_gb():.2f}",
    }


def netflix():
    """From files in Netflix's format to a scored model."""
    columns = {}
    for share in (0.01, 0.01, 0.1, 1):  # the first run compiles, and is overwritten
        with tempfile.TemporaryDirectory() as folder:
            n, seconds, floor = in_new_process(write_files, folder, share)
            columns[f"{n:,}"] = {
                "Simulate (s)": f"{seconds:.2f}",
                **in_new_process(pipeline, folder),
                "Probe RMSE of the truth": f"{floor:.4f}",
                **in_new_process(pipeline_by_user, folder),
            }
    stages = next(iter(columns.values()))
    rows = [[stage, *(column[stage] for column in columns.values())] for stage in stages]
    report("netflix", ["Simulated ratings", *columns], rows)


def bayes_at(n):
    ratings = rslib.simulate_ratings(n // 140, max(500, n // 1_000), n)
    rslib.BayesianMF(n_sweeps=2).fit(ratings.head(999))  # compile
    before = forget_peak()
    seconds = timed(rslib.BayesianMF(20, n_sweeps=32).fit, ratings)[1]
    added = peak_gb() - before
    per_rating = [f"{seconds / n * 1e6:.1f}", f"{added / n * 1e9:.0f}"]
    return [f"{n:,}", f"{seconds:.1f}", f"{added:.2f}", *per_rating]


def bayes():
    """How the sampler's time and memory grow."""
    rows = [in_new_process(bayes_at, 10**power) for power in (5, 6, 7)]
    header = ["Simulated ratings", "Seconds", "GB added", "µs per rating", "Bytes per rating"]
    report("bayes", header, rows)


def saved_at(n_users, n_items, n_ratings):
    ratings = rslib.simulate_ratings(n_users, n_items, n_ratings)
    model = rslib.BayesianMF(n_sweeps=32).fit(ratings)
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        sizes = len(model.users_), len(model.items_), len(ratings), model.n_factors_
        return [*(f"{n:,}" for n in sizes), f"{path.stat().st_size / 1e6:.0f}"]


def saved():
    """The size of a saved BayesianMF, which does not depend on the length of its chain."""
    shapes = (100_000, 5_000, 1_000_000), (20_000, 1_500_000, 2_000_000)
    rows = [in_new_process(saved_at, *shape) for shape in shapes]
    report("saved", ["Users", "Items", "Simulated ratings", "Factors", "MB"], rows)


def first_fit():
    return timed(rslib.SVD(n_epochs=1).fit, rslib.load_movielens())[1]


def first_list():
    return timed(rslib.Effects().fit(rslib.load_movielens()).recommend, 1)[1]


def recommend_to_all(path):
    model = rslib.load_model(path)
    model.recommend(0)  # the first list also learns the lists
    before = forget_peak()
    return timed(model.recommend, model.users_)[1], peak_gb() - before


def serving():
    """Compiling, recommending to everyone, and answering a newcomer."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NUMBA_CACHE_DIR"] = folder
        for when in ("after installing", "in a later process"):
            rows.append([f"The first `SVD.fit` {when}", f"{in_new_process(first_fit):.1f} s"])
            rows.append([f"The first list {when}", f"{in_new_process(first_list):.1f} s"])
        del os.environ["NUMBA_CACHE_DIR"]
        ratings = rslib.simulate_ratings(135_000, 4_600, 5_000_000)
        rslib.SVD(n_epochs=5).fit(ratings).save(path := Path(folder, "model"))
        seconds, added = in_new_process(recommend_to_all, path)
    rows.append(
        ["Top 10 for 135,000 users and 4,600 items", f"{seconds:.1f} s, {added:.2f} GB added"]
    )
    train, _ = rslib.chapter_split()
    rslib.Effects().fit(train).recommend(1)  # compile
    own = train.head(10).set_index("item")["rating"].to_dict()
    for model in (rslib.Effects(), rslib.SVD(), rslib.BayesianMF()):
        fit = timed(model.fit, train)[1]
        first = timed(model.recommend, 1)[1]
        name = f"`{type(model).__name__}()`"
        rows.append([f"{name} on the book's split: fit, first list", f"{fit:.1f} s, {first:.1f} s"])
        typical = np.median([timed(model.recommend_new, own)[1] for _ in range(50)])
        rows.append([f"{name}: `recommend_new`", f"{1_000 * typical:.0f} ms"])
    report("serving", ["Task", "Cost"], rows)


if __name__ == "__main__":
    main(netflix, bayes, saved, serving)
