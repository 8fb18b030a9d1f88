import csv
import datetime
import decimal
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from c3bandit.protocol import Error, Item
from c3bandit.replay.readers.catalogue import read_items


@pytest.fixture
def column(saved):
    """What the cells of a column `x` become, beside a column that holds `other`."""

    def read(cells, delimiter=",", other="", name="x", **options):
        text = io.StringIO()
        rows = ([at, cell, other] for at, cell in enumerate(cells))
        csv.writer(text, delimiter=delimiter).writerows([["id", name, "other"], *rows])
        return [(item.features or {}).get(name) for item in read_items(saved(text.getvalue(), **options))]

    return read


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2.5", "1e3", "", "N/A", "１２"], [1, -2.5, 1000, None, None, 12]),
        (["19,90", "1.234,5", "1,234"], [19.9, 1234.5, 1.234]),
        (["1,234.5", "1,234", "$7", "-$2", "US $3"], [1234.5, 1234, 7, -2, 3]),
        (["1 234,50 €", "EUR 7", "12,- €"], [1234.5, 7, 12]),
        (["$1,200", "$35"], [1200, 35]),
        (["R$ 19,90", "R$ 1.200,00"], [19.9, 1200]),
        (["₹1,23,456", "₹99"], [123_456, 99]),
        (["CHF 1'200.50"], [1200.5]),
        (["1,234,567", "1,200"], [1_234_567, 1200]),
        (["1.200", "2.500"], [1.2, 2.5]),
        (["5%", "0.5"], [0.05, 0.5]),
        (["1480.5 km", "12km", "500 m"], [1480.5, 12, 0.5]),
        (["1 day", "3 days"], [1, 3]),
        (["85 m²", "40 m²"], [85, 40]),
        (["5000mAh", "3000mAh"], [5000, 3000]),
        (["$1.5M", "$950K", "$7"], [1.5e6, 950e3, 7]),
        (["0.5,1.5", "2.0 3.0"], [[0.5, 1.5], [2, 3]]),
        (["1,2,3", "4"], [["1", "2", "3"], ["4"]]),
        (["TRUE", "false"], [True, False]),
        (["[0.5, 1]", "[ 2.  -3e-01\n ]", "array([4., 5.], dtype=float32)"], [[0.5, 1], [2, -0.3], [4, 5]]),
        (["[np.float64(0.5), np.float64(1.0)]", "(2.0, 3.0)", "[]"], [[0.5, 1], [2, 3], None]),
        (
            ["['a b', \"c's\"]", "['a' 'b']", "('a',)", "{a,b}", "b"],
            [["a b", "c's"], ["a", "b"], ["a"], ["a", "b"], ["b"]],
        ),
        (["[dark red, blue]", "[np.str_('a')]", "a|b c"], [["dark red", "blue"], ["a"], ["a", "b c"]]),
        (["[1, 2]", "[3]", "4"], [["1", "2"], ["3"], ["4"]]),
    ],
)
def test_a_column_is_read_as_a_whole(column, cells, values):
    assert column(cells) == values


@pytest.mark.parametrize(
    "cells",
    [
        ["01067", "10115"],
        ["DE", "NA"],
        ["38", "L", "XL"],
        ["4G", "5G"],
        ["2XL", "3XL"],
        ["500 g", "1 kg", "1 l", "12 rolls"],
        ["1st", "21st"],
        ["32A", "34B"],
        ["3 Musketeers", "12 Monkeys"],
        ["2026-01-13", "2026-01-14"],
        ["10.0.0.1", "10.0.0.2"],
        ["[Sale] Lamp [red]", "Rug | wool", "(none given)", "{'a': 1}"],
    ],
)
def test_what_only_looks_like_numbers_or_lists_stays_text(column, cells):
    assert column(cells) == cells


