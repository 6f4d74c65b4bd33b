"""Pages that need a browser, in real Chromium."""

import os
import shutil
import socket
import stat
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from nutchpy import UsageError
from tests.site import html, redirect, reply
from tests.support import column, cycle, need, pages, wait_until

SCRIPT = {"Content_Type": "text/javascript"}


@pytest.fixture(autouse=True)
def chromium():
    need(shutil.which("chromium"), "install Chromium")


def library(path):
    file = Path(os.environ.get("NUTCHPY_NODE_MODULES", "node_modules"), path)
    need(file.exists(), "npm install docsify vue vue-router, and set NUTCHPY_NODE_MODULES")
    return reply(file.read_bytes(), **SCRIPT)


def shell(script, title="App"):
    return f"<!doctype html><title>{title}</title><div id=app></div><script>{script}</script>"


def writes(text):
    return f"app.innerHTML = `{text}`"


def texts(crawl, site):
    return {path: page["text"] for path, page in pages(crawl, site).items()}


def test_a_shell_is_noticed_and_the_advice_works(site, cli, crawl):
    site.serve("/", reply(shell(writes('<p>Built. <a href="/short">On</a>')), ETag='"1"'))
    site.serve("/short", "<p>Call us.</p><script>var counter = 1</script>")

    plain = cli("crawl", site.url, "-Dfetch.delay=0")

    assert "needs_javascript" in plain.stdout and "crawl --render" in plain.stderr
    assert pages(crawl) == {} and "--render" in crawl.why(site.url).verdict
    assert crawl.audit().findings["needs_javascript"].count == 1
    cli("crawl", "--render", "-Dfetch.delay=0")
    assert texts(crawl, site) == {"/": "Built. On", "/short": "Call us."}
    cli("parse", "--force", "-Drender.browser=/missing"), cli("updatedb")
    assert texts(crawl, site)["/"] == "Built. On"
    site.serve("/", reply(shell(writes("<p>Changed.")), ETag='"1"'))
    cli("crawl", "--render", "-Dfetch.delay=0", "-Dschedule.interval=0", "--depth=1")
    assert texts(crawl, site)["/"] == "Changed."
    assert not any(request.headers["If-None-Match"] for request in site.log)


def test_docsify(site, open_crawl):
    site.serve("/docsify.js", library("docsify/dist/docsify.min.js"))
    site.serve("/", shell("$docsify = {loadSidebar: true}") + '<script src="docsify.js"></script>')
    files = {
        "_sidebar": "- [Home](/)\n- [Guide](guide.md)",
        "README": "# Trees\n\nA manual of trees.",
        "guide": "# Guide\n\n## Planting\n\nDig a hole. See [oaks](kinds/oak.md).",
        "kinds/oak": "# Oak\n\nAn oak lives long.",
    }
    for name, text in files.items():
        site.serve(f"/{name}.md", reply(text, Content_Type="text/markdown"))
    crawl = open_crawl()

    crawl.crawl(site.url, render=True)

    found = texts(crawl, site)
    assert set(found) == {"/", "/#/guide", "/#/kinds/oak"}
    assert "Dig a hole" in found["/#/guide"] and "lives long" in found["/#/kinds/oak"]
    assert site.requested.count("/docsify.js") == 1


VUE = """
const Item = {
  data: () => ({item: null}),
  async created() {
    const asked = {method: 'POST', body: this.$route.params.id};
    this.item = await (await fetch('/api', asked)).text();
  },
  template: `<p v-if=item>{{item}}</p><p v-else>Loading…</p>`};
const List = {
  template: `<p v-for="n in 6"><router-link :to="'/item/' + n">No. {{n}}</router-link></p>`};
const routes = [{path: '/', component: List}, {path: '/item/:id', component: Item}];
const router = VueRouter.createRouter({history: VueRouter.createWebHistory(), routes});
Vue.createApp({template: '<router-view/>'}).use(router).mount('#app');
"""


