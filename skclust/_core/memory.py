"""Refusal of requests that the machine cannot hold."""

_NEVER_REFUSED = 1 << 27  # Small requests skip the import and the system call.


class RequestTooLargeError(MemoryError, ValueError):
    """A ValueError like any other bad request, which ``except MemoryError`` also catches."""


def check_memory(n_bytes: float, purpose: str, advice: str) -> None:
    """Raise before an allocation that exceeds the machine's memory."""
    if n_bytes <= _NEVER_REFUSED:
        return
    import psutil

    if n_bytes > (total := psutil.virtual_memory().total):
        raise RequestTooLargeError(
            f"{purpose} needs {n_bytes / 1e9:,.1f} GB of memory, and this machine has "
            f"{total / 1e9:,.1f} GB. {advice}"
        )
