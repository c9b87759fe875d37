"""Score lists of what comes next, beside peers that also know the times.

Usage: python benchmarks/next_lists.py [quality] [sasrec] [untimed]

Tuning the peers takes a quarter of an hour, so their lists are kept in benchmarks/data/peers.
Delete that folder to tune them again. RecTools is installed in benchmarks/.venv-sasrec.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from harness import main, report, timed
from list_tables import CLICKS, DATA, SPLITS, TABLES, next_event, published_split
from time_peers import METHODS, tuned_lists

import rslib

HERE = Path(__file__).parent
CASES = [(table, split) for table in ("100K", "Book") for split in SPLITS]
CASES += [("1M", "next"), ("Beauty", "next"), ("Grocer", "visit"), ("Grocer", "future")]
SASREC = ["rectools[torch]==0.19.0", "pyarrow==18.1.0"]


def peers_lists(table, split, train, test):
    """Return each peer's lists. The grocer has repeats, and too many items for TALE."""
    (DATA / "peers").mkdir(exist_ok=True)
    found, repeats = {}, table == "Grocer"
    for name, method in METHODS.items():
        if name != ("TALE" if repeats else "Own most bought"):
            path = DATA / "peers" / f"{table}, {split}, {name}.parquet"
            if not path.exists():
                tuned_lists(method, train, test, SPLITS[split], repeats).to_parquet(path)
            found[name] = pd.read_parquet(path)
    return found


def ndcg(lists, test):
    return rslib.ranking_scores(lists, test)["ndcg"]


def lead(ours, theirs, test):
    difference, error = rslib.ranking_difference(ours, theirs, test).loc["ndcg"]
    return f"{difference:+.3f}±{error:.3f}"


def fitted(train):
    """Return a default model, and the seconds from the table to its first list."""
    rslib.Implicit().fit(rslib.simulate_ratings(50, 50, 500)).recommend(0)  # compile
    model, seconds = timed(rslib.Implicit().fit, train)
    return model, seconds + timed(model.recommend, train["user"].iloc[0])[1]


def quality():
    """NDCG@10 on every table and split."""
    rows = []
    for table, split in CASES:
        train, test = SPLITS[split](TABLES[table]()[CLICKS])
        peers, (model, seconds) = peers_lists(table, split, train, test), fitted(train)
        ours, unasked = model.recommend(test["user"], at=test), model.recommend(test["user"])
        best = max(peers.values(), key=lambda lists, test=test: ndcg(lists, test))
        cells = [f"{ndcg(peers[name], test):.3f}" if name in peers else "" for name in METHODS]
        cells += [f"{ndcg(ours, test):.3f}", lead(ours, best, test), f"{ndcg(unasked, test):.3f}"]
        rows.append([f"{table}, {split}", *cells, f"{seconds:.0f}"])
        print(*rows[-1], flush=True)
    ours = ["**rslib**", "Its lead", "With no `at`", "Seconds"]
    report("lists-next", ["NDCG@10", *METHODS, *ours], rows)


def sasrec():
    """The next movie in MovieLens 100K, beside SASRec."""
    python = HERE / ".venv-sasrec/bin/python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    subprocess.run([python, "-m", "pip", "--quiet", "install", *SASREC], check=True)
    train, test = next_event(TABLES["100K"]()[CLICKS])
    learn, validation = next_event(train)
    with tempfile.TemporaryDirectory() as folder:
        for name, table in {"learn": learn, "validation": validation, "train": train}.items():
            table.to_parquet(Path(folder, f"{name}.parquet"))
        subprocess.run([python, HERE / "sasrec.py", folder], check=True)
        theirs = pd.read_parquet(Path(folder, "lists"))
    model, seconds = fitted(train)
    found = {
        f"SASRec, {theirs['epochs'].iloc[0]} epochs": (theirs, theirs["seconds"].iloc[0]),
        "**rslib**": (model.recommend(test["user"], at=test), seconds),
    }
    rows = []
    for name, (lists, seconds) in found.items():
        scores = rslib.ranking_scores(lists, test)[["ndcg", "hit_rate", "mrr"]]
        rows.append([name, *(f"{score:.3f}" for score in scores), f"{seconds:.0f}"])
    report("lists-sasrec", ["100K, next", "NDCG@10", "Hit rate", "MRR", "Seconds"], rows)


def untimed():
    """Two large, sparse tables with no times, on their published splits."""
    rows = []
    for title, name in {"Gowalla": "gowalla", "Yelp2018": "yelp"}.items():
        train, test = published_split(name)
        model, seconds = fitted(train)
        scores = rslib.ranking_scores(model.recommend(test["user"], n=20), test, n=20)
        rows.append([title, f"{scores['ndcg']:.3f}", f"{scores['recall']:.3f}", f"{seconds:.0f}"])
    report("lists-untimed", ["", "NDCG@20", "Recall@20", "Seconds"], rows)


if __name__ == "__main__":
    main(quality, sasrec, untimed)