def test_a_vue_application_politely(site, open_crawl):
    site.serve("/robots.txt", "")
    site.serve("/vue.js", library("vue/dist/vue.global.prod.js"))
    site.serve("/router.js", library("vue-router/dist/vue-router.global.prod.js"))
    site.serve("/api", lambda h: reply(f"Item {h.record.body.decode()}", wait=0.7)(h))
    site.fallback = reply(
        "<script src=/vue.js></script><script src=/router.js></script>" + shell(VUE)
    )
    crawl = open_crawl(fetch__delay=0.2, render__mode="auto")

    crawl.crawl(site.url)

    assert {texts(crawl, site)[f"/item/{n}"] for n in range(1, 7)} == {
        f"Item {n}" for n in range(1, 7)
    }
    for before, request in zip(site.log, site.log[1:], strict=False):
        assert not request.path.startswith("/item") or request.began - before.answered >= 0.2


def test_a_sample_decides_for_each_folder(site, open_crawl):
    prose = "<p>A page that says something already.</p>"
    more = "<script>document.write('<p>Reviews: tall, green, sturdy, old and shady.')</script>"
    mark = "<script>fetch('/seen')</script>"
    paths = [f"/{folder}/{number}" for folder in ("static", "mixed") for number in range(6)]
    for path in paths:
        site.serve(path, f"<title>{path}</title>{prose}{more if 'mixed' in path else mark}")
    crawl = open_crawl(render__mode="auto")

    crawl.crawl([site.url + path for path in paths])
    cycle(crawl, add_days=31)

    assert {path for path, text in texts(crawl, site).items() if "Reviews" in text} == {*paths[6:]}
    assert site.requested.count("/seen") == 2


def test_settling_waiting_and_moving(site, open_crawl):
    site.serve("/timer", shell(f"setTimeout(() => {writes('Late')}, 900)"))
    site.serve("/clock", shell("setInterval(() => app.append('tick '), 10)"))
    site.serve("/shadow", shell("app.attachShadow({mode: 'open'}).innerHTML = '<p>Within</p>'"))
    site.serve("/moves", shell("if (true) location = '/timer'"))
    site.serve("/blank", shell(""))
    site.serve(
        "/slow", shell(f"app.append('Soon'); setTimeout(() => {writes('<b>Now</b>')}, 2500)")
    )
    crawl, patient = (
        open_crawl("a", render__mode="auto"),
        open_crawl("b", render__mode="always", render__wait_for="b"),
    )

    crawl.crawl([site.url + path for path in ("/clock", "/shadow", "/moves", "/blank")])
    patient.crawl(f"{site.url}/slow")

    found = texts(crawl, site)
    assert (found["/timer"], found["/shadow"], found["/clock"][:4]) == ("Late", "Within", "tick")
    assert column(crawl, "reason", site)["/blank"] == "rendered_empty"
    assert texts(patient, site) == {"/slow": "Now"}


def test_the_browser_has_no_network_of_its_own(sites, open_crawl):
    site, unseeded, partner = sites(), sites(), sites()
    listener = socket.socket(type=socket.SOCK_DGRAM)
    listener.bind((unseeded.host, 0))
    site.serve("/robots.txt", "User-agent: *\nDisallow: /closed")
    site.serve("/bounce", redirect(f"{unseeded.url}/by-redirect"))
    site.serve("/bounce2", redirect("/closed/by-redirect"))
    site.serve("/bounce3", redirect(f"{partner.url}/secret"))
    partner.serve("/secret", "hush")
    stun = f"stun:{unseeded.host}:{listener.getsockname()[1]}"
    site.serve(
        "/",
        shell(f"""
        const far = '{unseeded.url}', attempt = (action) => {{ try {{ action() }} catch {{}} }};
        for (const url of [far, '/closed', '/bounce', '/bounce2', '/logout']) fetch(url);
        fetch('/item', {{method: 'DELETE'}});
        for (const url of ['{partner.url}/secret', '/bounce3'])
            fetch(url).then(answer => answer.text()).then(text => app.append(text));
        for (const place of [far, location.origin]) new WebSocket(place + '/socket');
        new Worker(URL.createObjectURL(new Blob([`fetch('${{far}}'); new WebSocket('${{far}}')`])));
        navigator.sendBeacon(far), window.open(far), navigator.serviceWorker.register('/worker.js');
        app.innerHTML = `<p>Tried</p><img src=/image><iframe src=${{far}}></iframe><iframe></iframe>
            <link rel=prefetch href=${{far}}><link rel=preconnect href=${{far}}>`;
        attempt(() => {{
            const peer = new frames[1].RTCPeerConnection({{iceServers: [{{urls: '{stun}'}}]}});
            peer.createDataChannel('x'), peer.setLocalDescription();
        }});
        setTimeout(() => 0, 1000);"""),
    )
    entry = {"origin": partner.url, "bearer": "token"}
    crawl = open_crawl(render__mode="auto", access__sites=[entry])

    crawl.crawl([site.url, partner.url], depth=1)

    assert texts(crawl, site) == {"/": "Tried"} and unseeded.log == []
    assert site.pages_requested == ["/", "/bounce", "/bounce2", "/bounce3"]
    assert [r.headers["Authorization"] for r in partner.log if r.path == "/secret"] == [None] * 2
    assert not any(request.headers["Authorization"] for request in site.log)
    listener.setblocking(False)
    with listener, pytest.raises(BlockingIOError):
        listener.recv(1)


