import zipfile

import networkx as nx
import pandas as pd
import pytest

from c3bandit.protocol import Error
from c3bandit.replay.readers.network import read_network
from c3bandit.replay.readers.ratings import read_ratings
from c3bandit.replay.readers.table import open_table
from support.data import shared

WATCHED = [[True, True], [False, True]]
LAYOUTS = {
    "ratings.csv": "userId,movieId,rating,timestamp\r\n1,10,4.0,9\r\n1,20,3.5,9\r\n2,20,5.0,9\r\n",
    "ratings.dat": "1::10::4::9\n1::20::3::9\n2::20::5::9\n",
    "u.data": "2\t20\t5\t9\n1\t10\t4\t9\n1\t20\t3\t9\n",
}
GML = """graph [
  node [ id 0 label "A" ] node [ id 1 label "B" ] node [ id 2 label "B" ] node [ id 3 label "Alone" ]
  edge [ source 0 target 1 speed 10 ] edge [ source 0 target 1 speed 40 ] edge [ source 2 target 2 ]
]"""


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def cells(path):
    with open_table(path, {"user_id": (), "item_id": ("sku",)}) as table:
        return [[row[at] for at in table.needed] for _, row in table]


@pytest.mark.parametrize(
    "text",
    [
        "user_id,item_id\n007,NA\n7,b c",
        "\ufeffUser ID;SKU;note\r\n007;NA;1,5\r\n7;b c\r\n",
        'Export of user_id and sku, May\n\n,,\nsku,userId,\n"NA", 007 ,\n\n,,\nb c,7,,\n',
        "sep=|\ruser_id|item_id\r007|NA\ruser_id|item_id\r7|b c\r",
        'note\tuser_id\titem_id\n"two\nlines"\t007\tNA\n\t7\tb c\n',
        'user_id item_id\n007   NA\n7 "b c"\n',
    ],
)
def test_a_table_as_people_save_it(saved, text):
    assert cells(saved("table.csv", text)) == [["007", "NA"], ["7", "b c"]]


def test_parquet(tmp_path):
    pd.DataFrame({"SKU": ["007"], "user_id": [4]}).to_parquet(path := tmp_path / "table.parquet")
    assert cells(path) == [[4, "007"]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "\n", "empty"),
        ("t.csv", "who,what\n1,2\n", "`user_id` and `item_id` .or sku.*who,what"),
        ("t.csv", "user_id,sku\n1,2\n\n3,\n", "line 4: 'sku' is empty"),
        ("t.csv", "title\nuser_id,sku\n1,2,5\n", "line 3: 3 cells under 2"),
        ("t.csv", 'user_id,sku\n1,"2\n3,4\n', "line 2: .*quotation"),
        ("t.csv", "user_id,sku,sku\n1,2,3\n", "2 columns are named 'sku'"),
        ("t.csv", "user_id,sku\n".encode("utf-16"), "UTF-8"),
        ("t.parquet", "user_id,sku\n", "Parquet"),
    ],
)
def test_a_bad_table_is_explained(saved, name, content, cause):
    with pytest.raises(Error, match=cause):
        cells(saved(name, content))


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_movielens_layout_as_file_folder_and_zip(tmp_path, saved, name):
    file = saved(name, LAYOUTS[name])
    with zipfile.ZipFile(archive := tmp_path / "ml.zip", "w") as writing:
        writing.write(file, f"ml/{name}")
        writing.writestr("ml/movies.dat", "1::Amélie".encode("latin-1"))
    for path in (file, tmp_path, archive):
        assert read_ratings(str(path)).toarray().tolist() == WATCHED


def test_any_table_of_users_and_items(saved):
    path = saved("orders.csv", "Product;Customer\ntea;7\njam;007\ntea;007\ntea;007\n")
    assert read_ratings(str(path)).toarray().tolist() == WATCHED


def test_no_ratings(tmp_path, saved):
    empty = saved("empty.csv", "user,item\n")
    saved("other.csv", "")
    for path, cause in (
        (tmp_path, "2 files that could be meant"),
        (empty, "no rows"),
        (tmp_path / "x", "No such file"),
    ):
        with pytest.raises(Error, match=cause):
            read_ratings(str(path))


def test_parallel_links_repeated_labels_and_self_loops(tmp_path, saved):
    nx.write_graphml(nx.parse_gml(GML.replace("[", "[ multigraph 1", 1), "id"), tmp_path / "net.graphml")
    for path in (saved("net.GML", GML), tmp_path / "net.graphml"):
        network = read_network(str(path))
        assert network.nodes == ["A", "B #1", "B #2"]
        assert network.ends.tolist() == [[0, 1], [0, 1], [2, 2]]
        assert [link.attributes for link in network.links] == [{"speed": 10}, {"speed": 40}, {}]


def test_one_way_links(saved):
    assert read_network(str(saved("net.gml", GML.replace("[", "[ directed 1", 1)))).directed


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.cch",
            "1 @X (1) -> <2> =a r0\n2 @Y bb (2) &1 -> <1> <3> {-1} =b r0\n3 @Z (1) -> <2> =c r1\n-1 =d r2\n",
        ),
        ("a.intra", "1 2 7\n2 1 7\n\n3 2 1.5\n2 3 1.5\n"),
        ("a.csv", "To;From\n3;2\n2;1\n"),
        ("a.txt", "1 2\n2 3\n"),
    ],
)
def test_a_chain_in_each_format(saved, name, text):
    assert [sorted(link[:2]) for link in read_network(str(saved(name, text))).links] == [
        ["1", "2"],
        ["2", "3"],
    ]


def test_an_edge_list_keeps_ids_and_attributes(saved):
    path = saved("links.csv", "id,source,target,km\n007,b,a,12\n")
    assert read_network(str(path)).links == [("b", "a", {"km": "12"}, "007")]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.cch", "1 @X (1) -> <2> =a r0\nhello\n", "line 2"),
        ("a.intra", "a b\n", "line 1"),
        ("a.gml", "graph [ node", "not valid GML"),
        ("a.graphml", "<graphml", "not valid GRAPHML"),
        ("a.csv", "source,target\n", "no links"),
    ],
)
def test_a_bad_network_is_explained(saved, name, text, cause):
    with pytest.raises(Error, match=cause):
        read_network(str(saved(name, text)))


def test_topohub_names():
    assert read_network("topozoo/Abilene").ends.shape == (14, 2)
    with pytest.raises(Error, match="no such file, nor"):
        read_network("topozoo/Atlantis")


@pytest.mark.shared_data
@pytest.mark.parametrize(
    ("name", "nodes", "links"),
    [
        ("rocketfuel/1221.cch", 3_726, 4_510),
        ("rocketfuel/1221/latencies.intra", 108, 153),
        ("topology-zoo/Kdl.gml", 754, 899),
        ("topology-zoo/Cogentco.graphml", 197, 245),
    ],
)
def test_real_networks(name, nodes, links):
    network = read_network(str(shared(name)))
    assert (len(network.nodes), len(network.links)) == (nodes, links)


@pytest.mark.shared_data
def test_real_ratings():
    ratings = read_ratings(str(shared("ml-latest-small")))
    assert (ratings.shape[0], ratings.nnz) == (610, 100_836)
