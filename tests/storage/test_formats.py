"""`formats/` holds a small data directory as each released format left it. None of them may ever change."""

import tarfile
from pathlib import Path

import pytest

from steplens.schemas.errors import SteplensError
from steplens.storage.embedded import DataDirectory
from steplens.storage.formats import current_format
from tests.support.server import Server

ARCHIVES = sorted(Path(__file__).with_name("formats").glob("*.tar.xz"))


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


@pytest.mark.parametrize("own", ["scratch/notes.txt", "clickhouse/notes.txt", "clickhouse.xml"])
def test_a_folder_whose_own_files_would_be_overwritten_is_refused_untouched(tmp_path, own):
    (tmp_path / own).parent.mkdir(exist_ok=True)
    (tmp_path / own).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(SteplensError, match=f"would overwrite its `{own.partition('/')[0]}`"):
        DataDirectory(tmp_path, 256)
    assert contents(tmp_path) == before


def test_the_current_format_has_a_sample():
    assert f"{current_format()}.tar.xz" in [archive.name for archive in ARCHIVES]


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.name)
def test_a_released_directory_opens_whole(tmp_path, archive):
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    with Server(tmp_path) as server, server.client("shop") as client:
        for _ in ("as stored", "derived again"):
            client.wait_until_scored()
            sessions = {each.session_id: (each.verdict, each.interaction_count) for each in client.sessions()}
            assert sessions == {"logged": ("bad", 2), "traced": ("good", 1)}
            # Lists pass stored rollups on unparsed, so those must have every field of today's.
            listed = client.request("GET", "/v1/sessions").json()["items"]
            assert listed == [each.model_dump(mode="json") for each in client.sessions()]
            assert next(client.interactions(session_id="logged")).arguments == {"city": "Oslo"}
            client.request("POST", "/v1/rescore")
        assert client.rules().thresholds == {"tool_calling": 0.6}
        [evaluation_set] = client.request("GET", "/v1/evaluation_sets").json()["items"]
        [case] = client.request("GET", f"/v1/evaluation_sets/{evaluation_set['id']}/cases").json()["items"]
        assert case["inputs"] == {"message": "Hi"}
