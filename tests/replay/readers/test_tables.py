import bz2
import csv
import gzip
import io
import lzma
import os
import uuid

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from c3bandit.protocol import Error
from c3bandit.replay.readers.files import DataFile
from c3bandit.replay.readers.tables import delimited
from c3bandit.replay.readers.tables.layout import Layout
from c3bandit.replay.readers.tables.roles import EVENTS
from c3bandit.replay.readers.tables.table import read_table

CLEAN, ROWS = "user_id,item_id\n007,NA\n7,b c", [("007", "NA"), ("7", "b c")]


def rows(file):
    table = read_table(file, EVENTS, ["user", "item"])
    table.check_options()
    return [
        row
        for block in table.blocks()
        for row in zip(table.ids(block, "user"), table.ids(block, "item"), strict=True)
    ]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeffUser ID;SKU;note\r\n007;NA;1,5\r\n7;b c\r\n",
        'Export of user_id and sku, May\n\n,,\nsku,userId,\n"NA", 007 ,\n\n,,\nb c,7,,\n',
        "User,Item\n\nuser,item,note\n007,NA,x\n7,b c,y\n",
        "sep=|\ruser_id|item_id\r007|NA\r\ufeffuser_id|item_id\r7|b c\r",
        'note\tuser_id\titem_id\n"two\nlines"\t007\tNA\n\t7\tb c\n',
        'user_id item_id\n007   NA\n7 "b c"\n',
        '# user and item, "exported"\n// today\nuser,item\n# 1,2\n007,NA\n#note\n7,b c\n% end\n',
        "# a long licence\n" * 300 + CLEAN,
        "#user\titem\n007\tNA\n7\tb c\n",
        "```csv\n| user | item |\n|---|---|\n| 007 | NA |\n| 7 | b c |\n```\n",
        "user_id:token\titem_id:token\n007\tNA\n7\tb c\n",
        "user\titem\nUInt32\tNullable(String)\n007\tNA\n7\tb c\n",
        '{"user": "007", "item": "NA", "x": NaN}\n\n// a remark\n{"item": "b c", "user": "7"}\n',
        '{"user": {"id": "007"}, "sku": "NA"}\n{"user": {"id": "7"}, "sku": "b c"}\n',
        '[\n {"user": "007", "item": "NA"},\n {"user": "7", "item": "b c"}\n]',
        '{"count": 2, "orders": [{"user": "007", "item": "NA"}, {"user": "7", "item": "b c"}]}',
        *(each.compress(CLEAN.encode()) for each in (gzip, bz2, lzma)),
    ],
    ids=range(20),
)
def test_a_table_as_people_save_it(saved, content):
    assert rows(saved(content)) == ROWS


def test_a_pipe():
    out, into = os.pipe()
    with os.fdopen(into, "w") as writing:
        writing.write(CLEAN)
    with os.fdopen(out):
        assert rows(DataFile.of(f"/dev/fd/{out}")) == ROWS


def test_options_name_the_columns_and_their_roles(saved):
    assert rows(saved("# no header\nNA\t007\nb c\t7\n", names=["item", "user"])) == ROWS
    text = "who,sku,product_id\n007,NA,1\n7,b c,2\n"
    assert rows(saved(text, column={"user": "Who", "item": "sku"})) == ROWS
    assert rows(saved(text, column={"user": "who"}, ignore=["product id"])) == ROWS


def test_an_id_may_start_with_a_hash(saved):
    assert rows(saved('user,note,item\n#1001,"two\nlines",a\n')) == [("#1001", "a")]
    assert rows(saved("--9e1,a\n", names=["user", "item"])) == [("--9e1", "a")]


@pytest.mark.parametrize(
    "items", [['"Aurora" lamp', "b"], ['"open', "b", 'a 12"'], ['"open', '12"'], ['"open']]
)
def test_quotes_between_tabs_are_text_unless_they_enclose_a_cell(saved, items):
    for text in (
        "user\titem\n" + "".join(f"u\t{item}\n" for item in items),
        "item\tuser\n" + "".join(f"{item}\tu\n" for item in items),
    ):
        assert rows(saved(text)) == [("u", item) for item in items]


def test_stray_quotes_between_tabs_swallow_no_cells(saved):
    assert rows(saved('note\tuser\titem\tsize\n"A\tu\t12"\t3\n')) == [("u", '12"')]