def test_the_rest_of_the_file_tells_the_marks(column):
    assert column(["1.200", "35"], ";", other="19,90") == [1200, 35]
    assert column(["1,200", "35"], ",", other="19.90") == [1200, 35]
    assert column(["1,200", "35"], "\t", other="0,05") == [1.2, 35]
    assert column(["19,90", "7,50"], ";") == column(["19,90", "7,50"], name="price") == [19.9, 7.5]


@pytest.mark.parametrize(
    ("cells", "file", "cause", "option", "values"),
    [
        (["5", "1,234"], {}, "line 3: '1,234' .*two ways.*--decimal", {"decimal": "point"}, [5, 1234]),
        (["1.200", "35"], {}, "two ways", {"decimal": "comma"}, [1200, 35]),
        (["1,2,3", "4,5"], {}, "line 3: .*lists, but also", {"tags": ["x"]}, [["1", "2", "3"], ["4", "5"]]),
        (["1.200"], {"delimiter": ";"}, "two ways", {"decimal": "comma"}, [1200]),
        (
            ["38,40", "42"],
            {},
            "line 2: .*a number or a list.*--tags",
            {"tags": ["x"]},
            [["38", "40"], ["42"]],
        ),
        (["38,40"], {"delimiter": ";", "other": "1.5"}, "a number or a list", {"number": ["x"]}, [38.4]),
        (["101,102,103"], {"other": "1.5"}, "a number or a list", {"number": ["x"]}, [101_102_103]),
        (["1.5", "2,5"], {}, "line 3: '2,5' .*decimal comma.*--text", {"text": ["x"]}, ["1.5", "2,5"]),
        (
            ["1", "2", "five"],
            {},
            "line 4: 'x' holds numbers, but also 'five'",
            {"number": ["x"]},
            [1, 2, None],
        ),
        (["$5 - $9"], {"name": "price"}, "not one amount.*--text price", {"text": ["price"]}, ["$5 - $9"]),
        (["$5", "$6", "7 €"], {}, "line 4: .*mostly in usd.*--ignore", {"ignore": ["x"]}, [None] * 3),
        (["[0.5 1.5]", "[0.5]"], {}, "line 3: .*lists of 2 numbers", {"ignore": ["x"]}, [None] * 2),
        (["[0.5 ... 1.5]"], {}, "line 2: .*lacks some entries", {"ignore": ["x"]}, [None]),
        (["2.5", "3.5", "[1, 2]"], {}, "lists of 2 numbers", {"number": ["x"]}, [2.5, 3.5, None]),
    ],
)
def test_a_doubt_is_refused_with_the_option_that_settles_it(column, cells, file, cause, option, values):
    with pytest.raises(Error, match=cause):
        column(cells, **file)
    assert column(cells, **file, **option) == values


def test_what_pandas_saves_reads_the_same_in_every_format(tmp_path):
    looks = np.random.default_rng(0).normal(size=(2, 40)).round(3)
    frame = pd.DataFrame(
        {"id": ["a", "b"], "brand_id": [12, None], "kinds": [["x", "y z"], ["x"]], "look": list(looks)}
    )
    frame.to_csv(tmp_path / "items.csv.zip")
    frame.to_csv(tmp_path / "items.tsv", sep="\t")
    frame.to_json(tmp_path / "items.jsonl.gz", orient="records", lines=True)
    frame.to_parquet(tmp_path / "items.parquet")
    for path in tmp_path.iterdir():
        first, second = (item.features for item in read_items(path))
        assert first == {"brand_id": "12", "kinds": ["x", "y z"], "look": looks[0].tolist()}
        assert (second.get("brand_id"), second["kinds"]) == (None, ["x"])


def test_ids_stay_as_typed_and_codes_are_categories(saved):
    file = saved(",SKU,brandId,size,zip,price\n0,007,12,38,10115,5\n1,7,13,40,80331,6\n", text=["Size"])
    assert read_items(file)[0] == Item("007", {"brandId": "12", "size": "38", "zip": "10115", "price": 5})
    assert file.columns["SKU"] == ("the id", "007")
    assert (file.columns["size"], file.columns["price"]) == (("category", "38"), ("number", 5))


