"""What an operator does on the page, and must see. page_test.go sets up each check's server, and acts on its cues."""

import re

from playwright.sync_api import Locator, Page, Route, expect
from visit import Visit

MARKUP = '<img src=x onerror="window.hit=1">'


def button(page: Page, name: str) -> Locator:
    return page.get_by_role("button", name=name)


def start_tail(page: Page) -> None:
    button(page, "Live tail").click()
    expect(page.locator("#rows")).to_have_text("Waiting for the next commit…")


def overview(visit: Visit, page: Page) -> None:
    visit.open("")
    rows = page.locator("#tables tbody tr")
    expect(rows).to_have_count(1000)
    expect(rows.first).to_contain_text("<script>")
    visit.shoot("overview")
    page.locator("input").fill("T99")
    expect(rows).to_have_count(8)

    page.locator("input").fill("onerror")
    expect(rows).to_have_count(1)
    page.locator("#tables a").click()
    expect(page.locator("#place")).to_have_text(MARKUP + "/#?")
    expect(page.locator("#rows th").last).to_have_text("<b>note</b>")
    expect(page.locator("#rows td")).to_have_text(["+", str(2**62 + 1), MARKUP])
    expect(page.locator("img, #rows b")).to_have_count(0)
    assert page.evaluate("window.hit") is None

    page.go_back()
    expect(page.locator("input")).to_have_value("onerror")
    expect(rows).to_have_count(1)


def address(visit: Visit, page: Page) -> None:
    visit.open("table=db.flights")
    expect(page.locator("#timeline li")).to_have_count(12)
    expect(page.locator("#timeline .undone")).to_have_count(1)
    expect(page.locator("#timeline li", has_text="replace")).to_contain_text("no rows changed")
    page.locator("#timeline .rollback a").click()
    expect(page.locator("#rows .changed del").first).to_have_text("diverted")
    page.reload()
    shared = visit.duplicate()
    for one in (shared, page):
        expect(one.locator("#rows h3")).to_contain_text("rollback")
        expect(one.locator("#rows .changed del").first).to_have_text("diverted")
        expect(one.locator("#timeline [aria-current=true]")).to_contain_text("rollback")
    shared.close()

    expect(page.locator("#timeline li").last).to_contain_text("+3")
    backgrounds = set()
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        visit.shoot(f"table-{scheme}")
    assert len(backgrounds) == 2
    # The page's own reads are not deliveries.
    totals = page.evaluate("fetch('v1/tables/db.flights').then(answer => answer.json()).then(table => table.totals.rows)")
    assert not any(totals.values()), totals


def tail(visit: Visit, page: Page) -> None:
    visit.open()
    start_tail(page)
    steps = page.locator("#rows article")
    visit.cue("rename")
    expect(steps).to_have_count(3)
    visit.cue("rollback")
    expect(steps).to_have_count(4)
    visit.cue("reset")
    expect(page.locator("#rows .what")).to_have_text(["⟲ reset", "↩ rollback", "append", "append", "append"])
    expect(steps.first).to_contain_text("truncate")
    expect(page.locator("#timeline .what").first).to_have_text("⟲ reset")
    expect(steps.nth(1).locator("td")).to_have_text(["\N{MINUS SIGN}", "3", "third"])
    expect(steps.nth(3).locator("th, td")).to_have_text(["", "id", "remark", "+", "2", "second"])
    expect(steps.nth(4).locator("th, td")).to_have_text(["", "id", "note", "+", "1", "first"])
    visit.shoot("tail")


def restart(visit: Visit, page: Page) -> None:
    visit.open("table=demo.flights&tail=true")
    expect(page.locator("#rows tbody tr").first).to_be_visible()
    visit.cue("restart")
    notice = page.locator("#rows article", has_text="The table is new")
    expect(notice).to_have_count(1)
    # The new table's rows, and then one of its commits.
    expect(notice.locator("xpath=preceding-sibling::article[1]")).to_contain_text("reset")
    expect(notice.locator("xpath=preceding-sibling::article[2]")).to_be_attached()
    expect(page.locator("#rows > .problem, #offline .problem")).to_have_count(0)


