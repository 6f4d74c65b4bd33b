"""The methods that set a crawl's topic, and show how well it is kept."""

import os

import pyarrow as pa

from nutchpy import reports
from nutchpy.api.base import CrawlBase, OneOrMany, PathLike, listed
from nutchpy.errors import UsageError, require_extra
from nutchpy.storage.failures import explained_failures


class FocusMethods(CrawlBase):
    def focus_train(
        self, relevant: OneOrMany = (), irrelevant: OneOrMany = (), *, keywords: OneOrMany = ()
    ) -> reports.TrainReport:
        """Set the topic, from folders of files and lists of crawled URLs, or from keywords."""
        require_extra("focus", "underthesea", "focus train")
        from nutchpy.focus.commands import train_on_examples, train_on_keywords

        sources, words = (listed(relevant), listed(irrelevant)), listed(keywords)
        if any(sources) if words else not all(sources):
            raise UsageError("give both --relevant and --irrelevant, or else only --keywords.")
        self._progress.start("train", None)
        with explained_failures():
            if words:
                return train_on_keywords(self._store, words)
            return train_on_examples(self._store, self.settings, self._reading, sources)

    def focus_report(self, plot: PathLike | None = None) -> pa.Table:
        """The harvest rate per cycle. `plot` names a PNG, SVG or PDF file to draw it in."""
        from nutchpy.focus.commands import harvest

        with self._reading() as snapshot:
            cycles = harvest(snapshot)
        if plot:
            require_extra("focus", "matplotlib", "a plot")
            from nutchpy.focus.plot import save_plot

            save_plot(cycles, os.fspath(plot))
        return cycles
