"""A moderator's work, in real Chromium."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.console.steps import MARKUP
from tests.pictures import b64, encode, scenery

FLAG = "MEMESIFT TEST FLAG"


def test_one_key_settles_a_wave_and_undo_and_split_take_it_back(stack, visit):
    picture = scenery(20, FLAG, "A LARGE WAVE")
    ids = [f"large-{number}" for number in range(500)]
    for number, id_ in enumerate(ids):
        resaved = encode(picture.resize((300, 300)), "JPEG", quality=70 if number else 90)
        stack.send(id_, {"image_base64": b64(resaved), "channel": "wave"})
    stack.verdicts.wait(ids)

    def latest(count):
        newest = (own[-1] for own in stack.verdicts.wait(ids, count).values())
        return {(verdict["revision"], verdict["action"]) for verdict in newest}

    with visit("moderator") as page:
        page.goto("/?channel=wave")
        card, image = page.locator(".card"), page.locator(".card img")
        expect(card).to_contain_text(["500 posts"])
        expect(image).to_have_css("filter", "blur(22px)")
        page.keyboard.type("vg")
        expect(image).to_have_css("filter", "grayscale(1)")
        assert image.evaluate("image => image.decode().then(() => image.naturalWidth)") == 300

        page.keyboard.type("4nseen before\nr")
        expect(page.get_by_role("dialog")).to_contain_text("Remove 500 posts for spam?")
        page.keyboard.press("Enter")
        expect(card).to_have_count(0)
        assert latest(2) == {(2, "remove")}
        [logged] = stack.sql("SELECT * FROM decisions WHERE note = 'seen before'")
        assert (logged["moderator"], logged["scope"]) == ("the-moderator", "everywhere")

        page.keyboard.press("u")
        assert latest(3) == {(3, "review")}
        expect(card).to_have_count(1)

        page.goto("/memes?id=large-0")
        page.keyboard.press("s")
        page.keyboard.press("Enter")
        expect(page.get_by_text("It holds only this file")).to_be_visible()
    apart = stack.revision("large-0", 4)["copy_group"]
    assert apart != stack.verdicts.last("large-1")["copy_group"]
    stack.decide("large-1", "remove", "everywhere", "spam")
    again = stack.post("large-again", encode(picture.resize((300, 300)), "JPEG", quality=90))
    assert (again["copy_group"], again["action"]) == (apart, "review")


def test_bulk_and_cancel_and_two_moderators(stack, visit):
    for number in range(8):
        stack.send(f"bulk-{number}", {"image_base64": "bm8=", "channel": "bulk"})
    stack.verdicts.wait([f"bulk-{number}" for number in range(8)])
    waiting = "SELECT count(*) FROM flagged_memes WHERE channel = 'bulk'"
    with visit("other") as second:
        second.goto("/log")
        stack.sql("UPDATE cards SET claimed_by = NULL, claimed_until = NULL")
        with visit("moderator") as first:
            hands = []
            for page in (first, second):
                page.goto("/?channel=bulk")
                hands.append(set(page.locator(".card a.id").all_inner_texts()))
            assert [len(each) for each in hands] == [6, 2] and not hands[0] & hands[1]

            first.keyboard.type("xjxa")
            expect(first.get_by_role("dialog")).to_contain_text("Allow 2 posts?")
            first.keyboard.press("Escape")
            assert stack.sql(waiting) == [{"count": 8}]
            first.keyboard.type("*a")
            expect(first.get_by_role("dialog")).to_contain_text("Allow 6 posts?")
            first.keyboard.press("Enter")
            expect(first.get_by_role("status")).to_contain_text("Allowed 6 cards")
            assert stack.sql(waiting) == [{"count": 2}]


def test_a_viewer_is_offered_no_decision(stack, visit):
    stack.post("looked at", encode(scenery(21, FLAG)), channel="looking")
    with visit("viewer") as page:
        for address in ("/?channel=looking", "/memes?id=looked at"):
            page.goto(address)
            expect(page.locator(".card")).to_have_count(1)
            expect(page.get_by_role("button", name="Remove")).to_have_count(0)


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "dark")])
def test_every_page_is_accessible_fits_and_shows_markup_as_text(stack, visit, width, scheme):
    id_ = f"{MARKUP}{width}"
    stack.post(id_, encode(scenery(22, FLAG, "MARKUP")), text=MARKUP, channel=MARKUP, author=MARKUP)
    stack.sql("SELECT undo(%s)", stack.decide(id_, "allow", "post", None, MARKUP))
    stack.send(id_, {"event": "appeal", "reason": MARKUP})
    stack.verdicts.last(id_, 2)
    pages = [f"/?channel={MARKUP}", f"/memes?id={id_}", "/search?q=markup", "/log"]
    with visit("admin", viewport={"width": width, "height": 800}, color_scheme=scheme) as page:
        for address in [*pages, "/trends", "/banks", "/policy", "/users", "/nowhere", "/login"]:
            page.goto(address)
            if address == pages[0]:
                page.keyboard.press("x")  # which brings up the selection's controls
            found = Axe().run(page).response["violations"]
            assert [
                (address, v["id"], v["nodes"][0]) for v in found if v["impact"] != "minor"
            ] == []
            assert page.evaluate("document.documentElement.scrollWidth") <= width, address
            assert page.locator("#bold").count() == 0
            assert address not in pages or "<img src=x" in page.inner_text("main")


def test_the_forms_that_take_a_file_work_with_a_session(stack, visit):
    sought = encode(scenery(23, "SOUGHT BY ITS PICTURE"))
    stack.post("sought by picture", sought)
    listed = f"pdq {'3c' * 32}\npdq {'00' * 32}\n".encode()
    with visit("admin") as page:
        page.goto("/banks")
        page.get_by_label("Name").fill("uploaded")
        file = {"name": "list.txt", "mimeType": "text/plain", "buffer": listed}
        page.locator("[type=file]").set_input_files(file)
        page.get_by_role("button", name="Make the bank").click()
        expect(page.locator("#saved")).to_contain_text("1 hash. Passed over as of low quality: 1.")

        page.goto("/search")
        file = {"name": "meme.png", "mimeType": "image/png", "buffer": sought}
        page.locator("[type=file]").set_input_files(file)
        page.locator("form:has([type=file]) button").click()
        expect(page.get_by_role("link", name="sought by picture")).to_be_visible()
