"""Many requests at once, where one that fails must not lose the others' results."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from orchestrator.errors import CredentialError, IntegrateError

Item = TypeVar("Item")

WORKERS = 32


def for_each(work: Callable[[Item], None], items: Sequence[Item]) -> None:
    """Does all the work, then raises one error. A credential error wins, and stops what has not begun."""
    errors: list[IntegrateError] = []

    def guarded(item: Item) -> None:
        if not any(isinstance(error, CredentialError) for error in errors):
            try:
                work(item)
            except IntegrateError as error:
                errors.append(error)

    pool = ThreadPoolExecutor(WORKERS)
    try:
        list(pool.map(guarded, items))
    finally:
        pool.shutdown(cancel_futures=True)
    if errors:
        raise min(errors, key=lambda error: not isinstance(error, CredentialError))
