import pytest

from c3bandit.protocol import Error
from c3bandit.replay.readers.files import DataFile
from c3bandit.replay.readers.interactions import read_interactions
from c3bandit.replay.readers.tables.layout import Layout

NOON = 1_768_305_600  # on 13 January 2026


@pytest.fixture
def baskets(tmp_path):
    def read(text, **options):
        (tmp_path / "orders.csv").write_text(text, "utf-8")
        return list(read_interactions(DataFile(tmp_path / "orders.csv", layout=Layout(**options))).baskets())

    return read


def test_the_files_own_baskets_come_in_time_order(baskets):
    found = baskets(
        "Order ID,Email,SKU,Created at\n"
        "#2,bo@x,mug,2026-01-13 13:00\n#1,al@x,007,2026-01-13 12:00\n#1,,tea,\n#1,,007,\n#3,NULL,jam,\n"
    )
    assert [each[1:] for each in found] == [
        ("al@x", ["007", "tea"], NOON, None),
        ("bo@x", ["mug"], NOON + 3_600, None),
        (None, ["jam"], None, None),
    ]


def test_a_visit_ends_after_half_an_hour_and_has_one_type(baskets):
    rows = ("u,c,3599,view", "u,a,0,view", "v,a,5,view", "u,b,1799,View", "u,b,9,purchase")
    found = baskets("\n".join(["user,item,timestamp,event", *rows]))
    assert [(each.user, each.items, each.type) for each in found] == [
        ("u", ["a", "b"], "view"),
        ("v", ["a"], "view"),
        ("u", ["b"], "purchase"),
        ("u", ["c"], "view"),
    ]


def test_without_times_a_user_has_one_basket_and_order_numbers_are_each_users_own(baskets):
    assert [each.items for each in baskets("user,item\nv,a\nu,b\nv,c\n")] == [["a", "c"], ["b"]]
    assert [each.items for each in baskets("user,order,item\nu,1,a\nv,1,b\nu,1,c\n")] == [["a", "c"], ["b"]]


def test_ids_last_as_an_export_grows_or_is_respelled(baskets):
    before = baskets("order,sku,time\n1,a,2026-01-13T12:00:09Z\n2,a,2026-01-13T12:00:09Z\n")
    after = baskets("time;sku;order\n13.01.2026 12:00;a;1\n13.01.2026 12:00;a;2\n14.01.2026 9:00;a;3\n")
    assert [each.id for each in after[:2]] == [each.id for each in before]
    assert len({each.id for each in after}) == 3
    assert baskets("order,sku\n1,a\n")[0].id != baskets("order,sku\n1,b\n")[0].id


@pytest.mark.parametrize(
    "time",
    [
        "2026-01-13T13:00:00+01:00",
        "2026-01-13 07:00:00 -0500",
        "2026-01-13 12:00:00 UTC",
        "2026/01/13 12:00",
        "13/01/2026 12:00",
        "1/13/26 12:00 PM",
        "Tue Jan 13 12:00:00 2026",
        "13-Jan-26 12:00",
        "20260113120000",
        "46035.5",
        NOON,
        NOON * 1_000,
        NOON * 10**9,
    ],
)
def test_a_time_in_any_spelling(baskets, time):
    assert baskets(f"user,item,time\nu,a,{time}\n")[0].time == NOON


def test_a_date_and_a_clock_in_two_columns(baskets):
    assert baskets("user,item,date,time\nu,a,13.1.2026,12:00\n")[0].time == NOON


def test_the_order_of_day_and_month_is_shown_by_a_row_or_told(baskets):
    text = "user,item,time\nu,a,12/01/2026 12:00\n"
    with pytest.raises(Error, match=r"line 2: .*two ways; give --dates"):
        baskets(text)
    assert baskets(text, dates="day-first")[0].time == NOON - 86_400
    assert baskets(text + "u,b,13/01/2026 12:00\n")[0].time == NOON - 86_400


@pytest.mark.parametrize(
    ("column", "yes", "no"),
    [
        ("clicked", "true", "false"),
        ("quantity", 2, -1),
        ("rating", 1, 0),
        ("event", "view", "remove_from_cart"),
    ],
)
def test_rows_that_show_no_interest_are_left_out(baskets, column, yes, no):
    assert [each.items for each in baskets(f"user,item,{column}\nu,a,{no}\nu,b,{yes}\nu,,{yes}\n")] == [["b"]]
    with pytest.raises(Error, match="no row is positive"):
        baskets(f"user,item,{column}\nu,a,{no}\n")


def test_whole_numbers_need_no_header_and_pandas_floats_are_whole(baskets):
    assert baskets(f"1::10::4::{NOON}\n")[0][1:] == ("1", ["10"], NOON, None)
    assert [each.user for each in baskets("user,item\n17850.0,a\n,b\n")] == ["17850", None]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("shopper,item\nu,a\n", "--column user=NAME"),
        ("user,sku,product_id\nu,a,b\n", "'sku' and 'product_id' could each be the item"),
        ("user,item,time\nu,a,2026-01-13\nu,b,soon\n", "line 3: 'time' must be a time"),
        ("user,item\nu,a\nu,4.00638E+12\n", "line 3: a spreadsheet has rounded"),
    ],
)
def test_a_doubtful_table_is_refused(baskets, text, cause):
    with pytest.raises(Error, match=cause):
        baskets(text)