def test_a_title_that_could_name_the_id_is_no_header(saved):
    assert read_items(saved("Product ID\nsku,km\na,1\n")) == [Item("a", {"km": 1})]


def test_a_header_may_declare_types(saved):
    text = "item_id:token\tyear:token\tclass:token_seq\tlook:float_seq\tkm:float\n"
    text += "1\t1995\tKid's Drama\t1 2.5\t3\n"
    features = {"year": "1995", "class": ["Kid's", "Drama"], "look": [1, 2.5], "km": 3}
    assert read_items(saved(text)) == [Item("1", features)]


def test_json_lines_are_nested_or_flat(saved):
    text = '{"id": "007", "features": [1, 2]}\n\n{"id": 8, "tags": ["a"], "size": {"cm": 3}}\n{"id": 9}\n'
    assert read_items(saved(text)) == [
        Item("007", [1, 2]),
        Item(8, {"tags": ["a"], "size": {"cm": 3}}),
        Item(9),
    ]


def test_json_is_trusted_where_it_tells_text_from_numbers(saved):
    nested = '{"id": 1, "features": {"store": "12", "price": "$5", "gone": null, "floor": 3}}'
    features = {"store": "12", "price": "$5", "gone": None, "floor": "3"}
    assert read_items(saved(nested, text=["floor"])) == [Item(1, features)]
    flat = '{"id": 1, "store": "12", "price": "$5", "floor": 3, "brand_id": 4}'
    assert read_items(saved(flat)) == [Item(1, {"store": "12", "price": 5, "floor": 3, "brand_id": "4"})]
    assert read_items(saved('{"id": 1, "stock": "12"}')) == [Item(1, {"stock": 12})]


def test_lists_of_objects_are_left_out_with_a_note(saved):
    for text in ('{"id": "a", "images": [{"url": "x"}], "km": 1}', "id,images,km\na,[{'url': 'x'}],1"):
        assert read_items(file := saved(text)) == [Item("a", {"km": 1})]
        assert "'images' was left out" in file.notes[0]


def test_parquet_values_become_plain(tmp_path):
    columns = {
        "id": [1.0, 2.0],
        "price": [decimal.Decimal("1.5"), None],
        "since": [datetime.date(2026, 1, 2), None],
        "rating": [4.0, float("nan")],
        "makers": [[b"acme"], None],
    }
    parquet.write_table(pa.table(columns), tmp_path / "items.parquet")
    expected = [Item(1, {"price": 1.5, "since": "2026-01-02", "rating": 4, "makers": ["acme"]}), Item(2)]
    assert read_items(tmp_path / "items.parquet") == expected


def test_rows_of_one_id_are_joined(saved):
    text = "id,title,size,price\nshirt,Linen,S,40\nshirt,,M,45\n"
    assert read_items(saved(text, ignore=["size", "price"])) == [Item("shirt", {"title": "Linen"})]
    with pytest.raises(
        Error, match=r"line 3: the id 'shirt' is also on line 2, with another 'size'.*--repeats"
    ):
        read_items(saved(text))
    for rule, size, price in (("first", "S", 40), ("last", "M", 45), ("merge", ["S", "M"], 40)):
        features = {"title": "Linen", "size": size, "price": price}
        assert read_items(saved(text, repeats=rule)) == [Item("shirt", features)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,x\n", "no items"),
        ("Item Name,x\na,1\n", "--column id=NAME"),
        ("sku,product_id\na,1\n", "'sku' and 'product_id' could each be the id"),
        (f"id\na\n{'b' * 257}\n", "line 3: .*256 characters"),
        ('{"id": 1}\n{"x": 1}\n', "line 2: 'id' must be filled in"),
        ('{"id": null}\n', "line 1: 'id' must be filled in"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_with_its_cause(saved, text, cause):
    with pytest.raises(Error, match=cause):
        read_items(saved(text))
