"""Search in a browser and by the API."""

import pytest
from playwright.sync_api import expect

from tests.console.steps import MARKUP, button, check_page, open_as
from tests.pictures import b64
from tests.site import picture

AUTHOR = f"kids & co {MARKUP}"


@pytest.fixture
def posted(site):
    """Thirty memes about kids, a wave of another, and a text."""
    memes = {f"p{nth}": picture(f"KÍDS NUMBER {nth}", nth) for nth in range(30)}
    memes |= {f"wave{nth}": picture("not all kids are like that", 31, nth) for nth in range(9)}
    site.deliver(*(site.record(id_, {"image_base64": b64(each)}) for id_, each in memes.items()))
    site.send("text", {"text": f"kids, this is SCAM.COM/WIN {MARKUP}", "author": AUTHOR})


@pytest.mark.parametrize(
    ("role", "width", "scheme"),
    [("viewer", 1280, "light"), ("moderator", 375, "dark"), ("admin", 375, "light")],
)
def test_each_role_can_use_every_form(posted, stand_ins, team, role, width, scheme):
    page = open_as(team, role, width, scheme, "/search")
    ids = page.locator(".tiles .id")

    def search(words, by="words"):
        page.get_by_role("searchbox").fill(words)
        page.get_by_role("combobox").select_option(by)
        with page.expect_navigation():
            button(page, "Search").click()

    search("kids")
    if role != "admin":  # whose page is the moderator's
        check_page(page, width)
    author = page.locator(".found-authors a")
    expect(author).to_contain_text("kids & co <")
    assert author.evaluate("(a) => new URL(a.href).searchParams.get('name')") == AUTHOR
    first = ids.all_inner_texts()
    page.get_by_role("link", name="More results").click()
    expect(page.get_by_text("That is all.")).to_be_visible()
    assert len({*first, *ids.all_inner_texts()}) == len(first) + ids.count() == 32

    search('"this is" scam -"is this"')
    expect(ids).to_have_text(["text"])
    search("kid", "author")
    expect(author).to_have_count(1)

    file = {"name": "a.png", "mimeType": "image/png", "buffer": picture("KÍDS NUMBER 7", 7, 1)}
    page.locator("[type=file]").set_input_files(file)
    button(page, "Find its copies").click()
    expect(ids).to_have_text(["p7"])
    page.get_by_label("By a post's id").fill("p7")
    button(page, "Open").click()
    page.wait_for_url("**/memes/*")


def test_the_api_links_each_page_to_the_next(posted, team):
    client, address, hits = team.client("ann"), "/api/search?q=kids&limit=10", []
    while address:
        answer = client.get(address)
        hits += answer.json()
        address = answer.links.get("next", {}).get("url")
    assert [hit["match"] for hit in hits] == ["author", "text", *["words"] * 31]
    assert client.get("/api/search?author=kid").json()[0]["verdict"]["author"] == AUTHOR
    assert "Give one of" in client.get("/api/search?q=a&author=b").text


def test_the_page_says_that_older_posts_are_still_being_indexed(posted, site, team, monkeypatch):
    monkeypatch.setattr("memesift_workers.moderation.search_backlog.AT_ONCE", 25)
    site.sql("TRUNCATE search_entries, search_links")
    site.sql("INSERT INTO search_backlog SELECT row_number() OVER (), key FROM items")
    client = team.client("ann")
    assert "About 15 older posts" in client.get("/search?q=scam").text
    page = client.get("/search?q=scam").text
    assert "older post" not in page and "SCAM.COM/WIN" in page
