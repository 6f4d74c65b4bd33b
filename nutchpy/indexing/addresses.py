"""From an address, as `--to` takes it, to a destination."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

from nutchpy import plugins
from nutchpy.config.load import with_secrets
from nutchpy.config.settings import Settings
from nutchpy.errors import NutchpyError, UsageError
from nutchpy.indexing.destination import BatchRefusedError, Destination, DestinationError
from nutchpy.reasons import Reason
from nutchpy.storage.store import Store

EMBEDDED = "embedded"

_EXAMPLES = (
    "opensearch+http://host:9200/name, elasticsearch+http://host:9200/name, "
    "solr+http://host:8983/solr/core or mongodb://host/db.collection"
)


@dataclass(frozen=True, slots=True)
class Address:
    name: str  # with no login, options or secrets: all that is ever shown or stored
    key: str  # the same for every spelling of its login
    kind: Callable[[str, Settings], Destination]
    written: str = field(repr=False)

    @property
    def is_embedded(self) -> bool:
        return self.key == EMBEDDED

    def open(self, settings: Settings) -> Destination:
        place = self.written if self.is_embedded else with_secrets(self.written, "index.to")
        return cast(Destination, _Guarded(_guarded(self.kind, place, settings)))


class _Guarded:
    """A destination that raises only nutchpy's errors, so that none passes for the crawl's own."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return partial(_guarded, getattr(self._destination, name))


def _guarded(call: Callable[..., Any], *arguments: object) -> Any:
    try:
        return call(*arguments)
    except NutchpyError, MemoryError:
        raise
    except OSError as error:
        raise DestinationError(f"it failed with {error!r}. Check that it is up") from None
    except Exception as error:  # in a batch, halving then finds the page that it fails on
        raise BatchRefusedError(Reason.PLUGIN_ERROR, repr(error)) from None


def address_of(store: Store, settings: Settings, ranked_pages: int = 0) -> Address:
    written = (settings.index.to or EMBEDDED).strip()
    if written.lower() == EMBEDDED:
        from nutchpy.indexing.embedded import Embedded
        from nutchpy.search.index import index_folder

        folder = index_folder(store)
        return Address(folder, EMBEDDED, partial(Embedded, ranked_pages=ranked_pages), folder)
    whole = with_secrets(written, "index.to")
    scheme = whole.partition("://")[0].partition("+")[0].lower()
    kind = plugins.locate("destinations", scheme, settings.plugins.destinations)
    if not ("://" in whole and kind):
        raise UsageError(f"`to=` is not a destination's address. Write {_EXAMPLES}.")
    key = hashlib.sha256(_place(whole).encode()).hexdigest()[:16]
    loaded = plugins.load("destinations", kind)
    methods = [name for name in vars(Destination) if not name.startswith("_")]
    if missing := [name for name in methods if not hasattr(loaded, name)]:
        raise UsageError(f"the destination {kind} needs these methods too: {', '.join(missing)}.")
    return Address(_place(written), key, loaded, written)


def _place(address: str) -> str:
    """An address without its login and options. An unescaped password may hold any of / ? #."""
    before_options = re.split("[?#]", address)[0]
    place = re.sub("://.*@", "://", before_options)
    if not re.search(r"://[^/]*/", place) or re.search(r"://[^/\[]*:\d*[^\d/,$]", place):
        place = re.split("[?#]", re.sub("://.*@", "://", address))[0]
    return place.rstrip("/")
