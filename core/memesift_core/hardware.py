"""Find out how many cores this machine offers, and which precision is fastest on them."""

import os
from functools import cache
from pathlib import Path
from typing import Literal

Device = Literal["auto", "cpu", "cuda"]
Precision = Literal["bf16", "int8", "fp32"]


def cores() -> int:
    """Count the cores that this process may use, by its affinity and its container's quota."""
    count = len(os.sched_getaffinity(0))
    quota_file = Path("/sys/fs/cgroup/cpu.max")
    if quota_file.exists():
        quota, period = quota_file.read_text().split()
        if quota != "max":
            count = min(count, -(-int(quota) // int(period)))
    return count


@cache
def fastest_precision() -> Precision:
    """Return the precision in which this processor runs the picture encoder fastest."""
    flags = set(Path("/proc/cpuinfo").read_text().split())
    return "bf16" if flags & {"avx512_bf16", "amx_bf16"} else "int8"
