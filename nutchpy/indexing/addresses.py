"""From an address, as `--to` takes it, to a destination."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from nutchpy import plugins
from nutchpy.config.checks import with_secrets
from nutchpy.config.settings import Settings
from nutchpy.errors import UsageError
from nutchpy.indexing.destination import Destination

_EXAMPLES = (
    "opensearch+http://host:9200/name, elasticsearch+http://host:9200/name, "
    "solr+http://host:8983/solr/core or mongodb://host/db.collection"
)


@dataclass(frozen=True, slots=True)
class Address:
    """`name` is without its login and options, and is all that is ever shown or stored."""

    name: str
    kind: Callable[[str, Settings], Destination]
    written: str = field(repr=False)

    def open(self, settings: Settings) -> Destination:
        return self.kind(with_secrets(self.written, "index.to"), settings)


def server_address(settings: Settings) -> Address:
    written = (settings.index.to or "").strip()
    scheme, found, rest = with_secrets(written, "index.to").partition("://")
    scheme = scheme.lower()
    kind = plugins.locate("destinations", scheme.partition("+")[0], settings.plugins.destinations)
    if not (found and kind):
        raise UsageError(f"--to is not a destination's address. Write {_EXAMPLES}.")
    place = re.split("[?#]", rest.rpartition("@")[2])[0].rstrip("/")
    return Address(f"{scheme}://{place}", plugins.load("destinations", kind), written)
