"""The pages as the holder of one project's key sees them."""

import pytest
from playwright.sync_api import expect

from steplens.sdk.client import Client
from tests.support.server import Server
from tests.support.telemetry import bad_session

OPERATOR_KEY = "an-operator-key-for-these-tests"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("keyed"), operator_key=OPERATOR_KEY) as running:
        yield running


def test_a_key_pins_every_page_to_its_project(page, server):
    with Client(server.url, api_key=OPERATOR_KEY) as operator:
        operator.log([bad_session("ours", project="shop"), bad_session("theirs", project="bank")])
        operator.wait_until_scored()
        key = operator.request("POST", "/v1/keys", {"role": "admin", "project": "shop"}).json()["key"]
    page.goto("/sessions?project=bank")
    page.get_by_label("API key").fill(key)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("tbody .example .mono")).to_have_text(["ours"])
    expect(page.get_by_title("The project of your API key")).to_have_text("shop")

    page.locator("[data-row]").click()
    page.get_by_role("region", name="Your verdict").get_by_role("button", name="Good").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Good")
    page.goto("/projects")
    expect(page.locator("#part a .clip")).to_have_text(["shop"])
    page.goto("/setup")
    expect(page.locator(".snippet")).to_contain_text("Bearer YOUR_API_KEY")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
