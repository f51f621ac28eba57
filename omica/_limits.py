"""The memory and the cores that this process may use. In a container or a batch job, the host has more."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import joblib

_PROCESS = Path("/proc/self")


def free_memory() -> int:
    """The bytes that can still be taken, within the limits of control groups, `ulimit` and SLURM."""
    import psutil

    limits = [*_free_in_groups(), *_free_under_ulimit(), *_free_in_slurm_job()]
    return max(0, min([psutil.virtual_memory().available, *limits]))


def usable_cores() -> int:
    """The cores within CPU affinity, the quotas of control groups and `OMP_NUM_THREADS`."""
    # OpenMP takes a list, with one count for each level of nesting.
    asked = _numbers(os.environ.get("OMP_NUM_THREADS", "").split(",")[0])
    granted = _numbers(os.environ.get("SLURM_CPUS_PER_TASK", ""))
    # joblib knows the affinity, but only the quota of the topmost group.
    return min(count for count in [joblib.cpu_count(), *_cores_in_groups(), *asked, *granted] if count > 0)


def _free_in_groups() -> Iterator[int]:
    for group in _control_groups("memory"):
        limits = [_read(group / name) for name in ("memory.max", "memory.high", "memory.limit_in_bytes")]
        if limit := sorted(_numbers(" ".join(limits))):
            used = _numbers(_read(group / "memory.current") or _read(group / "memory.usage_in_bytes"))
            yield limit[0] - max(0, sum(used) - _reclaimable(group))


def _reclaimable(group: Path) -> int:
    """Cached files count as used, but the kernel drops them before it kills."""
    words = _read(group / "memory.stat").split()
    sizes = dict(zip(words[::2], words[1::2], strict=False))
    # In version 1, only the totals include the groups below.
    return sum(
        int(sizes.get(f"total_{name}", sizes.get(name, 0)))
        for name in ("active_file", "inactive_file", "slab_reclaimable")
    )


def _free_under_ulimit() -> Iterator[int]:
    import psutil

    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for resource, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            limit, _ = process.rlimit(resource)
            if limit != psutil.RLIM_INFINITY:
                yield limit - size


def _free_in_slurm_job() -> Iterator[int]:
    """Some clusters set no control group, and kill a job once it is found above its megabytes."""
    import psutil

    per_node, per_core, cores = (
        sum(_numbers(os.environ.get(f"SLURM_{name}", "")))
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    if megabytes := per_node or per_core * cores:
        yield megabytes * 2**20 - psutil.Process().memory_info().rss


def _cores_in_groups() -> Iterator[int]:
    for group in _control_groups("cpu"):
        text = " ".join(_read(group / name) for name in ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"))
        match _numbers(text):
            case [quota, period]:
                yield -(-quota // period)


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of those above it, since each of their limits applies."""
    own = {}
    for line in _read(_PROCESS / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            own["cgroup2"] = PurePosixPath(path)
        elif controller in controllers.split(","):
            own["cgroup"] = PurePosixPath(path)
    for line in _read(_PROCESS / "mountinfo").splitlines():
        place, _, system = line.partition(" - ")
        root, mount_point = place.split()[3:5]
        kind, *_, options = system.split()
        if kind in own and (kind == "cgroup2" or controller in options.split(",")):
            # A container often has its own group mounted as the top, and cannot see those above.
            below = own[kind].relative_to(root) if own[kind].is_relative_to(root) else PurePosixPath()
            yield from (Path(mount_point, group) for group in (below, *below.parents))


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="surrogateescape")
    except OSError:
        return ""


def _numbers(text: str) -> list[int]:
    """The counts in a text. Both ways to write "no limit", `max` and -1, are left out."""
    return [int(word) for word in text.split() if word.isdecimal()]
