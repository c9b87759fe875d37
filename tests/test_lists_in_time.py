"""Lists of what comes next: order, trends, repeats, gaps, and events since the fit."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from tables import genres, table

import rslib
from rslib.lists import replay
from rslib.lists.item_weights import ItemWeights

START = pd.Timestamp("2020-01-01")


def days(n):
    return START + pd.to_timedelta(n, unit="D")


def episodes(n_users=600):
    """Everyone watches eight of 200 episodes in a row, from any one on."""
    firsts = np.random.default_rng(0).integers(200, size=n_users)
    rows = [
        (u, (first + n) % 200, days(u) + pd.Timedelta(hours=n))
        for u, first in enumerate(firsts)
        for n in range(8)
    ]
    return pd.DataFrame(rows, columns=["user", "item", "time"]), firsts


def releases():
    """An item comes out each day, and for a few days most events are of it."""
    rng = np.random.default_rng(0)
    times = rng.uniform(0, 120, 9_000)
    items = (times - rng.exponential(3, len(times))).clip(0).astype(int)
    events = pd.DataFrame(
        {"user": rng.integers(1_500, size=len(times)), "item": items, "time": days(times)}
    )
    return events.sort_values("time").drop_duplicates(["user", "item"])


def groceries(n_households=50):
    """Each week a household buys milk and bread, items 0 and 1, and one of 60 other things."""
    rng, rows = np.random.default_rng(0), []
    for user in range(n_households):
        for week in range(20):
            rows += [
                (user, item, days(7 * week + user % 7)) for item in (0, 1, rng.integers(2, 62))
            ]
    return pd.DataFrame(rows, columns=["user", "item", "time"])


@pytest.fixture(scope="module")
def on_episodes():
    return rslib.Implicit().fit(episodes()[0])


@pytest.fixture(scope="module")
def on_releases():
    return rslib.Implicit().fit(releases())


def test_what_tends_to_come_next_is_offered_next(on_episodes):
    clicks, firsts = episodes()
    untimed = rslib.Implicit().fit(clicks.drop(columns="time"))
    for model, low, high in [(on_episodes, 0.95, 1), (untimed, 0, 0.7)]:
        top = model.recommend(range(600), n=1)
        assert low <= (top["item"] == (firsts + 8) % 200).mean() <= high


def test_the_last_click_of_a_session_counts_most(on_episodes):
    for session in ([10, 50, 90, 130], [130, 90, 50, 10]):
        since = pd.DataFrame(
            {"user": -1, "item": session, "time": days([700.1, 700.2, 700.3, 700.4])}
        )
        assert on_episodes.recommend_new(session)["item"][0] == session[-1] + 1
        assert on_episodes.recommend(-1, since=since[::-1])["item"][0] == session[-1] + 1
    one, other = (on_episodes.recommend_new(dict.fromkeys(own)) for own in ([10, 50], [50, 10]))
    assert_frame_equal(one, other)


def test_a_known_users_events_since_the_fit_count(on_episodes):
    before, item = on_episodes.recommend([3, 4]), (episodes()[1][3] + 100) % 200
    after = on_episodes.recommend([3, 4], since=table((3, item), (3, 999), (5, 1)))
    assert item + 1 in after["item"][:5].tolist() and item + 1 not in before["item"][:10].tolist()
    assert item not in after["item"][:10].tolist()
    assert_frame_equal(after[10:], before[10:])
    assert_frame_equal(on_episodes.recommend([3, 4]), before)


def test_events_that_the_model_has_seen_change_nothing(on_episodes):
    clicks, _ = episodes()
    assert_frame_equal(
        on_episodes.recommend(range(9), since=clicks), on_episodes.recommend(range(9))
    )


def test_ratings_since_the_fit_count_as_a_newcomers_do():
    model, own = rslib.SVD(8, n_epochs=30).fit(genres()), {40: 5, 41: 4, 60: 1}
    since = table(*[(-1, item, rating) for item, rating in own.items()])
    assert_frame_equal(
        model.recommend(-1, since=since).drop(columns="user"), model.recommend_new(own)
    )
    unrated = model.recommend(-1, since=since[:2].assign(rating=[5, np.nan]))
    assert (unrated["item"] // 20 == 2).all()
    with pytest.raises(ValueError, match="rating 90 is far outside"):
        model.recommend(1, since=table((1, 40, 90)))


def test_a_moment_before_the_last_event_fills_a_gap():
    clicks, _ = episodes()
    is_hole = (clicks.index % 8 == 3) & (clicks["user"] < 200)
    model, holes = rslib.Implicit().fit(clicks[~is_hole]), clicks[is_hole]
    top = model.recommend(holes["user"], n=1, at=holes)
    assert (top["item"] == holes["item"].to_numpy()).mean() > 0.9
    assert model.score(holes) > 0.95


def test_the_list_follows_the_trend_of_its_moment(on_releases):
    for day in (30, 70, 110):
        top = on_releases.recommend([-1], n=3, at=days(day))
        assert top["item"].between(day - 5, day).all()
    assert on_releases.recommend(-1, n=3)["item"].min() >= 114


def test_a_moment_past_the_end_gets_the_last_trend(on_releases):
    for at in ("2020-05-01", "2020-07-01", "2100-01-01"):
        assert on_releases.recommend(-1, n=3, at=at)["item"].min() >= 112


def test_a_moment_may_be_written_in_any_usual_way(on_releases):
    moment = pd.Timestamp("2020-03-01")
    own = pd.DataFrame({"user": [7, 7, 8], "time": [days(99), moment, days(1)]})
    expected = on_releases.recommend(7, at=moment)
    for at in ("2020-03-01", "2020-03-01T01:00+01:00", moment.date(), moment.to_datetime64(), own):
        assert_frame_equal(on_releases.recommend(7, at=at), expected)


def test_a_large_table_is_learned_once_and_lists_as_well(monkeypatch):
    calls, learn = [], ItemWeights.learn
    monkeypatch.setattr(replay, "LARGE", 4_000)
    monkeypatch.setattr(ItemWeights, "learn", lambda *given: calls.append(1) or learn(*given))
    clicks, firsts = episodes()
    top = rslib.Implicit().fit(clicks).recommend(range(600), n=1)
    assert len(calls) == 1 and (top["item"] == (firsts + 8) % 200).mean() > 0.95


def test_milk_and_bread_lead_unless_only_new_items_are_wanted():
    log = groceries()
    model = rslib.Implicit().fit(log)
    assert (model.recommend(range(50), n=2)["item"] < 2).all()
    assert model.recommend(range(50), repeats=False).merge(log).empty
    assert [0] in model.recommend(0, n=2, reasons=1)["because"].tolist()
    assert model.item_counts_[0] == 50


def test_a_handful_of_households_get_their_staples_too():
    assert (rslib.Implicit().fit(groceries(3)).recommend(range(3), n=2)["item"] < 2).all()


def test_doubled_rows_and_a_few_repeats_are_not_a_habit(on_episodes):
    clicks, _ = episodes()
    doubled = rslib.Implicit().fit(pd.concat([clicks, clicks]))
    assert_frame_equal(doubled.recommend(range(50)), on_episodes.recommend(range(50)))
    again = pd.concat([clicks, clicks[:9].assign(time=days(900))])
    assert rslib.Implicit().fit(again).recommend(range(50)).merge(clicks).empty


def test_splits_by_time_keep_every_purchase():
    log = groceries()
    train, test = rslib.split_by_time(log, cutoff=days(126))
    assert_frame_equal(test, log[log["time"] >= days(126)])
    assert len(train) + len(test) == len(log)
    for options in ({}, {"per_user": True}):
        assert [len(side) for side in rslib.split_by_time(log, 0.1, **options)] == [2_700, 300]


@pytest.mark.parametrize("make", [rslib.Effects, rslib.Implicit])
def test_one_time_throughout_is_the_same_as_none(make):
    ratings = genres()
    expected = make().fit(ratings).recommend(range(50))
    model = make().fit(ratings.assign(time=START))
    assert_frame_equal(model.recommend(range(50)), expected)
    assert_frame_equal(model.recommend(range(50), at=START), expected)


def test_within_equal_times_the_ids_say_nothing_of_what_follows():
    clicks, firsts = episodes()
    model = rslib.Implicit().fit(clicks.assign(time=days(clicks["user"])))
    steps = (model.recommend(range(600), n=1)["item"] - firsts) % 200
    assert abs((steps == 8).mean() - (steps == 199).mean()) < 0.2


def test_undated_choices_do_not_count_as_recent():
    clicks, firsts = episodes()
    model = rslib.Implicit().fit(clicks.assign(time=clicks["time"].where(clicks["user"] >= 100)))
    is_next = model.recommend(range(600), n=1)["item"] == (firsts + 8) % 200
    assert is_next[:100].mean() < 0.75 and is_next[100:].mean() > 0.95


@pytest.mark.parametrize("make", [rslib.Effects, rslib.Implicit])
def test_the_latest_choices_count_most_even_where_the_table_cannot_show_it(make):
    def history(user, items):
        return table(*[(user, item, 4, days(n)) for n, item in enumerate(items)])

    one, other = list(range(20, 28)), list(range(40, 48))
    both = [history(-1, one + other), history(-2, other + one)]
    top = make().fit(pd.concat([genres().assign(time=START), *both])).recommend([-1, -2], n=3)
    assert (top["item"] // 20).tolist() == [2, 2, 2, 1, 1, 1]


def test_the_latest_ratings_count_most():
    rng, rows = np.random.default_rng(0), []
    for user in range(300):  # everyone moves from one genre to another
        items = [20 * g + i for g in rng.permutation(6)[:2] for i in rng.permutation(20)[:8]]
        rows += [(user, item, rng.integers(3, 6), days(n)) for n, item in enumerate(items)]
    ratings = table(*rows)
    learn = ratings[(ratings["user"] >= 50) | (ratings["time"] < days(12))]
    top = rslib.Effects().fit(learn).recommend(range(50), n=1, at=days(12))
    assert (top["item"] // 20 == learn.groupby("user")["item"].last()[:50] // 20).mean() > 0.9
