"""Overview, Failures, Sessions, Session and First use, in a browser."""

import csv
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support import telemetry
from tests.support.judging import lookup, reply, session
from tests.support.telemetry import bad_session, good_session


@pytest.fixture
def two_days(log):
    log(
        good_session("fine-1", version="v1", started_at="2026-03-01T10:00:00Z"),
        good_session("fine-2", version="v2", started_at="2026-03-05T09:00:00Z", metadata={"plan": "pro"}),
        bad_session("broken-1", version="v2", started_at="2026-03-05T10:00:00Z"),
        bad_session("broken-2", version="v2", started_at="2026-03-06T10:00:00Z"),
    )


def listed(page):
    return page.locator("tbody .example .mono")


@pytest.mark.usefixtures("two_days")
def test_the_failing_step_is_three_clicks_from_the_overview(page, visit):
    visit("/")
    expect(page.get_by_role("link", name="Bad sessions")).to_contain_text("50%2 of 4 · offline")
    page.get_by_role("link", name="Failures", exact=True).click()
    expect(page.get_by_role("row", name="Unknown tool")).to_contain_text("v2 New")
    page.get_by_role("link", name="Unknown tool get_climate").click()
    page.get_by_role("link", name="get_climate(").first.click()

    expect(page.get_by_role("heading", level=1)).to_contain_text("broken-2")
    step = page.locator("#step-1")
    expect(step.locator("summary").first).to_be_focused()
    expect(step).to_contain_text("First failure")
    expect(step.locator("mark").first).to_be_visible()
    expect(step.get_by_text("is not among the tools")).to_be_visible()


@pytest.mark.usefixtures("two_days")
def test_a_mark_tells_its_detail_and_leads_to_its_sessions(page, visit):
    visit("/")
    chart = page.get_by_role("group", name="Sessions by verdict")
    chart.get_by_role("link").first.focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".tip")).to_have_text("Mar 5 1 bad of 2 sessions")
    chart.get_by_role("link").last.hover()
    expect(page.locator(".tip")).to_have_text("Mar 6 1 bad of 1 session")
    page.keyboard.press("Enter")
    expect(listed(page)).to_have_text(["broken-1"])
    page.wait_for_load_state()
    page.get_by_label("Period").select_option("7d")
    page.wait_for_url(re.compile("period=7d"))
    assert "since=" not in page.url


@pytest.mark.usefixtures("two_days")
def test_sessions_are_filtered_sorted_searched_and_exported_through_the_url(page, visit, project):
    visit("/sessions")
    page.get_by_label("Version").select_option("v2")
    expect(listed(page)).to_have_text(["broken-2", "broken-1", "fine-2"])
    assert page.url.endswith(f"/sessions?version=v2&project={project}")
    page.get_by_role("link", name="Started").click()
    expect(listed(page)).to_have_text(["fine-2", "broken-1", "broken-2"])

    page.wait_for_load_state()
    page.keyboard.type("/NO SUCH\n")
    expect(listed(page)).to_have_text(["broken-1", "broken-2"])
    page.get_by_text("Export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert {row["session_id"] for row in rows} == {"broken-1", "broken-2"}

    visit("/sessions", limit=3)
    page.get_by_role("link", name="Next page").click()
    expect(listed(page)).to_have_text(["fine-1"])
    page.get_by_text("Dates, scores and metadata").click()
    page.get_by_label("Metadata").fill("plan=pro")
    page.get_by_role("button", name="Apply").click()
    expect(listed(page)).to_have_text(["fine-2"])
    page.get_by_title("Remove this filter").click()
    expect(listed(page)).to_have_count(3)


def test_steps_that_look_alike_take_turns_in_the_review_queue(page, visit, log):
    def first_steps():
        return page.locator(".doubt .scores").all_inner_texts()[:3]

    log(*(made(f"{made.__name__}-{n}") for made in (good_session, bad_session) for n in range(25)))
    visit("/review")
    before = first_steps()
    assert len(set(before)) == 3
    page.keyboard.press("g")
    expect(page.locator("[aria-pressed=true]")).to_have_count(1)
    page.reload()
    assert first_steps()[:2] == before[1:]


def test_a_long_session_opens_at_its_first_failure_and_is_read_in_pages(page, visit, log):
    steps = [reply(f"Item {n} is in stock.", f"Is item {n} in stock?") for n in range(100)]
    steps[70] = lookup(70, "Error: it broke", "Is item 70 in stock?", agent="clerk")
    log(session("long", *steps))
    visit("/session", session_id="long")
    expect(page.locator("#step-71 .fields")).to_be_in_viewport()
    expect(page.locator("#step-71")).to_contain_text("clerk")
    expect(page.locator(".step")).to_have_count(30)
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator("#step-72 .fields")).to_be_visible()
    page.get_by_role("link", name="5 later steps", exact=True).click()
    expect(page.locator(".step")).to_have_count(5)
    page.get_by_label("Go to step").fill("3")
    page.keyboard.press("Enter")
    expect(page.locator("#step-3 .fields")).to_contain_text("Item 2 is in stock.")


