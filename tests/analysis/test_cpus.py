import os
import subprocess
import sys

import pytest

from modelprofile.analysis.cpus import usable_cpus

CORES = len(os.sched_getaffinity(0))


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, CORES),
        ({"cpu.max": "max 100000\n"}, CORES),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, CORES),
        ({"cpu/cpu.cfs_quota_us": "150000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
    ],
)
def test_the_containers_limit_counts(tmp_path, files, expected):
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert usable_cpus(tmp_path) == expected


def test_the_callers_script_is_not_run_again(tmp_path):
    (script := tmp_path / "unguarded.py").write_text(
        "from modelprofile.analysis.cpus import in_parallel\nprint('began', flush=True)\n"
        "print(in_parallel(abs, [-1, -2], 2))"
    )
    assert subprocess.check_output([sys.executable, script], text=True) == "began\n[1, 2]\n"
