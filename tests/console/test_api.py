"""The JSON API, and who may use the console."""

import subprocess

import httpx
import pytest
import trustme
from playwright.sync_api import expect

from benchmarks.nginx import find_nginx, free_port, wait_for_port
from nutchpy.web.guard import token_for
from tests.console.steps import crawl_to, press, serve_wood
from tests.support import need, wait_until

PROXY = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
    uwsgi_temp_path t; scgi_temp_path t;
    server {{
        listen 127.0.0.1:{port} ssl; ssl_certificate tls.pem; ssl_certificate_key tls.pem;
        location /crawler/ {{ proxy_pass {console}; {headers} }}
    }}
}}
"""


def test_the_api_gives_what_the_commands_give(serve, site, crawl, cli):
    serve_wood(site, 2)
    api = httpx.Client(base_url=serve())
    assert api.get("api/stats").json()["urls"] == 0
    assert "nutchpy index" in api.get("api/search?q=oak").json()["detail"]
    crawl.crawl(site.url, index=True)

    for path, command in {
        "stats": ["readdb"],
        "search?q=oak": ["search", "oak"],
        f"why?url={site.url}/oak": ["why", f"{site.url}/oak"],
        "audit": ["audit"],
    }.items():
        wait_until(lambda path=path: api.get(f"api/{path}").headers.get("X-Up-To-Date") != "false")
        wait_until(lambda path=path: api.get(f"api/{path}").status_code == 200)
        assert api.get(f"api/{path}").json() == cli.json(*command)
    assert "nutchpy_exported_pages 4.0" in api.get("metrics").text
    assert {"/api/stats", "/api/search"} < set(api.get("openapi.json").json()["paths"])
    api.close()


def test_other_pages_cannot_drive_it(serve, site):
    address = serve()
    for headers in (
        {"Host": "evil.test"},
        {"Origin": "http://evil.test"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert httpx.get(f"{address}api/stats", headers=headers).status_code == 403
        assert (
            httpx.post(f"{address}api/crawl", json={"url": site.url}, headers=headers).status_code
            == 403
        )
    assert not httpx.get(f"{address}api/crawl").json()["running"]


def test_a_token_guards_everything(serve):
    assert token_for("0.0.0.0", None) and not token_for("::1", None)
    address = serve(NUTCHPY_TOKEN="open-sesame")
    for path in ("", "api/stats", "openapi.json", "?token=wrong"):
        assert httpx.get(address + path).status_code == 401
    assert httpx.get(
        f"{address}api/stats", headers={"Authorization": "Bearer open-sesame"}
    ).is_success
    with httpx.Client(base_url=address, follow_redirects=True) as visitor:
        assert visitor.get("?token=open-sesame").url == address
        assert visitor.get("api/stats").is_success


def test_a_request_that_is_no_text_is_refused(serve):
    body, headers = rb'{"url": "http://a.test/\ud800"}', {"Content-Type": "application/json"}
    assert httpx.post(f"{serve()}api/crawl", content=body, headers=headers).status_code == 422


def test_the_printed_address_asks_for_the_token(serve, open_tab):
    page = open_tab(serve(NUTCHPY_TOKEN="open-sesame"))
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not this console's token")

    page.get_by_label("Token").fill("open-sesame")
    page.keyboard.press("Enter")

    expect(page.get_by_role("status")).to_contain_text("No crawl here yet")
    assert "sesame" not in page.url
    page.context.clear_cookies()
    expect(page.get_by_label("Token")).to_be_visible()


@pytest.mark.parametrize(
    "headers", ["", "proxy_set_header Host $host; proxy_set_header X-Forwarded-Proto https;"]
)
def test_behind_a_tls_proxy(serve, open_tab, site, tmp_path_factory, headers):
    need(find_nginx(), "apt-get install nginx-light")
    serve_wood(site, 2)
    folder, port = tmp_path_factory.mktemp("proxy"), free_port()
    certificate = trustme.CA().issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(folder / "tls.pem")
    console = serve(NUTCHPY_TOKEN="open-sesame")
    (folder / "nginx.conf").write_text(PROXY.format(port=port, console=console, headers=headers))
    with subprocess.Popen(
        [find_nginx(), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    ) as proxy:
        try:
            wait_for_port("127.0.0.1", port, proxy)
            page = open_tab(f"https://127.0.0.1:{port}/crawler/", ignore_https_errors=True)
            page.get_by_label("Token").fill("open-sesame")
            press(page, "Open the console")

            crawl_to("Finished", page, site.url)

            expect(page.locator("#totals")).to_contain_text("Pages4")
            assert [cookie["secure"] for cookie in page.context.cookies()] == [bool(headers)]
            page.close()
        finally:
            proxy.terminate()