def test_a_session_is_annotated_and_rescored_and_shows_its_prompt_on_demand(page, visit, log, client):
    log(bad_session("s"))
    visit("/session", session_id="s")
    expect(page.get_by_text("No judge is configured")).to_be_visible()
    assert "The weather forecast for a city" not in page.content()
    step = page.locator("#step-1")
    step.get_by_text("Full prompt and history").click()
    expect(step).to_contain_text("The weather forecast for a city")

    step.get_by_label("Note").fill("The tool exists in staging.")
    step.get_by_label("Note").press("Enter")  # picks no verdict
    step.get_by_role("button", name="Good").click()
    expect(step).to_contain_text("Labelled good")
    assert next(client.interactions(session_id="s")).annotation.reason == "The tool exists in staging."
    step.get_by_role("button", name="Withdraw").click()
    expect(step).not_to_contain_text("Labelled")

    before = client.session("s").revision
    with page.expect_navigation():
        page.get_by_role("button", name="Rescore").click()
    client.wait_until_scored()
    assert client.session("s").revision > before


def test_the_waterfall_leaves_out_pauses_and_opens_a_spans_attributes(page, visit, client):
    named = {"session.id": "s"}
    telemetry.send(
        client,
        telemetry.span(1, 1, attributes=telemetry.reply() | named, start=0, end=1),
        telemetry.span(2, 2, attributes=telemetry.tool() | named, start=3600, end=3601),
    )
    client.wait_until_scored()
    visit("/session", session_id="s")
    page.get_by_role("link", name="Span waterfall").click()
    expect(page.locator(".waterfall rect").last).to_have_attribute("x", "50.00%")
    page.locator(".waterfall summary").last.click()
    expect(page.locator(".attributes")).to_contain_text("Oslo: snow")


def test_logged_text_stays_text_and_large_integers_stay_exact(page, visit, log):
    markup = '</pre></title>"><img src=x onerror=alert(1)><script>alert(1)</script>{{ 7*7 }}`<i>`'
    action = {"name": f"tool{markup}", "arguments": {"id": 2**70 + 1, markup: markup}}
    step = {"type": "tool_use", "input": markup, "output": markup, "action": action, "agent": markup}
    step |= {"tool_response": f"Error: {markup}", "steps": [{"name": markup, "value": markup}]}
    log(session(markup, step, reply(markup, markup), version=markup, environment=markup, metadata={markup: markup}))
    for path in ("/", "/review", "/compare", "/setup", "/sessions", "/failures"):
        assert visit(path).ok
        assert not page.locator("main img, main script, main i").count()
    page.locator("[data-row]").first.click()
    expect(page.get_by_text("Failing steps")).to_be_visible()
    page.locator("[data-row]").first.click()
    page.get_by_text("Full prompt and history").first.click()
    expect(page.get_by_text("Nothing came before this step.")).to_be_visible()
    assert not page.locator("main img, main script, main i").count()
    expect(page.locator("#step-1 .text.failed")).to_have_text(f"Error: {markup}")
    expect(page.locator("#step-1 mark").first).to_be_visible()
    expect(page.locator("#step-1 > .fields")).to_contain_text(str(2**70 + 1))


@pytest.mark.parametrize(("framework", "program"), [("Try it with curl", "sh"), ("Python SDK", sys.executable)])
def test_an_empty_project_shows_lines_that_work_and_notices_the_session(page, visit, framework, program):
    visit("/")
    page.get_by_role("link", name=framework).click()
    page.wait_for_url(re.compile("framework="))
    expect(page.get_by_text("Waiting for the first session")).to_be_visible()
    subprocess.run([program, "-c", page.locator(".snippet pre").text_content()], check=True, capture_output=True)
    expect(page.get_by_text("Your first session has arrived")).to_be_visible()
    expect(page.get_by_text("The telemetry has what scoring needs")).to_be_visible()


def test_first_use_shows_what_the_telemetry_lacks(page, visit, client):
    visit("/")
    telemetry.send(client, telemetry.span(1, 1, attributes=telemetry.reply()))
    expect(page.get_by_role("region", name="Telemetry check")).to_contain_text("The trace names no session")


@pytest.mark.usefixtures("two_days")
def test_pages_fit_a_narrow_window_and_keep_the_chosen_theme(page, visit, project):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("/setup")
    page.get_by_title("Switch project").click()
    page.get_by_role("link", name=project).click()
    expect(page.get_by_title("Switch project")).to_have_text(project)
    page.get_by_role("button", name="Switch between light and dark").click()
    pages = {path: {} for path in ("/", "/failures", "/sessions", "/review", "/evaluations", "/compare", "/setup")}
    for path, query in (pages | {"/session": {"session_id": "broken-1"}}).items():
        assert visit(path, **query).ok
        assert page.evaluate("document.documentElement.scrollWidth") == 390, path
        expect(page.locator("html")).to_have_css("color-scheme", "dark")
