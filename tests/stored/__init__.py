"""A small crawl as a release stored it, and the site that it is of.

To store one, run this with that release's command:

    python -m tests.stored /path/to/its/nutchpy tests/stored/format-N.tar.gz
"""

from tests.site import html, redirect, reply

ORIGIN = "http://trees.test"
TREES = "oak beech birch alder rowan hazel".split()
LATE = [f"/leaf/{number}" for number in range(6)]  # half of these are in a killed fetch's journal
EXPORTED = ["/", *(f"/{tree}" for tree in TREES), "/notes.txt"]


def serve_trees(site):
    """The site answers as a proxy, so that its address does not depend on a free port."""
    menu = "<nav>Home, trees and about us</nav><footer>All rights reserved</footer>"
    answers = {
        "/robots.txt": reply("User-agent: *\nDisallow: /private", Content_Type="text/plain"),
        "/": html(*EXPORTED[1:], "/copy", "/gone", "/moved", "/private", text="The tree list"),
        "/notes.txt": reply("Tree notes\n\n  bark and leaf", Content_Type="text/plain"),
        "/moved": redirect(f"{ORIGIN}/oak", 301),
    }
    for tree, leaf in zip(TREES, LATE, strict=True):
        text = f"The {tree} is a tree.</p><pre>  {tree}\n  grows</pre>{menu}<p>"
        answers[f"/{tree}"] = html(leaf, title=tree, text=text)
        answers[leaf] = html(title=f"{tree} leaf", text=f"A leaf of the {tree} tree")
    answers["/copy"] = f'{answers["/oak"]}<link rel="canonical" href="/oak">'
    for path, answer in answers.items():
        site.serve(ORIGIN + path, answer)
    return {"fetch.proxy": site.url, "fetch.delay": 0}
