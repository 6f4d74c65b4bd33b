"""From an address, as `--to` takes it, to a destination."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from nutchpy import plugins
from nutchpy.config.load import with_secrets
from nutchpy.config.settings import Settings
from nutchpy.errors import UsageError
from nutchpy.indexing.destination import Destination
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
        return self.kind(place, settings)


def address_of(store: Store, settings: Settings, ranked_pages: int = 0) -> Address:
    written = (settings.index.to or EMBEDDED).strip()
    if written.lower() == EMBEDDED:
        from nutchpy.search.index import Embedded, index_folder

        folder = index_folder(store)
        return Address(folder, EMBEDDED, partial(Embedded, ranked_pages=ranked_pages), folder)
    whole = with_secrets(written, "index.to")
    scheme = whole.partition("://")[0].partition("+")[0].lower()
    kind = plugins.locate("destinations", scheme, settings.plugins.destinations)
    if not ("://" in whole and kind):
        raise UsageError(f"--to is not a destination's address. Write {_EXAMPLES}.")
    key = hashlib.sha256(_place(whole).encode()).hexdigest()[:16]
    loaded = plugins.load("destinations", kind)
    methods = [name for name in vars(Destination) if not name.startswith("_")]
    if missing := [name for name in methods if not hasattr(loaded, name)]:
        raise UsageError(f"the destination {kind} needs these methods too: {', '.join(missing)}.")
    return Address(_place(written), key, loaded, written)


def _place(address: str) -> str:
    return re.sub("://.*@", "://", re.split("[?#]", address)[0]).rstrip("/")