def frozen(visit: Visit, page: Page) -> None:
    visit.open("")
    expect(page.locator(".tally")).to_have_text("1 ok")
    visit.cue("freeze")
    # The request has not been given up by then.
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer. What is shown is from", timeout=14_000)
    expect(page.locator(".tally")).to_have_text("1 unknown")
    visit.shoot("frozen")
    visit.cue("thaw")
    expect(page.locator(".tally")).to_have_text("1 ok")
    expect(page.get_by_role("alert")).to_be_empty()


def tabs(visit: Visit, page: Page) -> None:
    visit.open("table=db.t&tail=true")
    pages = [page, *(visit.duplicate() for _ in range(6))]
    for one in pages:
        expect(one.locator("#rows")).to_have_text("Waiting for the next commit…")
    visit.cue("commit")
    for one in pages:
        expect(one.locator("#rows td")).to_have_text(["+", "1", "new"])
        expect(one.locator("#timeline li")).to_have_count(1)


def backfill(visit: Visit, page: Page) -> None:
    visit.open()
    expect(page.locator("#timeline .what")).to_have_text(["append", "backfill"])
    page.locator("#timeline a").last.click()
    expect(page.locator("#rows h3")).to_contain_text(re.compile(r"backfill.*\+13"))
    expect(page.locator("#rows")).to_contain_text("not what its commit changed")
    expect(page.locator("#rows h3")).to_contain_text(re.compile(r"\d\d:\d\d:\d\d UTC"))
    expect(page.get_by_role("heading", name="Commits")).to_contain_text("UTC")


def values(visit: Visit, page: Page) -> None:
    visit.open()
    old, new = page.locator("#rows del bdi"), page.locator("#rows ins bdi")
    expect(old).to_have_text(["a b", "end", "a→b", "a·b", "caf\u00e9", "😀", re.compile("^….*OLD.*…$")])
    expect(new).to_have_text(["a ·b", "end·", "a·b", "a[U+00A0]b", "cafe[U+0301]", "😁", re.compile("^….*NEW.*…$")])
    expect(new.last.locator("mark")).to_have_text("NEW")
    page.locator("#rows ins").get_by_role("button", name="Show all 1,003 characters").click()
    expect(new.last).to_have_text("x" * 500 + "NEW" + "y" * 500)
    assert page.locator("#rows").evaluate("rows => rows.scrollWidth <= rows.clientWidth"), "a long value wraps"
    visit.shoot("values")

    page.locator("#timeline a").last.click()
    rows = page.locator("#rows tbody tr")
    for count in (200, 400):
        expect(rows).to_have_count(count)
        expect(page.locator("#rows")).to_contain_text(f"The first {count} rows of 450")
        page.locator("#rows p button").click()
    expect(rows).to_have_count(450)
    assert page.locator("#rows td:nth-child(2)").all_inner_texts() == [str(n) for n in range(450)]
    expect(page.locator("#rows p button")).to_have_count(0)


def filtered(visit: Visit, page: Page) -> None:
    visit.open()
    expect(page.locator("#view")).to_have_text("filter: note = '<b>kept</b>'")
    expect(page.locator("#timeline li").first).to_contain_text("no matching changes")
    expect(page.locator("#rows")).to_contain_text("no matching changes")


def restored(visit: Visit, page: Page) -> None:
    visit.open()
    expect(page.locator("#timeline li").first).to_contain_text("cannot be read")
    expect(page.locator("#rows .problem")).to_contain_text(".parquet")
    expect(page.locator(".tally .badge")).to_have_text("stopped")
    visit.cue("restore")
    expect(page.locator("#rows td")).to_have_text(["+", "1", "back"])
    expect(page.locator("#timeline li").first).to_contain_text("+1")
    expect(page.locator(".problem")).to_have_count(0)
    expect(page.locator(".tally .badge")).to_have_text("ok")


