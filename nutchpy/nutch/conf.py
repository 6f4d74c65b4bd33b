"""A folder of Nutch's configuration files as settings."""

import io
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import tomli_w
from lxml import etree

from nutchpy.config.load import SETTINGS_FILE, load_settings
from nutchpy.errors import UsageError
from nutchpy.nutch.properties import expanded, translate
from nutchpy.nutch.regex import python_pattern, python_replacement
from nutchpy.reports import ImportReport
from nutchpy.storage import open_store
from nutchpy.storage.failures import explained_failures
from nutchpy.textfiles import open_typed_file
from nutchpy.urls.hosts import domain_of, has_public_suffix, host_of, is_ip_address
from nutchpy.urls.normalize import RejectedUrlError, request_form

_MAX_BYTES = 2 * 1024**2
_SITE = "nutch-site.xml"
# By plug-in: the property that can rename its file, and that file.
_FILES = {
    "urlfilter-domain": ("urlfilter.domain.file", "domain-urlfilter.txt"),
    "urlfilter-regex": ("urlfilter.regex.file", "regex-urlfilter.txt"),
    "urlnormalizer-regex": ("urlnormalizer.regex.file", "regex-normalize.xml"),
}
_WRITERS = {
    "solr": "indexer-solr",
    "opensearch": "indexer-opensearch-1x",
    "elastic": "indexer-elastic",
}
_UNREAD = ("*-urlfilter.txt", "httpclient-auth.xml")


class Conf:
    """The settings made from Nutch's configuration, with notes on what could not be carried."""

    def __init__(self, folder: str) -> None:
        names = [_SITE, *(name for _, name in _FILES.values())]
        if not any(os.path.isfile(os.path.join(folder, name)) for name in names):
            raise UsageError(f"{folder} has none of {', '.join(names)}. Name Nutch's conf folder.")
        self._folder = folder
        self._read_names: set[str] = set()
        properties, unexpanded = expanded(self._properties())
        includes = properties.pop("plugin.includes", None)
        files = {
            plugin: properties.pop(key, name).strip() for plugin, (key, name) in _FILES.items()
        }
        self.settings, self.notes = translate({"db.ignore.external.links": "false"} | properties)
        self.notes += unexpanded
        if includes is not None:
            self.notes.append("plugin.includes only decides which filter files are read.")
            files = self._switched_on(files, includes.strip())
        self._require_named(files)
        domains, patterns, rewrites = (files.get(plugin, "") for plugin in _FILES)
        if rules := self._domain_rule(domains) + self._regex_rules(patterns):
            self.settings["scope.rules"] = rules
        if includes is None and self._lines(domains):
            self.notes.append(
                f"{domains} is carried, though Nutch needs plugin.includes to use it."
            )
        if pairs := self._rewrites(rewrites):
            self.settings["urls.rewrites"] = pairs
        if address := self._destination(includes):
            self.settings["index.to"] = address
        if self.settings.get("scope.mode") == "web":
            self.notes.append(
                'As in Nutch, links may leave the seeds\' hosts: scope.mode is "web".'
            )
        self.notes += [
            f"{name} is not carried: it has no counterpart."
            for name in sorted(set(os.listdir(folder)) - self._read_names - set(names))
            if any(name.endswith(pattern.lstrip("*")) for pattern in _UNREAD)
        ]

    def _switched_on(self, files: dict[str, str], includes: str) -> dict[str, str]:
        try:
            is_on = re.compile(python_pattern(includes)).fullmatch
        except ValueError as error:
            raise UsageError(f"{_SITE}: fix plugin.includes: {error}.") from None
        self.notes += [
            f"{name} is not carried: plugin.includes leaves out {plugin}."
            for plugin, name in files.items()
            if not is_on(plugin) and os.path.isfile(os.path.join(self._folder, name))
        ]
        return {plugin: name for plugin, name in files.items() if is_on(plugin)}

    def _require_named(self, files: dict[str, str]) -> None:
        """Refuse a missing file, since a crawl without its filters would have no bounds."""
        for plugin, name in files.items():
            key, usual = _FILES[plugin]
            if name != usual and not os.path.isfile(os.path.join(self._folder, name)):
                raise UsageError(f"{key} names {name}. Put that file in {self._folder}.")

    def _destination(self, includes: str | None) -> str | None:
        """The first writer in index-writers.xml that nutchpy has, and whose plug-in is on."""
        for writer in self._elements("index-writers.xml", "{*}writer"):
            kind = next(
                (name for name in _WRITERS if name in writer.get("class", "").lower()), None
            )
            if not kind or (
                includes is not None and not re.fullmatch(includes.strip(), _WRITERS[kind])
            ):
                continue
            values = {
                item.get("name"): item.get("value", "") for item in writer.iterfind(".//{*}param")
            }
            if values.get("auth") == "true":
                self.notes.append("Add the index's login to index.to, as user:${PASSWORD}@host.")
            if kind == "solr":
                url = values.get("url", "").split(",")[0].strip().rstrip("/")
                if url.startswith("http") and values.get("type", "http") == "http":
                    return f"solr+{url}"
            elif host := values.get("host", "").split(",")[0].strip():
                place = f"{host}:{values.get('port') or 9200}/{values.get('index') or 'nutch'}"
                name = "elasticsearch" if kind == "elastic" else kind
                return f"{name}+{values.get('scheme') or 'http'}://{place}"
            self.notes.append(f"The {kind} writer has no HTTP address. Set index.to yourself.")
        return None

    def _properties(self) -> dict[str, str]:
        items = self._elements(_SITE, "property")
        if self._elements(_SITE, "{*}include"):
            raise UsageError(f"{_SITE} includes other files. Paste their properties into it.")
        values = {(item.findtext("name") or "").strip(): item.findtext("value") for item in items}
        return {name: value for name, value in values.items() if name and value and value.strip()}

    def _domain_rule(self, name: str) -> list[str]:
        hosts = []
        for number, line in self._lines(name):
            if (text := line.partition("#")[0].strip()) and (host := _hosts_pattern(text, True)):
                hosts.append(host)
            elif text:
                self.notes.append(f"{name}, line {number}, is not carried: it is no host's name.")
        return [f"-^(?!{_on_hosts('|'.join(hosts))})"] if hosts else []

    def _regex_rules(self, name: str) -> list[str]:
        rules, only_on = [], ""
        for number, line in (lines := self._lines(name)):
            if not line.strip() or line.startswith("#") or line.lstrip().startswith("#"):
                continue
            try:
                if line[0] in "<>":
                    only_on = _hosts_pattern(line[1:].strip(), False) if line[0] == ">" else ""
                    if line[0] == ">" and not only_on:
                        raise UsageError(f"{name}, line {number}: name one host or domain after >.")
                elif line[0] in "+-":
                    pattern = python_pattern(line[1:].rstrip())  # no URL holds white space
                    scoped = f"^(?={_on_hosts(only_on)}).*?(?:{pattern})" if only_on else pattern
                    rules.append(line[0] + scoped)
                elif line[0].isspace():
                    raise ValueError("Nutch skips a line that starts with a space")
                else:
                    raise UsageError(f"{name}, line {number}: start a rule with + or -.")
            except ValueError as error:
                self.notes.append(f"{name}, line {number}, is not carried: {error}.")
        if lines and not any(rule[0] == "+" for rule in rules):
            self.notes.append(f"{name} accepts nothing, so no URL will be crawled.")
        return [*rules, "-."] if lines and rules[-1:] not in (["+."], ["-."]) else rules

    def _rewrites(self, name: str) -> list[list[str]]:
        pairs = []
        for rule in self._elements(name, "regex"):
            try:
                if not (java := rule.findtext("pattern")):
                    raise ValueError("it has no pattern")
                pattern = python_pattern(java.strip())
                substitution = (rule.findtext("substitution") or "").strip()
                pairs.append([pattern, python_replacement(substitution, pattern)])
            except ValueError as error:
                self.notes.append(f"{name}, line {rule.sourceline}, is not carried: {error}.")
        return pairs

    def _elements(self, name: str, tag: str) -> list[Any]:
        if (data := self._read(name)) is None:
            return []
        try:
            parser = etree.XMLParser(resolve_entities=False, remove_comments=True)
            return list(etree.fromstring(data.lstrip(), parser).iter(tag))
        except etree.XMLSyntaxError as error:
            raise UsageError(f"{name} is not well-formed XML: {error.msg}. Fix it.") from None

    def _lines(self, name: str) -> list[tuple[int, str]]:
        if (data := self._read(name)) is None:
            return []
        return list(enumerate(open_typed_file(io.BytesIO(data), "replace").read().split("\n"), 1))

    def _read(self, name: str) -> bytes | None:
        if not os.path.isfile(path := os.path.join(self._folder, name)):
            return None
        self._read_names.add(name)
        try:
            with open(path, "rb") as file:
                data = file.read(_MAX_BYTES + 1)
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}. Check the file.") from None
        if len(data) > _MAX_BYTES:
            raise UsageError(f"{path} is over 2 MB. So long a list needs a plug-in.")
        return data


