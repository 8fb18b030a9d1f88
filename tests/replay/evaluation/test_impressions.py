import csv

import pandas as pd
import pytest

from c3bandit.policies import make_policy
from c3bandit.protocol import Error, Item
from c3bandit.replay.evaluation.run import evaluate
from c3bandit.replay.live.observation_ids import Names
from c3bandit.replay.readers.logs.events import Source
from c3bandit.replay.readers.logs.formats import read_log
from c3bandit.replay.readers.logs.impressions import NoNegatives
from c3bandit.replay.readers.tables.layout import Layout
from support.data import shared

from .market import Market

CLEAN = """decision_id,position,item_id,click,propensity,context_age,item_price,dwell
d1,1,007,0,0.5,31.5,2.5,0
d1,2,b,1,0.25,31.5,4,90
d1,3,c,0,0.5,31.5,,0
d2,1,b,0,0.25,60,4.5,0
"""
SAVED = """\ufeffExport of impressions;;;;;;

Item ID;Decision ID;Position;Clicked;Propensity;context_age;item_price
c;d1;2;FALSE;50%;31,5;n/a
b;d2;0;FALSE;0,25;60;4,5
;;;;;;
007;d1;0;FALSE;0,5;31,5;2,5
b;d1;1;TRUE;0,25;31,5;4
"""


@pytest.fixture
def source(tmp_path):
    def write(text, name="log.csv", **options):
        (tmp_path / name).write_text(text, "utf-8")
        return Source(tmp_path / name, **options)

    return write


def facts(source):
    return [
        (each.id, each.context, each.shown, each.outcomes, each.propensities) for each in read_log(source)
    ]


def test_rows_become_lists(source):
    log = source(CLEAN)
    shown = [Item("007", {"price": 2.5}), Item("b", {"price": 4}), Item("c")]
    assert facts(log) == [
        ("d1", {"age": 31.5}, shown, [0, 1, None], [0.5, 0.25, 0.5]),
        ("d2", {"age": 60}, [Item("b", {"price": 4.5})], [0], [0.25]),
    ]
    assert (log.columns["dwell"][0], log.columns["item_price"][0]) == ("not used", "number, of the item")


def test_a_spreadsheets_file_parquet_and_json_lines_read_the_same(source, tmp_path):
    clean = source(CLEAN)
    pd.read_csv(clean.path, dtype={"item_id": str}).to_parquet(tmp_path / "log.parquet")
    pd.read_csv(clean.path, dtype={"item_id": str}).to_json(
        tmp_path / "log.jsonl.gz", orient="records", lines=True
    )
    for other in (source(SAVED, "saved.csv"), *map(Source, tmp_path.glob("log.[pj]*"))):
        assert facts(other) == facts(clean)


def test_options_and_nesting_say_which_columns_are_features(source):
    text = (
        '{"sku": "a", "click": 0, "country": "UK", "cost": "$5", "context": {"geo": {"lat": 1}}, "paid": 2}'
    )
    [event] = read_log(source(text, layout=Layout(context=["Country"], feature=["cost"])))
    assert (event.context, event.shown) == ({"country": "UK", "geo": {"lat": 1}}, [Item("a", {"cost": 5})])


def test_an_action_is_the_item_only_if_nothing_else_is(source):
    assert facts(source("action,product_id,click\nview,rug,0\n"))[0][2] == [Item("rug")]
    assert facts(source("action,click\nrug,0\n"))[0][2] == [Item("rug")]
    with pytest.raises(Error, match="--column item=NAME"):
        facts(source("action,thing,click\nview,rug,0\nclick,rug,1\n"))


@pytest.mark.parametrize(
    ("text", "is_interactions"),
    [
        ("user,item,clicked\nu,a,1\nu,b,true\n", True),
        ("user,item,reward\nu,a,1\nu,b,0.5\n", True),
        ("user,item,quantity\nu,a,1\nu,b,1\n", True),
        ("user,item,bought\nu,a,1\nu,b,0\n", False),
        ("user,item,position\nu,a,1\nu,b,2\n", False),
    ],
)
def test_a_table_with_no_negative_rows_is_no_log_of_impressions(source, text, is_interactions):
    with pytest.raises(Error, match=r"--column click=NAME, or .*load-interactions") as refusal:
        facts(source(text))
    assert isinstance(refusal.value, NoNegatives) == is_interactions


def test_a_table_gives_what_our_own_log_gives(source, tmp_path):
    rows = [
        f"{event.id},{item.id},{outcome or 0},{propensity}"
        for event in Market(0, items=8, k=3, rate=0.5).events(800)
        for item, outcome, propensity in zip(event.shown, event.outcomes, event.propensities, strict=True)
    ]
    table = source("\n".join(["decision_id,item_id,click,propensity", *rows]))
    own = Source(Market(0, items=8, k=3, rate=0.5).write(tmp_path / "own.jsonl", 800))
    first, second = (evaluate(each, {"it": make_policy("random")}).results[0] for each in (table, own))
    assert first.estimators["rips"] == second.estimators["rips"]
    assert first.estimate == pytest.approx(second.estimate, abs=0.02)


