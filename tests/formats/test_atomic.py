import subprocess
import sys

import pytest

from haista_d2.formats.atomic import atomic_folder, remove_partial, write_text

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no locks on folders")

WRITER = """
import sys; from haista_d2.formats.atomic import atomic_folder, atomic_write
with atomic_folder(sys.argv[1] + "/set") as folder, atomic_write(sys.argv[1] + "/a.json"):
    (folder / "photo.jpg").touch(); print(flush=True); sys.stdin.read()
"""


def test_what_a_killed_writer_left_goes_and_what_a_living_one_has_stays(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        remove_partial(tmp_path)
        assert len(list(tmp_path.iterdir())) == 2
        writer.kill()
    write_text(tmp_path / "b.json", "{}")
    assert [path.name for path in tmp_path.iterdir()] == ["b.json"]


def test_a_folder_that_fails_leaves_the_old_one(tmp_path):
    write_text(tmp_path / "set/old", "")
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path / "set", overwrite=True):
        raise KeyboardInterrupt
    with pytest.raises(OSError, match="not empty"), atomic_folder(tmp_path / "set"):
        pass
    assert [path.name for path in tmp_path.rglob("*")] == ["set", "old"]
