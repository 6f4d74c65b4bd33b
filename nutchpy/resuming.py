"""What a `crawl` is asked to do, given what an unfinished one was asked."""

from collections.abc import Mapping

from nutchpy.config.remembered import storable
from nutchpy.errors import UsageError, without_login
from nutchpy.storage.failures import explained_failures
from nutchpy.storage.state import Request, latest_version, read_state
from nutchpy.storage.store import Store


def unfinished_request(store: Store) -> Request | None:
    with explained_failures():
        version = latest_version(store)
        state = read_state(store, version) if version else None
    return state.request if state and state.cycles_done is not None else None


def resumed(
    earlier: Request | None,
    seeds: list[str],
    arguments: Mapping[str, int | None],
    overrides: dict[str, object],
) -> tuple[Request, dict[str, object]]:
    """The earlier request under what is asked now, and the settings of both."""
    asked = {name: int(value) for name, value in arguments.items() if value}
    is_one_url = len(seeds) == 1 and seeds[0].startswith(("http://", "https://"))
    start_url = without_login(seeds[0]) if is_one_url else None
    if earlier:
        if missing := [key for key in earlier.secret_keys if key not in overrides]:
            raise UsageError(
                f"the unfinished crawl was given {missing[0]}, which may hold a secret and was "
                f"not stored. Give it again, or go on without it by -D {missing[0]}="
            )
        kept = dict(earlier.settings)
        if seeds and start_url != earlier.start_url:  # or the new seeds would never be fetched
            kept.pop("generate.sites", None)
        asked, overrides = earlier.arguments | asked, kept | overrides
        start_url = start_url if seeds else earlier.start_url
    return Request(asked, *storable(overrides), start_url), overrides
