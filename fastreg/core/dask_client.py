"""Reach a Dask cluster, for a command that was given `--scheduler`. Dask is optional."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from distributed import Client

TIMEOUT = 10  # seconds


def connect(address: str) -> "Client":
    """Return a client that leaves the caller's own Dask work where it runs."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError(
            "--scheduler needs Dask. In fastreg's source folder, run: pip install '.[dask]'"
        ) from None
    try:
        return Client(address, timeout=TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"--scheduler {address} could not be reached: {error}") from None


def least_worker_memory(client: "Client") -> int | None:
    """Return the bytes that the smallest worker may use. None if no worker has a limit."""
    limits = (worker["memory_limit"] for worker in client.scheduler_info()["workers"].values())
    return min(filter(None, limits), default=None)
