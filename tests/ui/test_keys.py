"""Signing in, and the pages as the holder of each kind of key sees them."""

import pytest
from playwright.sync_api import expect

from steplens.sdk.client import Client
from tests.support.agent import Agent, echo_cases, make_set, start
from tests.support.server import Server
from tests.support.telemetry import bad_session

OPERATOR_KEY = "an-operator-key-for-these-tests"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("keyed"), operator_key=OPERATOR_KEY) as running:
        yield running


@pytest.fixture
def client(server, project):
    with Client(server.url, project=project, api_key=OPERATOR_KEY) as operator:
        yield operator


def new_key(client, role):
    return client.request("POST", "/v1/keys", {"role": role}).json()["key"]


def sign_in(page, key):
    page.get_by_label("API key").fill(key)
    with page.expect_navigation():
        page.get_by_role("button", name="Sign in").click()


def test_a_link_leads_through_the_sign_in_page(page, client, log):
    log(bad_session("lost-parcel"))
    page.goto("/session?session_id=lost-parcel")
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    sign_in(page, new_key(client, "admin"))
    expect(page.get_by_role("heading", level=1)).to_contain_text("lost-parcel")
    assert page.evaluate("document.cookie") == ""
    assert page.evaluate("fetch('/v1/rescore', {method: 'POST'}).then(answer => answer.status)") == 200
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("API key")).to_be_visible()
    page.goto("/sessions")
    expect(page.get_by_label("API key")).to_be_visible()


def test_a_key_pins_every_page_to_its_project(page, server, client, project, log):
    with Client(server.url, project="bank", api_key=OPERATOR_KEY) as other:
        other.log(bad_session("theirs"))
        other.wait_until_scored()
    log(bad_session("ours"))
    page.goto("/sessions?project=bank")
    sign_in(page, new_key(client, "admin"))
    expect(page.locator("tbody .example .mono")).to_have_text(["ours"])
    expect(page.get_by_title("The project of your API key")).to_have_text(project)

    page.locator("[data-row]").click()
    page.get_by_role("region", name="Your verdict").get_by_role("button", name="Good").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Good")
    page.goto("/projects")
    expect(page.locator("#part a .clip")).to_have_text([project])
    page.goto("/setup")
    expect(page.locator(".snippet")).to_contain_text("Bearer YOUR_API_KEY")


def test_a_key_is_offered_only_the_forms_that_it_may_send(page, visit, client, log):
    def buttons_for(key):
        page.context.clear_cookies()
        visit("/")
        sign_in(page, key)
        found = set()
        for path, query in pages:
            assert visit(path, **query).ok
            found |= set(page.locator("main :is(form[method=post] button, .menu summary)").all_text_contents())
        return found - {""}

    log(bad_session("s"))
    client.request("POST", "/v1/annotations", {"session_id": "s", "verdict": "bad", "reason": "It made up a tool."})
    client.wait_until_scored()
    with Agent() as agent:
        agent.open.clear()
        api_path = make_set(client, agent.url, echo_cases(1))
        made = client.request("GET", api_path).json()
        [case] = client.request("GET", f"{api_path}/cases").json()["items"]
        run_id = start(client, api_path).rpartition("/")[2]
        own_set = f"/sets/{made['id']}"
        parts = ("", f"/agents/{made['agent_config_id']}", own_set, f"{own_set}/cases/{case['id']}", f"{own_set}/runs")
        pages = [("/review", {}), *((f"/evaluations{part}", {}) for part in (*parts, f"/runs/{run_id}"))]
        pages += [(path, {"session_id": "s"}) for path in ("/session/case", "/session")]
        operators, admins, readers = map(buttons_for, (OPERATOR_KEY, new_key(client, "admin"), new_key(client, "read")))
        agent.open.set()
    assert {"Rescore", "Good", "Goodg", "Add as a case", "Create set", "Delete case", "Start a run", "Cancel"} < admins
    assert (operators - admins, readers) == ({"Add agent", "Save agent"}, set())
    expect(page.get_by_role("region", name="Your verdict")).to_contain_text("Labelled bad It made up a tool.")