def brake(visit: Visit, page: Page) -> None:
    answer, posts = page.get_by_role("status"), visit.posts
    visit.open()
    page.get_by_role("link", name="Look").click()
    expect(page.locator("#rows tr.insert")).to_have_count(3)
    visit.shoot("held")
    button(page, "Release").dblclick()
    expect(answer).to_contain_text("Released the backfill step")
    expect(page.locator(".tally .badge")).to_have_text("ok")
    assert len(posts) == 1, posts

    visit.cue("mistake")
    expect(page.locator("#timeline li")).to_have_count(2)
    button(page, "Skip ahead").click()
    expect(answer).to_contain_text("so it stays held")
    expect(page.locator(".hold")).to_contain_text("commit step")
    visit.cue("repair")
    expect(page.locator("#timeline li")).to_have_count(3)
    expect(page.locator(".tally .badge")).to_have_text("ok")

    # The answer begins before the server's does, and the second click of a slow double click does nothing.
    visit.cue("freeze")
    button(page, "Pause").click()
    expect(answer).to_have_text("Asking the server…")
    visit.cue("thaw")
    expect(answer).to_contain_text("Paused.")
    button(page, "Resume").evaluate("button => button.dispatchEvent(new MouseEvent('click', {detail: 2}))")
    page.wait_for_event("response")
    assert len(posts) == 3, posts
    button(page, "Resume").click()
    expect(answer).to_contain_text("Resumed.")


def tokens(visit: Visit, page: Page) -> None:
    def sign_in(token: str) -> None:
        page.get_by_label("token").fill(token)
        button(page, "Sign in").click()

    visit.open()
    sign_in("“reader-0123456789”")
    expect(page.locator("#login")).to_contain_text("The token has the character “")
    sign_in("mistyped")
    expect(page.locator("#login")).to_contain_text("the token is wrong")
    sign_in("reader-0123456789")
    button(page, "Pause").click()
    expect(page.get_by_role("status")).to_contain_text("may only read")
    button(page, "Sign out").click()
    expect(page.locator("main")).to_have_count(0)
    assert page.evaluate("sessionStorage.length") == 0
    sign_in("admin-0123456789")
    button(page, "Pause").click()
    expect(page.get_by_role("status")).to_contain_text("Paused.")


def steady(visit: Visit, page: Page) -> None:
    def commit() -> None:
        newest = links.first.get_attribute("href")
        visit.cue("commit")
        expect(links.first).not_to_have_attribute("href", newest or "")

    def top(element: Locator) -> float:
        return float(element.evaluate("element => element.getBoundingClientRect().top"))

    visit.open("table=db.t&tail=true")
    links = page.locator("#timeline a")
    expect(links).to_have_count(25)
    expect(page.locator("#rows")).to_have_text("Waiting for the next commit…")
    commit()
    expect(page.locator("#rows article")).to_have_count(1)
    row = page.locator("#rows article").last.locator("tbody tr").nth(30)
    row.evaluate("row => row.closest('#rows').scrollTo(0, row.offsetTop)")
    oldest = page.locator(f'#timeline a[href="{links.last.get_attribute("href")}"]')
    oldest.focus()
    before = top(oldest), top(row)
    commit()
    expect(page.locator("#rows article")).to_have_count(2)
    expect(oldest).to_be_focused()
    assert all(abs(a - b) < 2 for a, b in zip(before, (top(oldest), top(row)), strict=True)), (before, top(oldest), top(row))

    # A commit arrives between the press and the release.
    aimed = links.first.get_attribute("href")
    links.first.hover()
    page.mouse.down()
    visit.cue("commit")
    for _ in range(2):
        page.wait_for_event("response", lambda response: "/timeline" in response.url)
    page.mouse.up()
    expect(page).to_have_url(f"{visit.url}{aimed}")
    expect(links.nth(1)).to_have_attribute("aria-current", "true")


