import gzip

import networkx as nx
import pytest

from c3bandit.protocol import Edge, Error
from c3bandit.replay.readers.network import read_edges, read_network
from support.data import shared

GML = """graph [
  node [ id 0 label "A" ] node [ id 1 label "B" ] node [ id 2 label "B" ] node [ id 3 label "Alone" ]
  edge [ source 0 target 1 speed 10 ] edge [ source 0 target 1 speed 40 ] edge [ source 2 target 2 ]
]"""


def test_parallel_links_repeated_labels_and_self_loops(tmp_path, saved):
    nx.write_graphml(nx.parse_gml(GML.replace("[", "[ multigraph 1", 1), "id"), tmp_path / "net.graphml")
    for path in (saved(GML, "net.GML"), tmp_path / "net.graphml"):
        network = read_network(path)
        assert network.nodes == ["A", "B #1", "B #2"]
        assert network.ends.tolist() == [[0, 1], [0, 1], [2, 2]]
        assert [link.attributes for link in network.links] == [{"speed": 10}, {"speed": 40}, {}]


def test_one_way_links(saved):
    assert read_network(saved(GML.replace("[", "[ directed 1", 1), "net.gml")).directed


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
        ("a.txt", "# A network, with a comma\n# FromNodeId\tToNodeId\n1\t2\n#9\t9\n# more\n2\t3\n"),
        ("a.txt", "% sym unweighted\n% 2 3 3\n1  2 \n2\t3 # a remark\n"),
        ("a.txt", "1 2 {'weight': 3}\n2 3 {}\n"),
        ("a.mtx", "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n1 2\n2 3\n"),
        ("a.csv", ":START_ID,:END_ID,:TYPE\n1,2,ROAD\n2,3,RAIL\n"),
        ("a.jsonl", '{"src": 1, "dst": 2}\n{"src": 2, "dst": 3}\n'),
        (
            "a.json",
            '{"nodes": [{"id": 1}], "links": [{"source": 1, "target": 2}, {"source": 2, "target": 3}]}',
        ),
        (
            "a.json",
            '{"nodes": [{"name": "1"}, {"name": "2"}, {"name": "3"}],\n'
            '"links": [{"source": 0, "target": 1}, {"source": 1, "target": 2}]}',
        ),
    ],
)
def test_a_chain_in_each_format(saved, name, text):
    assert [sorted(link[:2]) for link in read_network(saved(text, name)).links] == [
        ["1", "2"],
        ["2", "3"],
    ]


def test_an_edge_list_keeps_ids_and_attributes(saved):
    path = saved("id,source,target,km\n007,b,a,12\n")
    assert read_network(path).links == [("b", "a", {"km": "12"}, "007")]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.cch", "1 @X (1) -> <2> =a r0\nhello\n", "line 2"),
        ("a.intra", "a b\n", "line 1"),
        ("a.gml", "graph [ node", "not valid GML"),
        ("a.graphml", "<graphml", "not valid GRAPHML"),
        ("a.csv", "source,target\n", "no links"),
        ("a.csv", "from,to,type\na,b,Directed\nb,c,Directd\n", "line 3: 'type' must be"),
        ("a.csv", "1,a,b\n2,b,c\n", "--names"),
        ("a.txt", "1 2 3 4\n2 3\n", "--names"),
        ("a.csv", "start,end\na,b\nb,c\n", "--column source=NAME"),
        ("a.csv", "id,from,to\n1,a,b\n1,b,c\n", "line 3: the id '1' is also on line 2; --ignore"),
        ("a.csv", "from,to,directed\na,b,yes\nb,c,maybe\n", "line 3: 'directed' must be"),
    ],
)
def test_a_bad_network_is_explained(saved, name, text, cause):
    with pytest.raises(Error, match=cause):
        read_network(saved(text, name))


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


def graphml(edges, default="directed", keys=""):
    return (
        f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}<graph edgedefault="{default}">'
        f'<node id="a"/><node id="b"/><node id="c"/>{edges}</graph></graphml>'
    )


