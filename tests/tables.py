"""Small tables that several test modules use."""

from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import strategies as st


def table(*rows):
    return pd.DataFrame(rows, columns=["user", "item", "rating", "time"][: len(rows[0])])


def tiny():
    return table((1, 10, 5), (1, 20, 1), (2, 10, 4), (2, 30, 2), (3, 20, 3))


def genres(n_users=300, seed=0):
    """Simulated fans of six genres of 20 items. Genre 0 holds the hits, which everyone sees."""
    rng, genre = np.random.default_rng(seed), np.arange(120) // 20
    own = 1 + np.arange(n_users) % 5
    chance = np.where(genre == own[:, None], 0.5, np.where(genre == 0, 0.25, 0.02))
    users, items = np.nonzero(rng.random(chance.shape) < chance)
    ratings = (3.5 + rng.normal(0, 0.5, 120)[items] + rng.normal(0, 0.8, len(users))).round()
    return pd.DataFrame({"user": users, "item": items, "rating": ratings.clip(1, 5)})


@st.composite
def tables(draw, min_size=1):
    """Any small table with no repeated pair."""
    pairs = st.tuples(st.integers(-2, 5), st.integers(0, 7))
    ratings = st.integers(-20, 20).map(lambda halves: halves / 2)
    cells = draw(st.dictionaries(pairs, ratings, min_size=min_size, max_size=40))
    return table(*[(*pair, rating) for pair, rating in cells.items()])


def results(name):
    """One of the benchmarks' tables, as a list of rows of text."""
    lines = (Path(__file__).parents[1] / f"book/results/{name}.md").read_text("utf-8").splitlines()
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines[2:]]


def published(model):
    """The test RMSE that the book publishes for one of our models."""
    return next(float(row[1]) for row in results("accuracy") if row[0] == f"**rslib** {model}")


def coverage(model, test, level=0.9):
    interval = model.predict_interval(test, level)
    return test["rating"].between(interval["low"], interval["high"])


def log_loss(chances, ratings):
    given = chances.columns.get_indexer(ratings)
    return -np.log(chances.to_numpy()[np.arange(len(given)), given]).mean()
