"""The harvest rate per cycle, as a picture."""

import pyarrow as pa
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from nutchpy.errors import UsageError
from nutchpy.export.formats import format_of, output_file


def save_plot(harvest: pa.Table, path: str) -> None:
    if not (format := format_of(path, ("png", "svg", "pdf"), "")):
        raise UsageError(f"cannot draw into {path}. End its name with .png, .svg or .pdf.")
    columns = harvest.to_pydict()
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    axes.bar(columns["cycle"], columns["harvest_rate"], color="#8fb8de", label="each cycle")
    axes.plot(columns["cycle"], columns["overall_rate"], "o-", color="#1d4e89", label="so far")
    axes.set(title="Harvest rate", xlabel="cycle", ylabel="pages on the topic", ylim=(0, 1.02))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    with output_file(path) as file:
        figure.savefig(file, format=format, dpi=120)
