"""How much memory this process may use."""

import sys
from functools import cache

from mlcli.core.runtime import cgroups

SURELY_FITS = 1 << 27


@cache
def available() -> int:
    """In bytes: the machine's memory, or the least limit that a container or `ulimit` sets."""
    import psutil

    return min([int(psutil.virtual_memory().total), *cgroups.memory_limits(), *process_limits()])


def fits(size: int, share: float = 1.0) -> bool:
    """Whether so many bytes are within this share of the memory."""
    return size <= SURELY_FITS or size <= available() * share


def used() -> int:
    """In bytes, by this process."""
    import psutil

    return int(psutil.Process().memory_info().rss)


def process_limits() -> list[int]:
    """What `ulimit -v` and `ulimit -d` allow, in bytes. Only Linux enforces them."""
    if sys.platform != "linux":
        return []
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return [size for size in limits if size != resource.RLIM_INFINITY]


def gigabytes(size: int) -> str:
    whole, tenths = divmod(size // 10**8, 10)  # in integers, since a polynomial's size can pass the largest float
    return f"{whole:,}.{tenths} GB"
