import shlex

import pytest
from typer.testing import CliRunner

from c3bandit.cli.main import app
from c3bandit.protocol import Error

TABLE = "who,item\n" + "".join(f"{user},{item}\n" for user in range(20) for item in range(user % 5, 12))


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ml").mkdir()
    (tmp_path / "ml/ratings.csv").write_text(TABLE)
    (tmp_path / "data.csv").hardlink_to(tmp_path / "ml/ratings.csv")
    (tmp_path / "link.csv").symlink_to("data.csv")
    return lambda line: CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("replay movielens --data data.csv --report data.csv", "would overwrite"),
        ("replay movielens --data data.csv --csv link.csv", "would overwrite"),
        ("replay movielens --data ml --csv data.csv", "would overwrite"),
        ("replay shop --in-process --plugin data.csv --report data.csv", "would overwrite"),
        ("replay shop --csv out --report ./out", "would overwrite"),
        ("reproduce --network data.csv --report data.csv", "would overwrite"),
        ("evaluate data.csv --report ml/ratings.csv", "would overwrite"),
        ("evaluate log.csv --items data.csv --report data.csv", "would overwrite"),
        ("evaluate data.csv --report ml", "Cannot write ml: Is a directory"),
        ("replay shop --report /proc/report.html", "Cannot write"),
        (f"replay shop --report {'x' * 300}", "Cannot write"),
        ("models export shop none/shop.c3b", "there is no folder none"),
    ],
    ids=range(12),
)
def test_an_output_is_checked_before_the_work_and_is_never_an_input(command, tmp_path, line, cause):
    with pytest.raises(Error, match=cause):
        command(line)
    assert (tmp_path / "data.csv").read_text() == TABLE
    assert len(list(tmp_path.iterdir())) == 3


def test_replay_takes_the_table_options_and_repeats_them(command):
    line = "replay movielens --data data.csv --column user=who"
    assert "who     the user" in command(f"{line} --dry-run").stdout
    done = command(f"{line} --in-process --policy random --rounds 5 --jobs 1 --json")
    assert "--column user=who" in done.stdout
    assert "who     the user" in done.stderr
