import zipfile

import pytest

from c3bandit.protocol import Error
from c3bandit.replay.readers.interactions import read_interactions
from c3bandit.replay.readers.ratings import read_ratings
from support.data import shared

NOON = 1_768_305_600  # on 13 January 2026
WATCHED = [[True, True], [False, True]]
LAYOUTS = {
    "ratings.csv": "userId,movieId,rating,timestamp\r\n1,10,4.0,9\r\n1,20,3.5,9\r\n2,20,5.0,9\r\n",
    "ratings.dat": "1::10::4::9\n1::20::3::9\n2::20::5::9\n",
    "u.data": "2\t20\t5\t9\n1\t10\t4\t9\n1\t20\t3\t9\n",
    "ml.inter": "user_id:token\titem_id:token\trating:float\n1\t10\t4\n1\t20\t3\n2\t20\t5\n",
}


@pytest.fixture
def baskets(saved):
    return lambda text, **options: list(read_interactions(saved(text, **options)).baskets())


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


def test_a_type_of_product_is_no_type_of_interaction(baskets):
    assert [each[2:] for each in baskets("user,item,type\nu,a,mug\nu,b,tea\n")] == [(["a", "b"], None, None)]


def test_whole_numbers_need_no_header_and_pandas_floats_are_whole(baskets):
    assert baskets(f"1::10::4::{NOON}\n")[0][1:] == ("1", ["10"], NOON, None)
    assert [each.user for each in baskets("user,item\n17850.0,a\n,b\n")] == ["17850", None]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("shopper,item\nu,a\n", "--column user=NAME"),
        ("user,action\nu,view\nu,purchase\n", "'action' seems to hold what was done"),
        ("user,sku,product_id\nu,a,b\n", "'sku' and 'product_id' could each be the item"),
        ("user,item,time\nu,a,2026-01-13\nu,b,soon\n", "line 3: 'time' must be a time"),
        ("user,item\nu,a\nu,4.00638E+12\n", "line 3: a spreadsheet has rounded"),
    ],
)
def test_a_doubtful_table_is_refused(baskets, text, cause):
    with pytest.raises(Error, match=cause):
        baskets(text)


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_movielens_layout_as_file_folder_and_zip(tmp_path, saved, name):
    file = saved(LAYOUTS[name], name).path
    assert read_ratings(tmp_path).toarray().tolist() == WATCHED
    with zipfile.ZipFile(archive := tmp_path / "ml.zip", "w") as writing:
        writing.write(file, f"ml/{name}")
        if name != "ml.inter":
            writing.writestr("ml/movies.dat", "1::Amélie".encode("latin-1"))
    for path in (file, archive):
        assert read_ratings(str(path)).toarray().tolist() == WATCHED


def test_any_table_of_users_and_items(saved):
    file = saved("Product;Customer\ntea;7\njam;007\ntea;007\ntea;007\ntea;\n")
    assert read_ratings(file).toarray().tolist() == WATCHED


def test_no_ratings(tmp_path, saved):
    saved("", "other.csv")
    for path, cause in (
        (saved("user,item\n"), "no rows"),
        (tmp_path, "2 files that could be meant"),
        (tmp_path / "x", "No such file"),
    ):
        with pytest.raises(Error, match=cause):
            read_ratings(path)


@pytest.mark.shared_data
def test_real_ratings():
    ratings = read_ratings(str(shared("ml-latest-small")))
    assert (ratings.shape[0], ratings.nnz) == (610, 100_836)
