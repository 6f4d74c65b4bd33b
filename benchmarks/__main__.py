import argparse
import compileall
import tempfile
from pathlib import Path

import nutchpy
from benchmarks import (
    cluster,
    console,
    crawls,
    everything,
    focus,
    indexing,
    polite,
    relevance,
    rendering,
    scale,
    soak,
    status,
    tables,
    text,
)

BENCHMARKS = {
    function.__name__.replace("_", "-"): function
    for function in (
        crawls.real,
        crawls.crawl,
        crawls.https,
        crawls.one_site,
        crawls.other_manuals,
        status.status,
        rendering.render,
        rendering.render_some,
        rendering.render_memory,
        rendering.render_static,
        text.text,
        polite.polite,
        polite.delay_bound,
        tables.tables,
        tables.tables_20m,
        tables.tables_100m,
        scale.startup,
        scale.million_pages,
        scale.many_segments,
        soak.soak,
        everything.everything,
        indexing.index,
        indexing.search,
        relevance.relevance,
        relevance.relevance_tuning,
        indexing.linkrank,
        focus.focus,
        focus.focus_tuning,
        focus.focus_cost,
        cluster.cluster,
        cluster.cluster_latency,
        cluster.s3,
        console.console,
        console.watching,
    )
}


def main() -> None:
    listing = "\n".join(f"  {name:<17}{item.__doc__}" for name, item in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks", epilog=listing, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default all of them")
    parser.add_argument("--runs", type=int, default=5, help="medians are taken over this many")
    parser.add_argument("--work", type=Path, help="a folder that keeps the sites between runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {unknown.pop()}")
    compileall.compile_dir(Path(nutchpy.__file__).parent, quiet=1)  # as pip has done for the peers
    with tempfile.TemporaryDirectory() as temporary:
        work = (arguments.work or Path(temporary)).resolve()
        work.mkdir(parents=True, exist_ok=True)
        for name in arguments.names or BENCHMARKS:
            print(f"{name}: {BENCHMARKS[name].__doc__}", flush=True)
            BENCHMARKS[name](work, arguments.runs)


main()
