"""What torchrun has told this process about its job."""

import os
from pathlib import Path

_MARK = "TORCHELASTIC_RUN_ID"
VARIABLES = "RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"


def was_started_by_torchrun() -> bool:
    """A verifier that a rank's own program runs inherits the variables too, but the other ranks may not run one."""
    if _MARK not in os.environ:
        return False
    try:
        inherited = Path(f"/proc/{os.getppid()}/environ").read_bytes().split(b"\0")
    except OSError:
        return False
    return os.fsencode(f"{_MARK}={os.environ[_MARK]}") not in inherited


def local_rank() -> int:
    return int(os.environ.get("LOCAL_RANK", 0))
