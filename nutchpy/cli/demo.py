"""`nutchpy demo`: a real crawl of a small site that is served on loopback."""

import os
import shlex
import shutil
import sys
from itertools import count

from nutchpy.cli.command import Call


def demo(call: Call) -> None:
    """Crawl a small sample site on this machine.

    \b
    Example:
      nutchpy demo
    """
    from nutchpy.cli.sample_site import serve_sample_site

    names = (f"nutchpy-demo-{n}" if n > 1 else "nutchpy-demo" for n in count(1))
    call.directory = call.directory or next(name for name in names if not os.path.exists(name))
    for name in ("no_proxy", "NO_PROXY"):
        os.environ[name] = "127.0.0.1"
    with serve_sample_site() as site:
        call.progress.note(f"Crawling a sample site at {site}/ into {call.directory}\n")
        call.show(call.open({"fetch.delay": 0.05}).crawl(f"{site}/"))
    program = "nutchpy" if shutil.which("nutchpy") else shlex.quote(sys.argv[0])
    if program.endswith("__main__.py"):
        program = f"{shlex.quote(sys.executable)} -m nutchpy"
    where = f"--dir {shlex.quote(call.directory)}"
    call.progress.note(f"""
Try next:
  {program} export {where}
  {program} readdb {where} --dump --format table
  {program} readlinkdb {where} --url {site}/trees/oak
Then a real site:
  {program} crawl https://example.com/ --depth 3 --dir my-crawl""")
