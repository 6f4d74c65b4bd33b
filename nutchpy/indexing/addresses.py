"""From an address, as `--to` takes it, to a destination."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pkgutil import resolve_name

from nutchpy.config.checks import with_secrets
from nutchpy.config.settings import Settings
from nutchpy.errors import UsageError
from nutchpy.indexing.destination import Destination

_KINDS = {
    "opensearch": "nutchpy.indexing.opensearch:OpenSearch",
    "elasticsearch": "nutchpy.indexing.opensearch:OpenSearch",
    "solr": "nutchpy.indexing.solr:Solr",
    "mongodb": "nutchpy.indexing.mongodb:MongoDb",
}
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


def server_address(written: str) -> Address:
    scheme, found, rest = with_secrets(written.strip(), "index.to").partition("://")
    scheme = scheme.lower()
    if not found or (kind := _KINDS.get(scheme.partition("+")[0])) is None:
        raise UsageError(f"--to is not a destination's address. Write {_EXAMPLES}.")
    place = re.split("[?#]", rest.rpartition("@")[2])[0].rstrip("/")
    return Address(f"{scheme}://{place}", resolve_name(kind), written.strip())
