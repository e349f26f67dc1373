"""What the browser tests do to a page, and wait for."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from memesift_workers.store import users

MARKUP = '<img src=x onerror="document.title=1"><b id="bold">'


def open_as(team, role, width, scheme, address="/health"):
    """Open a page as a new user with a role, in a browser whose clock runs."""
    team.site.call(users.add, f"a-{role}", role)
    window = {"viewport": {"width": width, "height": 800}, "color_scheme": scheme}
    page = team.open(f"a-{role}", address, **window)
    page.clock.resume()
    return page


def check_page(page, width):
    """Check that a page is accessible, fits its window, and shows `MARKUP` as text."""
    assert [(v["id"], v["nodes"][0]) for v in Axe().run(page).response["violations"]] == []
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("#bold").count() == 0


def card_of(page, id_):
    return page.locator(".card").filter(has=page.get_by_role("link", name=id_, exact=True))


def button(within, name):
    """Find a button once its page has loaded, for a press before that would miss the scripts."""
    getattr(within, "page", within).wait_for_load_state()
    return within.get_by_role("button", name=name)


def expect_news(page, words):
    expect(page.get_by_role("status")).to_contain_text(words)


def poll(page):
    """Let the page's clock run until it asks for news."""
    page.clock.run_for(5000)


def slow_down(page, latency_ms=250):
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    link = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
    session.send("Network.emulateNetworkConditions", link | {"latency": latency_ms})


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