def test_links_are_named_after_their_ends_and_parallel_ones_stay_apart(saved):
    edges, directed = read_edges(saved("source,target,km\n01,b,5 km\n01,b,7500 m\n"))
    assert edges == [Edge("01-b", {"km": 5}, "01", "b"), Edge("01-b#2", {"km": 7.5}, "01", "b")]
    assert not directed


@pytest.mark.parametrize(
    ("name", "text", "ways"),
    [
        ("a.csv", "Source,Target,Type\na,b,Directed\nb,c,Directed\n", ["ab", "bc"]),
        ("a.csv", "Source,Target,Type\na,b,Directed\nb,c,Undirected\n", ["ab", "bc", "cb"]),
        ("a.csv", "u,v,oneway\na,b,True\nb,c,False\nc,b,False\n", ["ab", "bc", "cb"]),
        ("a.csv", "Source,Target,Type\na,b,Undirected\n", None),
        ("a.csv", "Source,Target,Type\na,b,fibre\n", None),
        ("a.txt", "# Directed graph (each pair is saved once)\na b\nb c\n", ["ab", "bc"]),
        ("a.json", '{"directed": false, "links": [{"source": "a", "target": "b", "oneway": true}]}', None),
        ("a.json", '{"graph": {"directed": true, "edges": [{"source": "a", "target": "b"}]}}', ["ab"]),
        ("a.gexf", "\n".join(nx.generate_gexf(nx.DiGraph(["ba"]))), ["ba"]),
        ("a.txt", "# Undirected graph\na b\nb c\n", None),
        ("a.json", '{"directed": true, "nodes": [], "edges": [{"source": "b", "target": "a"}]}', ["ba"]),
        (
            "a.graphml",
            graphml(
                '<edge source="b" target="a" directed="true"/><edge source="b" target="c"/>', "undirected"
            ),
            ["ba", "bc", "cb"],
        ),
    ],
)
def test_the_file_tells_the_direction(saved, name, text, ways):
    edges, directed = read_edges(saved(text, name))
    assert ([f"{each.source}{each.target}" for each in edges] if directed else None) == ways


def test_graphml_gives_its_ids_and_defaults(saved):
    keys = '<key id="k" for="edge" attr.name="km" attr.type="double"><default>5</default></key>'
    links = '<edge id="007" source="a" target="b"/><edge source="b" target="c"><data key="k">2</data></edge>'
    edges, _ = read_edges(saved(gzip.compress(graphml(links, keys=keys).encode()), "a.graphml.gz"))
    assert edges == [Edge("007", {"km": 5}, "a", "b"), Edge("b-c", {"km": 2}, "b", "c")]


def test_graphml_whose_ids_repeat_loses_no_link(saved):
    keys = '<key id="k" for="edge" attr.name="way" attr.type="string"/>'
    link = '<edge id="0" source="a" target="b"><data key="k">{}</data></edge>'
    edges, _ = read_edges(saved(graphml(link.format(501) + link.format([502, 503]), keys=keys), "a.graphml"))
    assert [(each.id, each.features["way"]) for each in edges] == [
        ("a-b", ["501"]),
        ("a-b#2", ["502", "503"]),
    ]


def test_a_third_column_is_the_weight_or_what_it_is_named(saved):
    assert read_edges(saved("x y 9\n"))[0] == [Edge("x-y", {"weight": 9}, "x", "y")]
    named = saved("9,y,x\n", names=["ms", "to", "from"])
    assert read_edges(named)[0] == [Edge("x-y", {"ms": 9}, "x", "y")]


def test_json_gives_its_ids_and_nested_attributes(saved):
    link = '{"channel_id": "70", "node1_pub": "a", "node2_pub": "b", "capacity": "500", "policy": {"fee": 1}}'
    edges, _ = read_edges(saved(f'{{"nodes": [{{"pub_key": "a"}}], "edges": [{link}]}}', "a.json"))
    assert edges == [Edge("70", {"capacity": 500, "policy": {"fee": 1}}, "a", "b")]


def test_a_link_that_is_listed_from_both_ends_under_one_id_counts_once(saved):
    assert len(read_edges(saved("id,from,to\n1,a,b\n1,b,a\n"))[0]) == 1
