"""What the browser tests do to a page, and wait for."""

from playwright.sync_api import expect


def card_of(page, id_):
    return page.locator(".card").filter(has=page.get_by_role("link", name=id_, exact=True))


def button(within, name):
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
