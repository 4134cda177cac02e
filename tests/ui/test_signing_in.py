from playwright.sync_api import expect

from steplens.sdk.client import Client
from tests.support.server import Server
from tests.support.telemetry import bad_session

OPERATOR = "an-operator-key-for-these-tests"


def test_a_link_leads_through_the_sign_in_page(browser, tmp_path):
    with Server(tmp_path, operator_key=OPERATOR) as server, browser.new_context(base_url=server.url) as context:
        client = Client(server.url, project="shop", api_key=OPERATOR)
        client.log(bad_session("lost-parcel"))
        key = client.request("POST", "/v1/keys", {"role": "admin"}).json()["key"]
        client.wait_until_scored()
        page = context.new_page()
        page.goto("/session?session_id=lost-parcel")
        for typed in ("wrong", key):
            page.get_by_label("API key").fill(typed)
            page.get_by_role("button", name="Sign in").click()
            if typed != key:
                expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
        expect(page.get_by_role("heading", level=1)).to_contain_text("lost-parcel")
        assert page.evaluate("document.cookie") == ""
        assert page.evaluate("fetch('/v1/rescore', {method: 'POST'}).then(answer => answer.status)") == 200
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("API key")).to_be_visible()
        page.goto("/sessions")
        expect(page.get_by_label("API key")).to_be_visible()
