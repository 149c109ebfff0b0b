import subprocess
import sys
from pathlib import Path

import pytest

from duckrabbit import UserError
from duckrabbit.core.io.temporary import copy_folder, is_temporary, output_path, require_lasting

WRITE_AND_EXIT = """
from duckrabbit.core.io.temporary import output_path
path = output_path(None, "table.csv")
path.write_text("a")
print(path)
"""


def test_only_a_left_out_path_is_temporary(tmp_path):
    first, second = output_path(None, "set"), output_path(None, "set")
    assert (first.name, first.exists(), first == second) == ("set", False, False)
    assert output_path(str(tmp_path), "set") == tmp_path
    assert (is_temporary(first / "images"), is_temporary(tmp_path)) == (True, False)
    require_lasting(tmp_path, "The set")
    with pytest.raises(UserError, match="The set was made without `out=`"):
        require_lasting(first, "The set")


def test_temporary_output_is_deleted_at_exit():
    printed = subprocess.check_output([sys.executable, "-c", WRITE_AND_EXIT], text=True)
    path = Path(printed.strip())
    assert (path.name, path.parent.exists()) == ("table.csv", False)


def test_a_copy_lasts_and_replaces_nothing(tmp_path):
    source = output_path(None, "result")
    with pytest.raises(UserError, match="folder is gone"):
        copy_folder(source, tmp_path / "kept")
    (source / "inner").mkdir(parents=True)
    (source / "inner/file").write_text("a")
    kept = copy_folder(source, tmp_path / "kept")
    assert ((kept / "inner/file").read_text(), is_temporary(kept)) == ("a", False)
    with pytest.raises(UserError, match="already exists"):
        copy_folder(source, kept)
    with pytest.raises(UserError, match="in the folder being saved"):
        copy_folder(kept, kept / "again")
