"""Free memory, under control groups as Docker and SLURM lay them out."""

from types import SimpleNamespace

import pytest

from ppl_topics.runtime import quotas

FREE, UNLIMITED_V1 = 10_000, 9223372036854771712
JOB = "system.slice/slurmstepd.scope/job_7"
SYSTEMS = {
    "not Linux": (None, {}, FREE),
    "no limit": ("0::/user.slice", {"user.slice/memory.max": "max"}, FREE),
    "a limit above what is free": ("0::/", {"memory.max": 10 * FREE}, FREE),
    "a container, whose file cache can be freed": (
        "0::/",
        {
            "memory.max": 4000,
            "memory.current": 3000,
            "memory.stat": "anon 900\nfile 2100\nshmem 100\ninactive_file 1500\nactive_file 500",
        },
        3000,
    ),
    "a container past its limit": ("0::/", {"memory.max": 4000, "memory.current": 4100}, 0),
    "version 1, with the container's group at the top": (
        "5:cpu,cpuacct:/docker/ab\n4:memory:/docker/ab\n0::/",
        {
            "memory/memory.limit_in_bytes": 4000,
            "memory/memory.usage_in_bytes": 1500,
            "memory/memory.stat": "inactive_file 1\ntotal_inactive_file 500",
        },
        3000,
    ),
    "SLURM, where other tasks use the job's memory": (
        f"0::/{JOB}/step_0/user/task_0",
        {
            f"{JOB}/step_0/user/task_0/memory.max": "max",
            f"{JOB}/step_0/user/memory.max": 3000,
            f"{JOB}/memory.max": 5000,
            f"{JOB}/memory.current": 4000,
            f"{JOB}0/memory.max": 1,
        },
        1000,
    ),
    "SLURM on version 1": (
        "7:cpuset:/other\n3:hugetlb,memory:/slurm/job_7/step_0",
        {
            "memory/memory.limit_in_bytes": UNLIMITED_V1,
            "memory/other/memory.limit_in_bytes": 1,
            "memory/slurm/job_7/memory.limit_in_bytes": 2000,
            "memory/slurm/job_7/step_0/memory.limit_in_bytes": UNLIMITED_V1,
        },
        2000,
    ),
}


@pytest.mark.parametrize(("membership", "files", "expected"), SYSTEMS.values(), ids=SYSTEMS)
def test_the_tightest_limit_decides(membership, files, expected, tmp_path, monkeypatch):
    monkeypatch.setattr(quotas, "_SYSTEM", tmp_path)
    monkeypatch.setattr(quotas.psutil, "virtual_memory", lambda: SimpleNamespace(available=FREE))
    files = {f"sys/fs/cgroup/{name}": content for name, content in files.items()}
    for name, content in (files | ({"proc/self/cgroup": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert quotas.available_bytes() == expected
