import pytest

from c3bandit.replay.readers.files import DataFile
from c3bandit.replay.readers.tables.layout import Layout


@pytest.fixture
def saved(tmp_path):
    """Writes a file, and gives it with the options to read it by."""

    def save(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return DataFile(tmp_path / name, layout=Layout(**options))

    return save
