"""Real type checkers report the wrong calls in calls.py, and nothing else."""
import json
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.processes import ROOT

CALLS = ROOT / "tests/typing/calls.py"
PYRIGHT = shutil.which("pyright", path=f"{sys.prefix}/node_modules/.bin")


def lines_marked(*marks):
    return {n for n, line in enumerate(CALLS.read_text().splitlines(), 1) if line.endswith(marks)}


def output_of(*command):
    return subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True).stdout


def test_mypy_checks_calls_against_perform(tmp_path):
    (config := tmp_path / "mypy.ini").write_text(
        "[mypy]\nplugins = django_activejob.mypy_plugin\nfollow_imports = silent\n"
        f"no_site_packages = true\ncache_dir = {ROOT}/.mypy_cache/calls"
    )

    output = output_of(sys.executable, "-m", "mypy", f"--config-file={config}", CALLS)

    reported = set(map(int, re.findall(r":(\d+): error", output)))
    assert reported == lines_marked("# wrong", "# wrong for mypy"), output
    assert 'Argument 1 to "perform" of "Receipt" has incompatible type "str"' in output


def test_pyright_checks_calls_against_perform_with_no_plugin():
    if not PYRIGHT:
        pytest.skip("Install npm, and then run make test.")

    found = json.loads(output_of(PYRIGHT, "--outputjson", CALLS))["generalDiagnostics"]

    errors = [each for each in found if each["severity"] == "error"]
    assert {each["range"]["start"]["line"] + 1 for each in errors} == lines_marked("# wrong")