@pytest.mark.parametrize("comma", [",", ", "])
def test_stray_quotes_between_commas_swallow_no_rows(saved, comma):
    with pytest.raises(Error, match="line 2: a quotation mark"):
        rows(saved('user,item,price\nu,"open,1\nu,b,12"\n'.replace(",", comma)))
    text = 'user,item,price\nu,"open,1\nu,b,2\nu,12",3\n'.replace(",", comma)
    with pytest.raises(Error, match=r"line 2: .*--quotes text"):
        rows(saved(text))
    assert [item for _, item in rows(saved(text, quotes="text"))] == ['"open', "b", '12"']
    assert len(rows(saved(text, quotes="csv"))) == 1


@settings(max_examples=60, derandomize=True)
@given(st.lists(st.text('ab ,"\n\t#', max_size=8), min_size=1, max_size=9), st.sampled_from(",;\t"))
def test_what_a_csv_writer_wrote_is_read_back_with_its_lines(tmp_path_factory, notes, delimiter):
    text, lines = io.StringIO(), []
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerow(["user", "note", "item"])
    for note in notes:
        lines.append(text.getvalue().count("\n") + 1)
        writer.writerow(["u", note, "i"])
    (path := tmp_path_factory.getbasetemp() / "written.csv").write_text(text.getvalue())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_ROWS", 2)
        blocks = list(read_table(DataFile(path, layout=Layout(quotes="csv")), EVENTS, ["item"]).blocks())
    assert [cell for block in blocks for cell in block.columns["note"]] == [note.strip() for note in notes]
    assert [line for block in blocks for line in block.lines] == lines


def test_parquets_ids_are_text_or_whole_numbers(tmp_path):
    unique = uuid.UUID(int=2**127 + 5)
    columns = {"SKU": [b"a", unique.bytes, b"\xff\x00"], "user": [{"id": 4.0}, {"id": 5.0}, {"id": 6.0}]}
    parquet.write_table(pa.table(columns), tmp_path / "part-0")
    assert rows(DataFile(tmp_path / "part-0")) == [(4, "a"), (5, str(unique)), (6, "ff00")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "\n", "empty"),
        ("t.csv", "who,what\n1,2\n", "line 1: .*'who', 'what'.*--column user=NAME.*--names"),
        ("t.csv", "a,b,c\nx,y,1\nuser,item,2\nx,y,3\n", "line 1: no column"),
        ("t.csv", "user_id,sku\n1,2\n\n3,\n", "line 4: 'sku' must be filled in"),
        ("t.csv", "title\nuser_id,sku\n1,2,5\n", "line 3: 3 cells under 2"),
        ("t.csv", 'user_id,sku\n1,"2\n3,4\n', "line 2: .*quotation"),
        ("t.csv", "user_id,sku,sku\n1,2,3\n", "2 columns are named 'sku'"),
        ("t.csv", "user,sku,item_id\n1,2,3\n", "line 1: 'sku' and 'item_id' .*--column item=NAME"),
        ("t.csv", "user,sku\n1,2\nTotal,2\n", "line 3: the last row is a total"),
        ("t.csv", "user,sku\n1,2\n(1 row)\n", "line 3: .*is no row"),
        ("t.csv", "user_id,sku\n".encode("utf-16"), "UTF-8"),
        ("t.csv.gz", gzip.compress(CLEAN.encode())[:-12], "cut short"),
        ("t.jsonl", '{"user": 1, "item": 1}\n{"user": \n', "line 2: .*one whole JSON object"),
        ("t.json", '[{"user": 1, "item": 1}, {"user": 1, "item": [2]}]', "row 2: 'item' must be text"),
        ("t.parquet", "user_id,sku\n", "Parquet"),
        ("t.xlsx", "PK", "save its sheet as CSV"),
    ],
    ids=range(16),
)
def test_a_bad_table_is_explained(saved, name, content, cause):
    with pytest.raises(Error, match=cause):
        rows(saved(content, name))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ignore": ["colour"]}, "no column 'colour', as --ignore says"),
        ({"column": {"item": "colour"}}, "no column is named 'colour'"),
        ({"names": ["user", "item", "x"]}, "line 1: the row has 2 cells, but --names gives 3"),
    ],
)
def test_an_option_that_does_not_fit_is_refused(saved, options, cause):
    with pytest.raises(Error, match=cause):
        rows(saved(CLEAN, **options))
