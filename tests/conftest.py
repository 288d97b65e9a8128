import json
import subprocess
import sys
from pathlib import Path

import pytest


class Cli:
    """Runs the real program in a scratch folder."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, stdin=None, code=0, **options):
        command = [sys.executable, "-m", "mlcli", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, input=stdin, capture_output=True, encoding="utf-8", **options)
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)


@pytest.fixture
def cli(tmp_path):
    return Cli(tmp_path)


@pytest.fixture(scope="session")
def samples():
    return Path(__file__).parent.parent / "sample_data"
