"""Runs the Python program of each release in tests/compatibility."""

import sys

import pytest
from paths import RELEASES
from users import call

WITH_THE_MODULE = [release for release in RELEASES if release.name != "0.1"]


def test_there_are_programs():
    assert WITH_THE_MODULE


@pytest.mark.usefixtures("opencl")
@pytest.mark.parametrize("release", WITH_THE_MODULE, ids=lambda folder: folder.name)
def test_python_programs_of_earlier_releases(release, tmp_path):
    call(sys.executable, "python_api.py", tmp_path, cwd=release)
