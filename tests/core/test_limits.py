"""Memory and cores inside containers, on made-up control groups."""

import os

import psutil
import pytest

from fastreg.core import limits

VERSION_1 = {
    "membership": "4:memory:/pod/job\n2:cpu,cpuacct:/pod/job\n0::/",
    "memory/pod/job/memory.limit_in_bytes": "9223372036854771712",
    "memory/pod/memory.limit_in_bytes": "5000",
    "memory/pod/memory.stat": "rss 1\ntotal_cache 3000\ntotal_rss 1000",
    "cpu/pod/job/cpu.cfs_quota_us": "-1",
    "cpu/pod/job/cpu.cfs_period_us": "100000",
    "cpu/pod/cpu.cfs_quota_us": "250000",
    "cpu/pod/cpu.cfs_period_us": "100000",
}
VERSION_2 = {
    "membership": "0::/pod/job",
    "pod/job/memory.max": "max",
    "pod/memory.max": "5000",
    "pod/memory.stat": "anon 1000\nfile 3000",
    "pod/job/cpu.max": "250000 100000",
    "pod/cpu.max": "max 100000",
}
# Docker names the host's path, and mounts only the container's own group.
MOUNTED_AT_THE_ROOT = {
    "membership": "0::/docker/1f",
    "memory.max": "5000",
    "memory.stat": "anon 1000",
    "cpu.max": "300000 100000",
}


@pytest.fixture
def groups(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "_CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    limits.machine_memory.cache_clear()
    yield tmp_path
    limits.machine_memory.cache_clear()


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2, MOUNTED_AT_THE_ROOT])
def test_the_tightest_control_group_limits_memory_and_cores(groups, files):
    for name, text in files.items():
        (groups / name).parent.mkdir(parents=True, exist_ok=True)
        (groups / name).write_text(text + "\n")
    assert limits.machine_memory() == 5000
    assert limits.available_memory() == 4000
    assert limits.usable_cores() == 3


def test_without_control_groups_the_machine_is_the_limit(groups):
    assert limits.machine_memory() == psutil.virtual_memory().total
    assert limits.usable_cores() == 64
