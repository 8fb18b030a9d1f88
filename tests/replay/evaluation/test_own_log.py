import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from c3bandit.protocol import Error, Item
from c3bandit.protocol.log import CatalogueLine
from c3bandit.replay.readers.logs import own_log
from c3bandit.replay.readers.logs.events import Source
from c3bandit.replay.readers.logs.formats import read_log

from .market import Market

ids = st.sets(st.integers(0, 5))


def applied(catalogue, line):
    kept = {} if line.replace else {key: value for key, value in catalogue.items() if key not in line.remove}
    return kept | {item.id: item.features for item in line.items}


@pytest.mark.parametrize("remembered", [100_000, 5])
@given(st.lists(st.tuples(st.booleans(), ids, ids, st.lists(st.integers(0, 4), max_size=3)), max_size=25))
def test_the_timeline_reaches_each_version_from_any_other(remembered, steps):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(own_log, "_REMEMBERED_ROWS", remembered)
        timeline, truth, followed = own_log.Timeline(), [], {}
        for version, (replace, written, removed, lags) in enumerate(steps):
            items = [Item(each, {"version": version}) for each in written]
            line = CatalogueLine(
                format=1,
                version=version,
                replace=replace or not version,
                items=items,
                remove=[*removed - written],
            )
            timeline.add(line)
            truth.append(applied(truth[-1] if truth else {}, line))
            for lag in lags:
                changes = timeline.move_to(version - lag)
                if changes is None:
                    assert lag > version or (remembered == 5 and lag > 1)
                    continue
                for change in changes:
                    followed = applied(followed, change)
                assert followed == truth[version - lag]


def test_a_decision_whose_catalogue_was_dropped_is_marked(tmp_path):
    path = Market(0).write(tmp_path / "log", 2)
    catalogue, first, second = path.read_text().splitlines(keepends=True)
    path.write_text('{"type":"gap","format":1,"missed":1200}\n' + first + catalogue + second)
    source = Source(path)
    lost, whole = read_log(source)
    assert "log_retention_mb" in lost.flaw
    assert (whole.flaw, len(whole.changes[0].items)) == (None, 100)
    assert "1,200" in source.notes[0]


def test_a_later_format_is_refused(tmp_path):
    line = msgspec.structs.replace(Market(0).catalogue, format=2)
    (tmp_path / "log").write_bytes(msgspec.json.encode(line))
    with pytest.raises(Error, match="format 2, and this release reads 1"):
        list(read_log(Source(tmp_path / "log")))
