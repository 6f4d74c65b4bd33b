"""import-nutch: a crawl's nutchpy.toml from Nutch's configuration."""

from collections.abc import Mapping

import tomli_w

from nutchpy.config.load import SETTINGS_FILE, load_settings
from nutchpy.errors import UsageError
from nutchpy.nutch.conf import Conf
from nutchpy.reports import ImportReport
from nutchpy.storage.failures import explained_failures
from nutchpy.storage.store import open_store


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
