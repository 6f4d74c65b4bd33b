import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

from tests.site import Site
from tests.stored import ORIGIN, serve_trees
from tests.support import wait_until

program, archive = sys.argv[1:]
site, folder = Site(), Path("/tmp/crawl")
options = [f"-D{key}={value}" for key, value in serve_trees(site).items()] + ["--dir", folder]
folder.mkdir()
(folder / "nutchpy.toml").write_text("focus.enabled = true\n")
for command in (
    "focus train --keywords tree,leaf",
    f"crawl {ORIGIN}/ --depth 2 --index",
    "generate",
):
    subprocess.run([program, *command.split(), *options], check=True)

site.allowance = len(site.log) + 3
fetch = subprocess.Popen([program, "fetch", *options])
wait_until(lambda: len(site.log) > site.allowance)
time.sleep(1)
fetch.kill()
fetch.wait()

with tarfile.open(archive, "w:gz") as packed:
    packed.add(folder, "crawl")
shutil.rmtree(folder)