def test_a_page_that_loops_or_swells_costs_only_itself(site, open_crawl):
    site.serve("/loops", shell("for (;;);"))
    site.serve("/swells", shell("for (const a = [];;) a.push(new Uint8Array(2e7).fill(1))"))
    site.serve(
        "/greedy", shell(f"for (let n = 0; n < 400; n++) fetch('/n?' + n); {writes('Greedy')}")
    )
    site.serve("/good", shell(writes("Good")))
    crawl = open_crawl(render__mode="auto", render__timeout=12, run__memory="1GB", run__workers=1)

    crawl.crawl([site.url + path for path in site.answers])

    reasons = column(crawl, "reason", site)
    assert (reasons["/loops"], reasons["/swells"]) == ("render_timeout", "render_failed")
    assert texts(crawl, site) == {"/good": "Good", "/greedy": "Greedy"}
    assert sum(path.startswith("/n?") for path in site.requested) <= 200


def test_a_failing_script_leaves_the_last_good_page(site, open_crawl):
    site.serve("/", "<div id=app></div><script src=/app.js></script>")
    site.serve("/app.js", reply(writes("Good"), **SCRIPT), reply(status=500))
    crawl = open_crawl(render__mode="auto")
    crawl.crawl(site.url)

    cycle(crawl, add_days=31)

    assert texts(crawl, site) == {"/": "Good"}
    assert column(crawl, "reason", site) == {"/": "render_incomplete"}


def test_no_browser_outlives_a_kill(site, cli):
    site.serve("/", shell("fetch('/started').then(() => { for (;;); })"))
    process = cli.start("crawl", site.url, "--render", "-Dfetch.delay=0")
    wait_until(lambda: "/started" in site.requested, 60)
    family = psutil.Process(process.pid).children(recursive=True)

    process.kill()

    def is_gone(member):
        try:
            return member.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert len(family) > 3
    wait_until(lambda: all(map(is_gone, family)), 40)


def test_a_missing_browser_is_explained(site, open_crawl):
    site.serve("/", shell(writes("Built")))
    with pytest.raises(UsageError, match="playwright install"):
        open_crawl(render__browser="/missing/chrome").crawl(site.url, render=True)


def test_login_saves_a_private_session(site, cli, open_crawl, tmp_path):
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\nexec chromium --headless "$@"')
    browser.chmod(0o755)
    site.serve("/sso", reply(html(), Set_Cookie="session=1; HttpOnly"))
    process = cli.start("login", f"{site.url}/sso", f"-Drender.browser={browser}", "-o", "s.txt")
    wait_until(lambda: "/sso" in site.requested, 60)
    site.serve("/", html())

    time.sleep(2)
    for member in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if member.name() == "chromium" and "--type=" not in " ".join(member.cmdline()):
                member.terminate()  # as closing its last window does

    assert process.wait(30) == 0 and "access.cookies_file" in process.stderr.read()
    assert stat.S_IMODE((tmp_path / "s.txt").stat().st_mode) == 0o600
    open_crawl("c", access__cookies_file=str(tmp_path / "s.txt")).crawl(site.url)
    assert site.log[-1].headers["Cookie"] == "session=1"
