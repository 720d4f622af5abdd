"""How one rank's error becomes the same error on all."""

from collections.abc import Sequence
from typing import Any

from edgepack._errors import DeviceError, EdgepackError, InputError, OutOfMemoryError, UnknownKeyError

_KINDS = {kind.__name__: kind for kind in (UnknownKeyError, OutOfMemoryError, InputError, DeviceError, EdgepackError)}

Account = dict[str, Any]


def account_of(activity: str, error: BaseException | None) -> Account:
    """What a rank was doing, and how that failed, in plain values."""
    if error is None:
        return {"activity": activity}
    kind = next((name for name, each in _KINDS.items() if isinstance(error, each)), None)
    message = str(error) if kind else f"{type(error).__name__}: {error}".removesuffix(": ")
    key = error.key if isinstance(error, UnknownKeyError) else None
    return {"activity": activity, "kind": kind or "EdgepackError", "message": message, "key": key}


def common_error(accounts: Sequence[Account]) -> EdgepackError:
    """That of the first rank that failed. If none did, then the ranks have made different calls."""
    failed = [rank for rank, account in enumerate(accounts) if "kind" in account]
    if not failed:
        other = next(rank for rank, account in enumerate(accounts) if account != accounts[0])
        return InputError(
            f"all ranks must make the same calls in the same order, but rank 0 is in {accounts[0]['activity']}, "
            f"and rank {other} is in {accounts[other]['activity']}"
        )
    account = accounts[failed[0]]
    message = f"on rank {failed[0]}: {account['message']}"
    if len(failed) > 1:
        message += f" ({len(failed)} ranks failed in all)"
    kind = _KINDS[account["kind"]]
    return UnknownKeyError(message, account["key"]) if kind is UnknownKeyError else kind(message)