def _hosts_pattern(name: str, may_be_suffix: bool) -> str:
    """A registered domain stands for all its hosts, and any other name for itself."""
    with suppress(RejectedUrlError):
        host = host_of(url := request_form(f"http://{name.lstrip('.')}/"))
        if url == f"http://{host}/" and re.fullmatch(r"[\w.:\[\]-]+", host):
            is_suffix = not has_public_suffix(host) and has_public_suffix(f"x.{host}")
            is_group = (domain_of(host) == host and "." in host) or (may_be_suffix and is_suffix)
            subdomains = r"(?:[^/]*\.)?" if is_group and not is_ip_address(host) else ""
    return subdomains + re.escape(host)
    return ""


def _on_hosts(pattern: str) -> str:
    return rf"https?://(?:{pattern})(?::\d+)?/"


def import_nutch(
    conf_dir: str, directory: str, overrides: Mapping[str, object], force: bool
) -> ImportReport:
    """The report's notes list what could not be carried, and so does the file."""
    if overrides:
        raise UsageError(f"import-nutch takes no -D. Edit {SETTINGS_FILE} afterwards.")
    conf, store = Conf(conf_dir), open_store(directory)
    sections: dict[str, dict[str, object]] = {}
    for key, value in conf.settings.items():
        section, name = key.split(".")
        sections.setdefault(section, {}).update({} if value is None else {name: value})
    comments = "".join(f"# {''.join(filter(str.isprintable, note))}\n" for note in conf.notes)
    text = f"{comments}\n{tomli_w.dumps(sections)}".lstrip().encode()
    load_settings(text, {})
    with explained_failures():
        if store.exists(SETTINGS_FILE) and not force:
            raise UsageError(f"{store.location(SETTINGS_FILE)} exists. Replace it with --force.")
        store.write(SETTINGS_FILE, text)
    return ImportReport(
        file=store.location(SETTINGS_FILE), settings=tuple(conf.settings), notes=conf.notes
    )
