"""What people do in the console, and some sites to do it on."""

from playwright.sync_api import expect

from tests.site import html, reply

MARKUP = "<img src=x onerror=alert(1)><b>Oak</b>"


def serve_wood(site, pages):
    title = MARKUP.replace("<", "&lt;")
    site.serve(
        "/",
        html("/oak", "/missing", "/map.zip", "http://far.test/", *(f"/{n}" for n in range(pages))),
    )
    site.serve("/oak", html("/", title=title, text=f"<b>acorns</b> {title}"))
    site.serve("/map.zip", reply(b"PK\0", Content_Type="application/zip"))
    for number in range(pages):
        site.serve(f"/{number}", html(title=f"Tree {number}", text="leaves"))


def serve_tree(site):
    """Each page links to two more, without end."""

    def answer(handler):
        number = int(handler.path[1:] or 1)
        words = "".join(chr(97 + int(digit)) for digit in str(number))
        reply(html(f"/{2 * number}", f"/{2 * number + 1}", title=f"Twig {words}"))(handler)

    site.serve("/robots.txt", reply(status=404))
    site.fallback = answer


def press(where, name):
    where.get_by_role("button", name=name, exact=True).click()


def start(page, url, **fields):
    page.get_by_label("Start URL", exact=True).fill(url)
    for label, value in fields.items():
        page.get_by_label(label.replace("_", " ")).fill(str(value))
    with page.expect_response(lambda answer: answer.request.method == "POST"):
        press(page, "Start")


def crawl_to(state, page, url, **fields):
    start(page, url, **fields)
    expect(page.get_by_role("status")).to_have_text("Running")
    expect(page.get_by_role("status")).to_have_text(state)


def go(page, view):
    page.get_by_role("navigation").get_by_role("link", name=view).click()


def explain(page, url):
    go(page, "Explore")
    page.get_by_label("Address").fill(url)
    page.keyboard.press("Enter")
    expect(page.locator(".verdict dd").first).to_have_text(url)
    return page.locator(".verdict")


def panel(page, title):
    return page.get_by_role("region", name=title, exact=True)


def is_plain(page):
    text = page.locator("main").inner_text()
    return "`" not in text and "nutchpy " not in text and "_" not in text
