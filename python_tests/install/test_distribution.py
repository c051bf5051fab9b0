"""What pip and `dbt deps` deliver."""

import os
import re
import subprocess
import sys
import zipfile

import yaml
from hatchling.builders.wheel import WheelBuilder
from support.project import CHECKOUT

import unlinked


def test_the_package_and_the_library_have_one_version():
    project = yaml.safe_load((CHECKOUT / "dbt_project.yml").read_text())
    macros = (CHECKOUT / "macros/config/settings.sql").read_text()
    in_macro = re.search(r'package_version\(\) %}\s*{{ return\("(.+?)"\)', macros)[1]
    assert project["version"] == in_macro == unlinked.__version__


def test_the_wheel_holds_the_whole_library_and_needs_no_extra(tmp_path):
    [wheel] = WheelBuilder(str(CHECKOUT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    source = CHECKOUT / "src"
    assert packed == {
        path.relative_to(source).as_posix()
        for path in (source / "unlinked").rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }

    script = """
import importlib, pkgutil, sys
sys.modules.update(dict.fromkeys(["pandas", "pyarrow", "statsmodels"]))
import unlinked
for module in pkgutil.walk_packages(unlinked.__path__, "unlinked."):
    if not module.name.endswith(".__main__"):
        importlib.import_module(module.name)
print(unlinked.__file__)
from unlinked.dashboard.__main__ import main
main(["."])
"""
    process = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    assert process.stdout.startswith(str(tmp_path / "site")), process.stderr
    assert "holds no results" in process.stderr
