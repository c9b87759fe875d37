"""Compare rslib's top tens with those of tuned peers where there are no times, and measure cost.

Usage: python benchmarks/lists.py [quality] [newcomers] [cost]

implicit is installed in benchmarks/.venv, and the peers' lists are kept in benchmarks/data/peers.
The cost needs Linux and 6 GB of memory.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from compare import install_peers, peers_on, thinned
from harness import forget_peak, in_new_process, main, peak_gb, report, timed
from joblib import Memory
from list_tables import DATA, TABLES

import rslib

COLUMNS = ["user", "item", "rating"]
LIKED = 4  # stars
PEERS = ["Most rated", "Item kNN", "EASE", "implicit's ALS", "implicit's BPR"]
RATING_MODELS = rslib.Effects, rslib.SVD, rslib.BayesianMF
MOVIELENS_32M = 200_000, 87_000, 32_000_000


@Memory(DATA / "peers", verbose=0).cache
def peers_lists(train, asking=None):
    """Tune each peer on a split of the training set that is made as the test split was.

    Return the lists of those that may learn from only the liked ratings, and of those that may not.
    """
    learn, validation = rslib.split_by_user(train)
    tables = {"learn": learn, "validation": validation[validation["rating"] >= LIKED]}
    with peers_on(train, train, **tables, **(asking or {})) as peer:
        found = peer("top_tens", liked=LIKED, asking=list(asking or {}))
    return {key: pd.DataFrame(pairs, columns=["user", "item"]) for key, pairs in found.items()}


def column(lists, test, prefix=""):
    """Score one split's lists: the peers', and then ours beside the best peer's."""
    liked = test[test["rating"] >= LIKED]

    def ndcg(name):
        return rslib.ranking_scores(lists[prefix + name], liked)["ndcg"]

    def beside(name, rivals):
        best = max(rivals, key=ndcg)
        pair = lists[prefix + name], lists[prefix + best]
        error = rslib.ranking_difference(*pair, liked).loc["ndcg", "standard error"]
        return f"{ndcg(name):.3f} (×{ndcg(name) / ndcg(best):.2f}±{error / ndcg(best):.2f})"  # noqa: RUF001

    cells = {name: f"{ndcg(name):.3f}" for name in PEERS}
    for model in RATING_MODELS:
        cells[f"**rslib** `{model.__name__}`"] = beside(model.__name__, PEERS)
    on_clicks = [f"{name}, clicks" for name in PEERS]
    cells["Best peer, on clicks"] = f"{max(map(ndcg, on_clicks)):.3f}"
    return cells | {"**rslib** `Implicit`, on clicks": beside("Implicit", on_clicks)}


def fitted_models(train):
    models = [model().fit(train) for model in RATING_MODELS]
    return [*models, rslib.Implicit().fit(train.drop(columns="rating"))]


def known_users(ratings):
    train, test = rslib.split_by_user(ratings)
    lists = peers_lists(train)
    lists |= {type(m).__name__: m.recommend(test["user"]) for m in fitted_models(train)}
    return column(lists, test)


def new_users(ratings):
    """Every third user is new, and gives a few ratings at random. The rest of theirs are hits."""
    ratings = ratings.sample(frac=1, random_state=0)
    is_new = ratings["user"] % 3 == 0
    given = {f"given {n}": ratings[is_new].groupby("user").head(n) for n in (1, 3, 10)}
    lists = peers_lists(ratings[~is_new], given)
    for model in fitted_models(ratings[~is_new]):
        for name, table in given.items():
            own = {}
            for user, rows in table.groupby("user"):
                known = rows[rows["item"].isin(model.items_)]
                own[user] = model.recommend_new(known.set_index("item")["rating"].to_dict())
            lists[f"{name}: {type(model).__name__}"] = pd.concat(own, names=["user"]).reset_index()
    return [
        column(lists, ratings[is_new].drop(table.index), f"{name}: ")
        for name, table in given.items()
    ]


def report_columns(name, titles, columns):
    rows = [[row, *(cells[row] for cells in columns)] for row in columns[0]]
    report(name, ["NDCG@10", *titles], rows)


def real_tables():
    install_peers()
    return {name: TABLES[name]()[COLUMNS] for name in ("Book", "100K")}


def quality():
    """NDCG@10 on two real tables, and on a very sparse one."""
    sparse = pd.concat(thinned())[COLUMNS].eval("rating = rating / 2")
    tables = real_tables() | {"Thinned": sparse}
    report_columns("lists-random", tables, [known_users(ratings) for ratings in tables.values()])


def newcomers():
    """The same for people who were not in the training data."""
    columns = [cells for ratings in real_tables().values() for cells in new_users(ratings)]
    titles = [f"{name}, {n}" for name in ("Book", "100K") for n in (1, 3, 10)]
    report_columns("lists-newcomers", titles, columns)


def simulated(n_ratings, huge_user=False):
    """Ratings in the shape of MovieLens 32M. A huge user gives a tenth of them."""
    share = n_ratings / MOVIELENS_32M[2]
    n_users, n_items = round(share * MOVIELENS_32M[0]), round(share**0.5 * MOVIELENS_32M[1])
    ratings = rslib.simulate_ratings(n_users, n_items, n_ratings)
    if huge_user:
        ratings.loc[::10, "user"] = 0
    return ratings.drop(columns="rating")


def milliseconds(function, *arguments, **options):
    return 1_000 * np.median([timed(function, *arguments, **options)[1] for _ in range(30)])


def cost_of(clicks):
    rslib.Implicit().fit(clicks.head(999)).recommend(0)  # compile
    before = forget_peak()
    model, seconds = timed(rslib.Implicit().fit, clicks)
    seconds += timed(model.recommend, 1)[1]
    added = peak_gb() - before
    since = clicks.tail(5).assign(user=1, time=clicks["time"].max() + pd.Timedelta("1h"))
    many = model.users_[:2_000]
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        size = path.stat().st_size / 1e6
    cells = {
        "Users": f"{len(model.users_):,}",
        "Items": f"{len(model.items_):,}",
        "Fit, and the first list (s)": f"{seconds:.1f}",
        "implicit's ALS (s)": None,
        "Memory added (GB)": f"{added:.1f}",
        "Saved (MB)": f"{size:.0f}",
        "One more list (ms)": f"{milliseconds(model.recommend, 1):.1f}",
        "With `since` (ms)": f"{milliseconds(model.recommend, 1, since=since):.1f}",
        "Each of many (ms)": f"{1_000 * timed(model.recommend, many)[1] / len(many):.1f}",
    }
    with peers_on(clicks[["user", "item"]], clicks.head(1)) as peer:
        return cells | {"implicit's ALS (s)": f"{peer('als_seconds'):.1f}"}


def cost_at(*size):
    return cost_of(simulated(*size) if size else rslib.load_movielens()[["user", "item", "time"]])


def cost():
    """Getting ready to list, on the book's data and on simulated clicks with times."""
    install_peers()
    sizes = {"Book": (), "1M": (10**6,), "1M, one huge user": (10**6, True), "32M": (32 * 10**6,)}
    columns = [in_new_process(cost_at, *size) for size in sizes.values()]
    rows = [[row, *(cells[row] for cells in columns)] for row in columns[0]]
    report("lists-cost", ["Events", *sizes], rows)


if __name__ == "__main__":
    main(quality, newcomers, cost)
