import shutil
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

import harmon
from harmon.core.fingerprint import find_source_files
from harmon.sources import scan_operations
from harmon.workflow import operations

PACKAGE_DIRECTORY = Path(harmon.__file__).parent
OPERATION_MODULES = [operations.__name__, scan_operations.__name__]


def get_module_name(path):
    return ".".join(path.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts).removesuffix(".__init__")


@pytest.mark.parametrize("module_name", OPERATION_MODULES)
def test_source_files_cover_the_import_graph_and_omit_the_report(module_name):
    expected = grimp.build_graph("harmon", cache_dir=None).find_upstream_modules(module_name)
    actual = set(map(get_module_name, find_source_files(module_name)))
    assert len(expected) > 20 and expected <= actual
    assert not [name for name in actual if name.startswith("harmon.report")]


@pytest.mark.parametrize(
    ("edited_path", "is_dependency"),
    [("isolated/scripts/antspyx_calls.py", True), ("features/kernels/mesh.py", True), ("report/__init__.py", False)],
)
def test_an_edit_changes_the_fingerprint_only_if_the_code_can_run(edited_path, is_dependency, tmp_path):
    shutil.copytree(PACKAGE_DIRECTORY, tmp_path / "harmon", ignore=shutil.ignore_patterns("__pycache__"))
    script = f"from harmon.core.fingerprint import *; print(compute_fingerprint({scan_operations.__name__!r}, []))"
    before = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    edited = tmp_path / "harmon" / edited_path
    edited.write_text(edited.read_text("utf-8") + "\n# edited\n", "utf-8")
    assert (subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) != before) == is_dependency