def phone(visit: Visit, page: Page) -> None:
    def fits() -> bool:
        return bool(page.locator("td, p, button, a").evaluate_all("all => all.every(e => e.getBoundingClientRect().right <= innerWidth)"))

    page.set_viewport_size({"width": 375, "height": 667})
    visit.open("")
    expect(page.locator("#tables .note").first).to_contain_text("missing")
    expect(page.locator("#tables .note").first).to_be_in_viewport(ratio=1)
    assert fits()
    visit.shoot("phone-overview")
    page.get_by_role("link", name="db.flights").click()
    expect(page.locator("#rows tbody tr").first).to_be_in_viewport()
    visit.shoot("phone-table")
    page.locator("#timeline .rollback a").click()
    expect(page.locator("#rows .changed").first).to_be_in_viewport(ratio=1)
    assert fits()

    # The button comes after the last commit, and not under one that is cut off.
    visit.open("table=db.long")
    links = page.locator("#timeline a")
    expect(links).to_have_count(25)
    expect(button(page, "Older")).not_to_be_in_viewport()
    button(page, "Older").scroll_into_view_if_needed()
    expect(links.last).to_be_in_viewport(ratio=1)
    visit.shoot("phone-older")
    button(page, "Older").click()
    expect(links).to_have_count(30)


def readers(visit: Visit, page: Page) -> None:
    def reader(name: str) -> Locator:
        return page.locator("#readers tbody tr", has=page.locator(".name", has_text=name))

    visit.open()
    expect(reader("sink archive")).to_contain_text("(files)")
    expect(reader("sink copy")).to_contain_text(re.compile(r"\(sql\).*Compared with the table at"))
    expect(reader("subscription billing")).to_contain_text("not reading here")
    visit.cue("fill")
    expect(reader("nats")).to_contain_text(re.compile("Waits for consumer.*stalled"))
    expect(reader("consumer stalled")).to_contain_text("Holds the stream")
    expect(reader("consumer careless")).to_contain_text("Unprotected")
    expect(page.locator("#readers tbody tr")).to_have_count(6)
    expect(page.locator("#chart figcaption")).to_have_text([re.compile(r"up to [\d.]+ a second"), re.compile(r"up to \d+ s")])
    for line in page.locator("#chart polygon").all():
        assert line.evaluate("line => line.getBBox().height") > 0
    visit.shoot("readers")

    # A field that the page has never heard of is shown too, as text.
    def add_field(route: Route) -> None:
        table = route.fetch().json()
        table["readers"][0]["new_parts"] = [{"name": "<b>a</b>", "size": 2}]
        route.fulfill(json=table)

    page.route("**/v1/tables/db.t", add_field)
    expect(page.locator("#readers")).to_contain_text("new parts: name <b>a</b>, size 2")
    page.unroute_all(behavior="wait")
    visit.open("")
    expect(page.locator("#tables .note")).to_contain_text("stalled")


def tour(visit: Visit, page: Page) -> None:
    """Every kind of request that the page makes."""
    visit.open("")
    page.get_by_role("link", name="db.t").click()
    expect(page.locator("#rows td")).to_have_text(["+", "0", "old"])
    start_tail(page)
    visit.cue("commit")
    expect(page.locator("#rows td")).to_have_text(["+", "1", "new"])
    button(page, "Pause").click()
    expect(page.locator(".tally .badge")).to_have_text("paused")


def replicas(visit: Visit, page: Page) -> None:
    tour(visit, page)
    elsewhere = page.get_by_text("Another replica answers here")
    expect(page.locator(".tally")).to_contain_text("Owned by")
    # Once the owner has answered, another replica's answer does not take its place.
    for owned in (True, False):
        while page.wait_for_event("response", lambda response: response.url.endswith("/db.t")).json().get("owned_here", False) != owned:
            pass
    page.wait_for_event("request", lambda request: request.url.endswith("/db.t"))
    assert elsewhere.count() == 0
    button(page, "Resume").click()
    expect(page.get_by_role("status")).to_contain_text("Resumed.")
    visit.cue("avoid the owner")
    page.reload()
    expect(elsewhere).to_be_visible()
    expect(page.locator("#rows")).to_have_text("Waiting for the next commit…")
    visit.cue("stop the owner")
    visit.cue("commit")
    expect(page.locator("#rows td")).to_have_text(["+", "1", "new"])
    expect(elsewhere).to_have_count(0)
    expect(page.locator(".tally .badge")).to_have_text("ok")