def test_a_row_that_stands_alone_meets_the_policys_item_at_its_position(source):
    rows = [f"{item},{position},{int(item == 'a')},0.5" for item in "ab" for position in (1, 2)] * 100
    log = source("\n".join(["item_id,position,click,propensity", *rows]))
    [result] = evaluate(log, {"greedy": make_policy("greedy")}).results
    assert result.estimate == pytest.approx(0.5, abs=0.03)  # the good item cannot fill both positions


def test_an_items_file_gives_the_candidates(source):
    items = source("id,colour\n007,red\nb,blue\nc,red\nnever,red\n", "items.csv").path
    first, _ = read_log(source(CLEAN, items=items))
    assert first.shown[0] == Item("007", {"colour": "red", "price": 2.5})
    assert len(first.changes[0].items) == 4
    other = source("sku,size\n007,1\nb,2\nc,3\n", "other.csv").path
    layout = Layout(column={"item": "sku"}, text=["size"])
    first, _ = read_log(source(CLEAN.replace("item_id", "sku"), items=other, layout=layout))
    assert first.shown[0] == Item("007", {"size": "1", "price": 2.5})
    with pytest.raises(Error, match="line 5: 'z' is not in"):
        list(read_log(source(CLEAN.replace("d2,1,b", "d2,1,z"), items=items)))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("d3,1,a,maybe,0.5", "'click' must be a number"),
        ("d3,1,a,7,0.5", "--reward-range"),
        ("d3,1,a,0,0", "'propensity' must be a chance"),
        ("d3,1.5,a,0,0.5", "'position' must be a whole number"),
        (",1,a,0,0.5", "'decision_id' must be filled in"),
        ("d1,2,z,0,0.5", "position 2 also on line 3"),
        ("d1,4,b,0,0.5", "item 'b' also on line 3"),
    ],
)
def test_a_bad_row_is_named(source, row, cause):
    with pytest.raises(Error, match=f"line 6: .*{cause}"):
        list(read_log(source(CLEAN + row)))


def test_a_table_without_propensities_cannot_be_evaluated(source):
    with pytest.raises(Error, match="2 have no `propensity`; add that column"):
        evaluate(source("item_id,click\na,1\nb,0\n"), {"random": make_policy("random")})


def ids(source):
    return list(map(Names().next, read_log(source)))


def test_equal_rows_have_ids_of_their_own_that_last_as_the_file_grows(source):
    rows = "item_id,click\n" + "a,0\n" * 3
    before, after = ids(source(rows)), ids(source(rows + "a,0\n", "renamed.csv"))
    assert len(set(after)) == 4
    assert after[:3] == before


def test_a_counter_that_starts_again_is_not_an_identity_but_one_with_a_time_is(source):
    monday, tuesday = (ids(source(f"decision_id,item_id,click\n1,{first},0\n2,c,0\n")) for first in "ab")
    assert not set(monday) & set(tuesday)
    header, last = "decision_id,timestamp,item_id,click\n", "2,2026-01-05 10:01,c,0\n"
    assert ids(source(header + "1,2026-01-05 10:00,a,0\n" + last))[1:] == ids(source(header + last))


def test_a_date_that_a_spreadsheet_respelled_keeps_its_id(source):
    def id_at(time):
        return ids(source(f"decision_id,timestamp,item_id,click\n1,{time},a,0\n"))[0]

    spellings = [
        "2026-01-13T14:05:30Z",
        "13/01/2026 14:05",
        "1/13/26 2:05 PM",
        "13 Jan 2026 14:05:30",
        46035.587,
    ]
    assert len(set(map(id_at, spellings))) == 1
    assert id_at(spellings[0]) not in map(id_at, ["2026-01-14T14:05:30Z", "2026-01-13T02:05:30Z"])


@pytest.mark.shared_data
@pytest.mark.parametrize("logger", ["random", "bts"])
def test_the_open_bandit_dataset(logger):
    path = shared(f"open-bandit/{logger}/men.csv")
    rows = list(csv.DictReader(path.read_text().splitlines()))
    weights = [1 / 34 / float(row["propensity_score"]) for row in rows]
    earned = sum(weight * int(row["click"]) for weight, row in zip(weights, rows, strict=True))
    [result] = evaluate(Source(path), {"random": make_policy("random")}).results
    assert result.estimators["ips"].estimate == pytest.approx(earned / len(rows))
    assert result.estimators["snips"].estimate == pytest.approx(earned / sum(weights))
    assert result.interval[0] < 46 / 10_000 < result.interval[1]
    if logger == "random":
        assert result.estimate == pytest.approx(46 / 10_000)
