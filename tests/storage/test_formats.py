import pytest

from steplens.schemas.errors import SteplensError
from steplens.storage.embedded import DataDirectory
from steplens.storage.formats import current_format


def contents(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in [folder, *folder.rglob("*")]
    }


def test_a_directory_is_marked_with_its_format(tmp_path):
    (tmp_path / "format").write_text("1")
    DataDirectory(tmp_path, 256).release()
    assert int((tmp_path / "format").read_text()) == current_format()


@pytest.mark.parametrize(("marker", "message"), [(str(current_format() + 1), "newer steplens"), ("{}", "format")])
def test_a_directory_from_a_newer_version_is_refused_untouched(tmp_path, marker, message):
    DataDirectory(tmp_path, 256).release()
    (tmp_path / "format").write_text(marker)
    before = contents(tmp_path)
    with pytest.raises(SteplensError, match=message):
        DataDirectory(tmp_path, 512)
    assert contents(tmp_path) == before
