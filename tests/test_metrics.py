import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel
from sklearn.metrics import ndcg_score
from tables import table

import rslib


def test_rmse_pairs_by_position_not_by_label():
    assert rslib.rmse(pd.Series([1, 5], [1, 0]), pd.Series([4, 1])) == pytest.approx(12.5**0.5)


@pytest.mark.parametrize(
    "ratings, predictions", [([1, 2], [1]), ([1, 2], [[1], [2]]), ([], []), ([1, 2], [1, np.nan])]
)
def test_rmse_neither_broadcasts_nor_skips(ratings, predictions):
    with pytest.raises(ValueError, match=r"shapes|position 1"):
        rslib.rmse(ratings, predictions)


def test_the_standard_error_is_the_spread_over_fresh_samples_of_users():
    rng, users = np.random.default_rng(0), np.repeat(np.arange(100), 20)
    results = []
    for _ in range(400):
        effects = rng.normal(0, 0.5, 100)[users]
        test = pd.DataFrame({"user": users, "rating": effects + rng.normal(size=len(users))})
        results.append(rslib.rmse_difference(test, 0.0, effects))
    differences, errors = np.transpose(results)
    assert differences.mean() == pytest.approx(1.25**0.5 - 1, abs=0.005)
    assert errors.mean() == pytest.approx(differences.std(), rel=0.1)


def test_ranking_scores_by_hand_and_by_scikit_learn():
    lists = table((1, 0), (1, 1), (1, 2), (1, 3), (7, 0))
    liked = table((1, 0), (1, 2), (1, 3), (1, 4), (2, 0))  # user 2 got no list
    ndcg = ndcg_score([[1, 0, 1, 1, 1]], [[5, 4, 3, 2, 1]], k=3)
    expected = {"precision": (2 / 3) / 2, "recall": (2 / 4) / 2, "ndcg": ndcg / 2}
    expected |= {"hit_rate": 1 / 2, "mrr": 1 / 2, "map": (1 + 2 / 3) / 3 / 2}
    assert rslib.ranking_scores(lists, liked, n=3).to_dict() == pytest.approx(expected)


def test_coverage_and_novelty_by_hand():
    train = table((1, 10), (2, 10), (2, 10), (3, 20), (4, 30), (4, 40))
    lists = table((3, 10), (3, 30), (3, 40), (4, 10), (4, 99))
    scores = rslib.ranking_scores(lists, table((3, 10)), n=2, train=train)
    assert scores["coverage"] == 2 / 4 and scores["novelty"] == (1 + 2 + 1 + 2) / 4


def test_the_standard_error_of_lists_is_that_of_a_paired_test():
    found = np.random.default_rng(0).random((2, 40)) < 0.6
    first, second = (pd.DataFrame({"user": range(40), "item": hits * 1}) for hits in found)
    difference, error = rslib.ranking_difference(first, second, first.assign(item=1)).loc["ndcg"]
    assert difference == pytest.approx(found[0].mean() - found[1].mean())
    assert difference / error == pytest.approx(ttest_rel(*(found * 1.0)).statistic)


def test_lists_may_be_indexed_by_their_users():
    lists = table((1, 0), (1, 1), (2, 0)).set_index("user", drop=False)
    assert rslib.ranking_scores(lists, lists)["ndcg"] == 1


def test_hit_rate_mrr_and_map_by_hand():
    lists = pd.DataFrame({"user": [1, 2] * 4, "item": [10, 10, 20, 20, 30, 30, 40, 40]})
    liked = pd.DataFrame({"user": [1, 1, 1, 1, 2, 3], "item": [20, 40, 40, 99, 99, 10]})
    scores = rslib.ranking_scores(lists, liked, n=4)
    # Only the first of three users has hits: in places 2 and 4, of three items.
    assert scores[["hit_rate", "mrr", "map", "recall"]].tolist() == pytest.approx(
        [1 / 3, 1 / 2 / 3, (1 / 2 + 2 / 4) / 3 / 3, 2 / 3 / 3]
    )
