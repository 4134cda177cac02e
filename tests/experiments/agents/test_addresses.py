"""No test here makes a connection: the transport beneath the check is a mock."""

import asyncio

import httpx
import pytest

from steplens.experiments.agents import addresses
from steplens.experiments.agents.addresses import CheckedTransport, check_addresses, check_url
from steplens.schemas.errors import InvalidInput


@pytest.mark.parametrize(
    "host", ["169.254.7.7", "2851997447", "0xa9fe0707", "[fe80::7]", "[::ffff:169.254.7.7]", "[64:ff9b::a9fe:707]"]
)
def test_link_local_is_refused_however_it_is_spelt(host):
    with pytest.raises(InvalidInput, match="link-local"):
        check_url(f"http://{host}/agent")


@pytest.mark.parametrize("url", ["file:///agent", "agent.invalid", "http://", "http://a:hunter2@[", "http://a:99999"])
def test_a_url_must_be_http_and_is_not_quoted(url):
    with pytest.raises(InvalidInput, match=r"^the agent's URL must be http:// or https://, with a host$"):
        check_url(url)


def test_loopback_and_private_addresses_are_allowed_unless_one_is_link_local():
    usual = ["127.0.0.1", "::1", "10.1.2.3", "192.0.2.1"]
    check_addresses(usual)
    with pytest.raises(InvalidInput):
        check_addresses([*usual, "fe80::7%eth0"])


def post(monkeypatch, answers, sent, times=1):
    async def resolve(host):
        return answers.pop(0)

    def handle(request):
        sent.append(request)
        if request.url.host == "2001:db8::1":
            raise httpx.ConnectError("refused")
        return httpx.Response(200)

    monkeypatch.setattr(addresses, "resolve", resolve)
    transport = CheckedTransport(httpx.URL("https://agent.invalid:8443/ask?a=b"), httpx.MockTransport(handle))
    for _ in range(times):
        asyncio.run(transport.post({}, b""))


def test_a_name_is_checked_after_it_is_resolved(monkeypatch):
    with pytest.raises(InvalidInput, match="link-local"):
        post(monkeypatch, [["192.0.2.1", "169.254.7.7"]], sent := [])
    assert sent == []


def test_the_checked_address_is_the_one_used_whatever_the_name_says_later(monkeypatch):
    post(monkeypatch, [["2001:db8::1", "192.0.2.1"], ["169.254.7.7"]], sent := [], times=2)
    assert [str(request.url) for request in sent[1:]] == ["https://192.0.2.1:8443/ask?a=b"] * 2
    assert (sent[-1].headers["host"], sent[-1].extensions["sni_hostname"]) == ("agent.invalid:8443", "agent.invalid")
