"""Review, Evaluations and Compare, in a browser, on a server that has a judge."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.agent import Agent, echo_cases, finished, make_set, start
from tests.support.judging import blaming, lookup, reply, session
from tests.support.model import Model, simplest
from tests.support.server import Server
from tests.support.telemetry import bad_session, good_session
from tests.support.waiting import until


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    def respond(request):
        if "score" in request.schema["properties"]:
            return simplest(request.schema) | {"score": int("nonsense" not in request.content)}
        return blaming("SUSPECT")(request)

    with Model() as model, Server(tmp_path_factory.mktemp("judged"), **model.server_settings()) as running:
        model.respond = respond
        yield running


def test_review_offers_the_disputed_step_first_and_is_driven_by_keys(page, visit, log, client):
    log(session("plain"), session("disputed", lookup(1, "in stock, SUSPECT"), reply()))
    until(lambda: all("judge" in each.sources for each in client.sessions()))
    visit("/review")
    cards = page.locator(".doubt")
    expect(cards.first).to_contain_text("The judge and the offline scores disagree")
    expect(cards.first).to_contain_text("disputed, step 1")
    expect(cards).to_have_count(4)

    page.keyboard.type("nbad data\nbgg")
    expect(page.locator("[aria-pressed=true]")).to_have_text(["Badb", "Goodg", "Goodg"])
    page.keyboard.type("ku")
    expect(page.locator("[aria-pressed=true]")).to_have_count(2)
    page.keyboard.type("bu")
    expect(cards.nth(2)).to_be_focused()
    expect(page.locator("[aria-busy=true]")).to_have_count(0)
    expect(page.locator("[aria-pressed=true]")).to_have_text(["Badb", "Goodg"])
    client.wait_until_scored()
    labels = [each.annotation for each in client.interactions() if each.annotation]
    assert sorted((each.verdict, each.reason) for each in labels) == [("bad", "bad data"), ("good", "")]
    caught = page.locator("#agreement dt:text('Bad ones caught') + dd")
    expect(page.locator("#agreement h3")).to_have_text(["Judge on steps", "Offline on steps"])
    expect(caught).to_have_text(["100%", "0%"])

    page.get_by_role("link", name="Next steps").click()
    page.get_by_role("link", name="See them again").click()
    expect(cards).to_have_count(2)


def test_the_judges_prompt_is_shown_on_demand(page, visit, log, client):
    log(session("s", lookup(1, "SUSPECT"), reply()))
    until(lambda: client.session("s").source == "judge")
    visit("/session", session_id="s", source="judge")
    step = page.locator("#step-1")
    expect(step.locator("mark")).to_have_text("SUSPECT")
    step.get_by_text("The judge’s prompt").click()
    expect(step).to_contain_text("The step to judge")
    page.get_by_role("link", name="The judge’s prompt for the session").click()
    expect(page.get_by_text("mock-judge")).to_be_visible()


def test_a_set_is_written_run_and_read(page, visit, client):
    with Agent() as agent:
        visit("/evaluations")
        page.get_by_label("Name").fill("Echo")
        page.get_by_label("URL").first.fill(agent.url)
        page.get_by_role("button", name="Add agent").click()
        page.get_by_label("Name of a new set").fill("Words")
        page.get_by_role("button", name="Create set").click()

        new = page.get_by_role("region", name="Add a case")
        new.get_by_label("Inputs").fill('{"message": "one"')
        new.get_by_role("button").click()
        expect(new.get_by_role("alert")).to_contain_text("inputs: not valid JSON")
        new.get_by_label("Inputs").fill(new.get_by_label("Inputs").input_value() + f', "id": {2**70 + 1}}}')
        new.get_by_role("button").click()
        cases = page.get_by_role("region", name="Cases")
        cases.locator("summary").click()
        cases.get_by_label("Expected output").fill("uno")
        page.get_by_role("button", name="Save case").click()
        expect(cases.locator("summary")).to_contain_text("uno")
        file = {"name": "cases.csv", "mimeType": "text/csv", "buffer": b"message,expected_output\ntwo,two\n"}
        page.get_by_label("JSON, JSONL or CSV").set_input_files(file)
        page.get_by_role("button", name="Upload").click()
        expect(cases.locator("summary")).to_have_count(2)
        page.get_by_label("Rubric").fill("Score 1 if it is the same word,\nand 0 otherwise.")
        with page.expect_navigation():
            page.get_by_role("button", name="Save rubric").click()

        agent.open.clear()
        page.get_by_role("link", name="Runs").click()
        page.get_by_role("button", name="Start a run").click()
        expect(page.get_by_role("region", name="Totals")).to_contain_text("0 of 2")
        agent.open.set()
        expect(page.get_by_role("heading", level=1)).to_contain_text("Completed")

    assert {"message": "one", "id": 2**70 + 1} in [call.inputs for call in agent.calls]
    result = page.locator("#result-0")
    result.locator("summary").click()
    expect(result.locator(".text")).to_contain_text([str(2**70 + 1), "uno", "one"])
    expect(result.locator(".scores")).to_contain_text("llm_judge")
    downloads = {}
    for name in ("CSV", "JSON"):
        with page.expect_download() as download:
            page.get_by_role("link", name=name).click()
        downloads[name] = download.value.path().read_text("utf-8-sig")
    assert "uno" in downloads["CSV"]
    assert json.loads(downloads["JSON"])["grading"]["rubric"] == "Score 1 if it is the same word,\nand 0 otherwise."
    client.wait_until_scored()
    result.get_by_role("link", name="Open the session").click()
    expect(page.locator("#step-1")).to_contain_text("one")


def test_an_agent_is_edited_and_its_secrets_are_kept_unseen(page, visit, client):
    def save():
        page.get_by_role("button", name="Save agent").click()
        expect(page.get_by_role("heading", name="Renamed")).to_have_text("Renamed")
        expect(page.get_by_role("link", name="Edit agent")).to_be_visible()
        finished(client, start(client, path))
        call = agent.calls[-1]
        page.get_by_role("link", name="Edit agent").click()
        expect(page.get_by_placeholder("X-Api-Key")).to_be_visible()
        assert "hidden-" not in page.content()
        return call.path, call.headers.get("authorization"), call.headers.get("x-tenant")

    with Agent() as agent:
        config = {"url": f"{agent.url}/?token=hidden-1", "api_key": "hidden-2", "version": "v1"}
        path = make_set(client, config, echo_cases(1))
        visit("/evaluations")
        page.get_by_role("link", name="Edit agent").click()
        page.get_by_label("Name").fill("Renamed")
        page.get_by_label("Version").fill("")
        page.get_by_placeholder("X-Api-Key").fill("hidden-3")
        page.get_by_role("button", name="Save agent").click()
        expect(page.get_by_role("alert")).to_contain_text("Name: value")
        page.get_by_placeholder("X-Api-Key").fill("X-Tenant: hidden-3:a\n")
        assert save() == save() == ("/?token=hidden-1", "Bearer hidden-2", "hidden-3:a")
        page.get_by_label("URL").first.fill(f"{agent.url}/moved")
        assert save() == ("/moved", None, None)


def test_a_session_becomes_a_case_which_can_be_deleted(page, visit, log, client):
    log(bad_session("s"))
    with Agent() as agent:
        make_set(client, agent.url)
    visit("/session", session_id="s")
    page.get_by_text("Add to a set").click()
    page.get_by_label("Expected reply").fill("It is snowing.")
    page.get_by_role("button", name="Add as a case").click()
    case = page.get_by_role("region", name="Cases").locator("summary")
    expect(case).to_contain_text("What is the weather in Oslo?")
    expect(case).to_contain_text("It is snowing.")
    case.click()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete case").click()
    expect(page.get_by_text("No cases yet")).to_be_visible()


def test_versions_are_compared_with_the_worse_cases_side_by_side(page, visit, log, client):
    log(*(good_session(f"case-{n}", version="v1", started_at="2026-03-01T10:00:00Z") for n in range(12)))
    log(*(bad_session(f"case-{n}", version="v2") for n in range(12)))
    # The judge finds no fault, so a link must keep to the source that did.
    until(lambda: all("judge" in each.sources for each in client.sessions()))
    visit("/compare")
    expect(page.get_by_role("heading", name="The gate fails")).to_be_visible()
    expect(page.get_by_role("row", name="Overall").locator(".interval")).to_be_visible()
    expect(page.get_by_role("heading", name="12 cases got worse")).to_be_visible()
    expect(page.locator(".worse").first.locator(".sides > div")).to_contain_text(["get_forecast", "get_climate"])
    page.get_by_role("link", name="Open the failing step").first.click()
    expect(page.locator("#step-1")).to_contain_text("Unknown tool")
    visit("/sessions", source="offline", verdict="bad")
    page.locator("[data-row]").first.click()
    expect(page.locator("#step-1")).to_contain_text("Unknown tool")

    visit("/compare", baseline="v2", candidate="v1")
    expect(page.get_by_text("No case got worse.")).to_be_visible()
    page.get_by_label("Source").select_option("user")
    expect(page.get_by_role("alert")).to_contain_text("has user scores")


def test_a_run_is_compared_with_the_one_before(page, visit, client):
    with Agent() as agent:
        path = make_set(client, agent.url, echo_cases(12))
        finished(client, start(client, path))
        agent.respond = lambda call: "nonsense"
        finished(client, start(client, path))
    visit(f"/evaluations/sets/{path.rpartition('/')[2]}/runs")
    page.get_by_role("link", name="Compare with previous").click()
    expect(page.get_by_role("heading", name="The gate fails")).to_be_visible()
    expect(page.locator(".worse").first).to_contain_text("nonsense")
    assert len(set(page.locator(".worse").first.locator("h3 .tag").all_inner_texts())) == 2
