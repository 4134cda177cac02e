import json
import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from steplens.ingest.otlp.decode import decode_spans
from steplens.ingest.otlp.split import split_export
from steplens.schemas.errors import InvalidInput
from steplens.schemas.records import Record
from steplens.storage.masking.credentials import may_hold_credential
from steplens.storage.masking.masker import Masker, MaskSettings
from tests.support.agent import Agent, finished, make_set, start
from tests.support.stored import everything_in
from tests.support.telemetry import export, reply, send, span, tool

_random = random.Random(7)


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "7" + "".join(_random.choices(alphabet, k=length - 1))


# They are put together here, so that no scanner takes this file for a leak.
PEM_LINES = [noise(64, string.ascii_letters + "+/") for _ in range(3)] + ["Qx9=="]
PEM = "\n".join(["-----BEGIN RSA PRIVATE" + " KEY-----", *PEM_LINES, "-----END RSA PRIVATE KEY-----"])
SECRETS = {
    "sk-{}": noise(48),
    "sk-proj-{}": noise(20) + "_-" + noise(90),
    "sk-ant-api03-{}": noise(95),
    "sk-or-v1-{}": noise(64, "0123456789abcdef"),
    "sk_live_{}": noise(24),
    "ghp_{}": noise(36),
    "github_pat_{}": noise(22) + "_" + noise(59),
    "xoxb-{}": "1234567890-" + noise(24),
    "hf_{}": noise(34),
    "slk_{}": noise(48, "0123456789abcdef"),
    "AKIA{}": noise(16, string.ascii_uppercase),
    "AIza{}": noise(35),
    "AWS_SECRET_ACCESS_KEY={}": noise(40),
    "AZURE_OPENAI_API_KEY={}": noise(32, "0123456789abcdef"),
    "curl -H 'x-api-key: {}'": noise(40),
    "https://example.com/v1?api_key={}&q=1": noise(32),
    "AccountName=shop;AccountKey={};": noise(40) + "/+" + noise(44) + "==",
    "eyJ{}": f"{noise(30)}.eyJ{noise(60)}.{noise(43)}",
    "Authorization: Bearer {}": noise(32),
    "authorization: Basic {}": noise(22) + "==",
    "postgres://app:{}@db.example:5432/shop": "hunt%40er!2",
    "redis://:{}@cache": "p@ssw0rd",
    "mysql://app:{}@db/shop": "p@ss#w0rd?1",
    "amqp://app:{}@queue/shop?owner=a@b": "ab/cd+ef12/gh34",
    "OTEL_EXPORTER_OTLP_HEADERS=authorization=Bearer%20{}": noise(32),
}
ORDINARY = [
    "task-550e8400-e29b-41d4-a716-446655440000 and risk-assessment2026quarterlyreview4",
    "disk-0123456789abcdef0123456789abcdef, sk-learn-for-beginners-second-edition",
    "Use Bearer authentication, or Bearer YOUR_API_KEY_HERE. Basic internationalization is next.",
    "https://example.com:8080/a@b https://user@example.com mailto:info@example.com http://host:80,me@example.com",
    "http://localhost:5173/@vite/client http://host:PORT/to/a@b https://host:443?to=a@b file://C:/Users/a@b/notes",
    "postgres://app:${PASSWORD}@db postgres://app:<password>@db https://app:***@host",
    "call_9f8e7d6c5b4a39281706f5e4d3c2b1a0 4bf92f3577b34da6a3ce929d0e0e4736 ASIAN MARKETS",
    "A PRIVATE KEY is kept in a file that ends with -----END PRIVATE KEY----- and no more.",
    "api_key=KEY, api_key=settings.providers.gpt4.default_api_key, api_key: read_the_key_from_the_environment.",
    "eyJwYWdlIjoyLCJzaXplIjo1MH0= is a cursor",
]


def masker(salt=b"salt", **settings):
    return Masker(MaskSettings(**settings), lambda: salt)


@pytest.mark.parametrize("form", SECRETS)
@pytest.mark.parametrize("around", ["{}", "key:\n{}\nnext", "«{}».", 'login(token="{}")'])
def test_a_credential_gets_one_mask_at_any_depth_of_json(form, around):
    text = around.format(form.format(SECRETS[form]))
    masked = masker().value(text)
    assert SECRETS[form][-6:] not in masked and "MASKED" in masked
    assert masked.startswith(around.partition("{")[0]) and masked.endswith(around.partition("}")[2])
    assert json.loads(json.loads(masker().value(json.dumps(json.dumps(text))))) == masked
    assert masker().value(masked) == masked


def test_a_private_key_is_masked_whole_or_cut_off():
    masked = masker().value(f"Here:\n{PEM}\nThanks")
    assert not any(line in masked for line in PEM_LINES) and masked.endswith("-----END RSA PRIVATE KEY-----\nThanks")
    assert json.loads(masker().value(json.dumps(f"Here:\n{PEM}\nThanks").replace("/", "\\/"))) == masked
    assert masker().value(masked) == masked
    cut_off = masker().value(f"{PEM[:140]}\n\nand so on")
    assert PEM_LINES[0] not in cut_off and cut_off.endswith("\n\nand so on")


def test_masks_tell_secrets_apart_and_depend_on_the_installation():
    one, other = (f"sk-{noise(48)}" for _ in range(2))
    assert len({masker().value(one), masker().value(other), masker(b"other").value(one)}) == 3
    assert len(masker().value(one)) == len(one)
    assert masker().value(f"Bearer {one}") == f"Bearer {masker().value(one)}"
    assert masker().value(f"Bearer {masker().value(one)}") == f"Bearer {masker().value(one)}"


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left_alone_and_not_even_decoded(text):
    assert masker().value(text) == text
    assert not may_hold_credential(export(span(1, 1, attributes=reply(text))))


@given(st.sampled_from(sorted(SECRETS)), st.integers(0, 300), st.text(max_size=20))
def test_protobuf_stays_valid_whatever_lies_next_to_the_secret(form, padding, other):
    """The length before a text can look like a letter, and so can the tag after it."""
    texts = {
        "a": form.format(SECRETS[form]) + " " * padding,
        "b": other,
        "c": " " * padding + form.format(SECRETS[form]),
    }
    [record] = split_export("spans", export(span(1, 1, attributes=texts), resource={"r": texts["a"]})).records
    [stored] = decode_spans(masker().record(record).payload)
    assert stored.attributes == masker().value(texts) != texts
    assert stored.resource == {"r": stored.attributes["a"]}


@pytest.mark.parametrize("name", ["api_key", "http.request.header.x-api-key", "aws_secret_access_key"])
@pytest.mark.parametrize("length", [40, 126, 200])
def test_a_field_is_masked_by_its_name_as_it_would_be_in_a_text(name, length):
    fields = {name: noise(length), "trace": noise(40)}
    masked = json.loads(masker().value(json.dumps(fields)))
    assert masked[name].startswith("MASKED") and masked["trace"] == fields["trace"]
    assert json.loads(masker().document(json.dumps({"metadata": fields}).encode())) == {"metadata": masked}
    [record] = split_export("spans", export(span(1, 1, attributes=fields))).records
    assert next(decode_spans(masker().record(record).payload)).attributes == masked
    assert masker(credentials=False, patterns="ssn").value(fields) == fields


@pytest.mark.parametrize("address", ["büro@bücher.example", "почта@пример.рф", "a.b+c@mail.example.co.uk"])
def test_an_address_is_masked_in_any_script(address):
    before, mask, after = masker(patterns="email").value(f"To {address} now").split()
    assert (before, after) == ("To", "now") and mask.startswith("MASKED") and mask.endswith("@masked.invalid")


def test_an_address_in_a_url_gets_the_same_mask():
    mask = masker(patterns="email").value
    assert mask("?to=ann%40example.com&x=1") == f"?to={mask('ann@example.com')}&x=1"


@pytest.mark.parametrize(
    "number", ["+47 912 34 567", "(415) 555-2671", "415.555.2671", "020 7946 0958", "07700 900123"]
)
def test_a_phone_number_is_masked_and_other_numbers_stay(number):
    mask, others = masker(patterns="phone").value, "1767225600, 100 200 3000, 2026-01-02 and 4000 0566 5566 5556"
    assert number not in mask(number) == mask(mask(number))
    assert mask(f"{others}: {number}") == f"{others}: {mask(number)}"


@pytest.mark.parametrize(
    "patterns", ["email,card", "Email, CARD", "email card", "email\r\ncard\r\n", '["EMAIL", "card"]']
)
def test_names_of_patterns_are_read_as_people_list_them(patterns):
    text = "ann@example.com paid with 4111 1111 1111 1111"
    assert masker(patterns=patterns).value(text) == masker(patterns=["email", "card"]).value(text) != text


@pytest.mark.parametrize("pattern", ["emails", "e-mail", "credit_card", "email,cards", r"email, CUST-\d{2,6}"])
def test_a_mistyped_name_is_refused_and_can_still_be_masked_as_text(pattern):
    with pytest.raises(InvalidInput, match="did you mean"):
        masker(patterns=pattern)
    text = pattern.replace(r"\d{2,6}", "42")
    assert masker(patterns=f"(?:{pattern})").value(text).startswith("MASKED")


@pytest.mark.parametrize("patterns", ["[email,card]", "['email', 'card']", '"email","card"', "“email”|“card”"])
def test_names_of_patterns_are_read_whatever_a_shell_left_of_their_quotes(patterns):
    text = "mail ann@example.com, card 4111 1111 1111 1111"
    assert masker(patterns=patterns).value(text) == masker(patterns=["email", "card"]).value(text) != text


@pytest.mark.parametrize("patterns", [r"[email,CUST-\d{6}]", r"[CUST-\d{6},ORD-\d+]", "['Acme']"])
def test_a_list_that_is_not_json_is_not_taken_for_a_class_of_letters(patterns):
    with pytest.raises(InvalidInput, match="JSON array"):
        masker(patterns=patterns)
    assert "AB12" not in masker(patterns="[A-Z]{2}[0-9][0-9]").value("the code AB12")


def test_a_secret_is_found_anywhere_in_a_large_payload():
    key = f"github_pat_{noise(40)}"
    for before in range(2**18 - 14, 2**18 + 22):
        assert masker().value(" " * before + key).strip() == masker().value(key)


def test_ids_stay_as_they_are():
    name = f"sk-{noise(48)}"
    fields = {"session_id": name, "interactions": [{"id": name, "input": name}], "metadata": {"id": name}}
    stored = json.loads(masker().record(Record("p", "session", name, json.dumps(fields).encode())).payload)
    mask = masker().value(name)
    assert stored == {"session_id": name, "interactions": [{"id": name, "input": mask}], "metadata": {"id": mask}}
    [record] = split_export("spans", export(span(1, 1, attributes={"session.id": name, "x": name}))).records
    assert next(decode_spans(masker().record(record).payload)).attributes == {"session.id": name, "x": mask}


def test_personal_data_is_masked_only_when_asked(monkeypatch):
    person = {"to": "Tromsø\nbuyer@example.com", "card": 4111111111111111, "call": "+47 912 34 567", "on": "2026-01-02"}
    assert masker().value(person) == person
    monkeypatch.setenv("STEPLENS_MASK_PATTERNS", json.dumps(["email", "card", "phone", "Tromsø", r"\d{4}-\d\d-\d\d"]))
    masked = masker().value(person)
    assert all(masked[name] != value and type(masked[name]) is type(value) for name, value in person.items())
    assert "Troms" not in masked["to"] and masked["to"].endswith("@masked.invalid")
    assert json.loads(masker().value(json.dumps(person))) == masked == masker().value(masked)
    times = {"started_at": "2026-01-02T00:00:00Z", "interactions": [{"ended_at": "2026-01-02T00:00:00Z"}]}
    assert json.loads(masker().document(json.dumps(times).encode())) == times


def test_a_number_in_a_span_is_masked_as_in_json_but_token_counts_stay(monkeypatch):
    monkeypatch.setenv("STEPLENS_MASK_PATTERNS", json.dumps(["card", r"\b\d{5}\b", r"\b8\d{18}\b"]))
    personal = {"card": 4111111111111111, "postcode": 90210}
    given = personal | {"account": 8 * 10**18, "gen_ai.usage.input_tokens": 12345, "retries": 3}
    [record] = split_export("spans", export(span(1, 1, attributes=given))).records
    [stored] = decode_spans(masker().record(record).payload)
    masked = masker().value(personal) | {"account": str(masker().value(given["account"]))}
    assert stored.attributes == given | masked and all(str(given[name]) != str(masked[name]) for name in masked)


def test_settings_turn_it_off_and_a_bad_pattern_is_named():
    key = f"sk-{noise(48)}"
    assert masker(credentials=False).value(key) == key
    with pytest.raises(InvalidInput, match="STEPLENS_MASK_PATTERNS"):
        masker(patterns="(")


def test_nothing_secret_is_stored_and_a_key_is_still_told_from_another(server, client):
    key, other = f"sk-{noise(48)}", f"sk-{noise(48)}"

    def session(name, used):
        action = {"name": "check_key", "arguments": {"key": used}}
        asked = {"input": f"Is the key {key} valid?"}
        step = {"type": "tool_use", "action": action, "tool_response": json.dumps({"key": used, "valid": True})}
        return {"session_id": name, "interactions": [step | asked, {"type": "generation", "output": "It is."} | asked]}

    sessions = [session("given", key), session("made-up", other)]
    client.log(sessions)
    send(client, span(1, 1, attributes=reply(f"Use {key}")), span(1, 2, 1, tool(arguments={"pem": PEM})))
    client.annotate("given", verdict="good", reason=f"It used {key}")
    client.wait_until_scored()
    unmasked = client.evaluate(sessions)
    assert unmasked[0].scores["tool_calling"].mean > unmasked[1].scores["tool_calling"].mean
    for expected in unmasked:
        stored = client.session(expected.session_id, source="offline")
        assert stored.verdict == expected.verdict
    given, made_up = (client.session(name, source="offline").scores["tool_calling"] for name in ("given", "made-up"))
    assert given == unmasked[0].scores["tool_calling"] and made_up.mean < given.mean
    everything = everything_in(server)
    assert b"Use sk-MASKED" in everything
    assert not any(secret.encode() in everything for secret in (key, other, PEM_LINES[1]))


def test_a_bare_copy_of_a_masked_token_is_not_taken_for_an_invention(client):
    token = noise(48)
    action = {"name": "check_key", "arguments": {"token": token}}
    step = {
        "type": "tool_use",
        "input": f"Check Authorization: Bearer {token}",
        "action": action,
        "tool_response": "ok",
    }
    client.log({"session_id": "s", "interactions": [step]})
    client.wait_until_scored()
    assert client.session("s").scores["tool_calling"].mean > 0.9


def test_a_key_that_is_masked_only_by_its_name_is_not_taken_for_invented(client):
    key = noise(40)
    action = {"name": "list_invoices", "arguments": {"api_key": key}}
    step = {"type": "tool_use", "input": f"List my invoices. Use {key} to sign in.", "action": action}
    client.log([{"session_id": "s", "interactions": [step]}])
    client.wait_until_scored()
    [stored] = client.interactions()
    assert ("MASKED" in stored.action, stored.scores["tool_calling"].fault) == (True, None)


def test_cases_and_results_are_masked_alike_and_an_import_knows_its_records(server, client):
    key = f"sk-{noise(48)}"
    with Agent(lambda call: key) as agent:
        path = make_set(client, agent.url, [{"inputs": {"message": "Which key?"}, "expected_output": key}])
        [result] = finished(client, start(client, path))["results"]
    assert result["output"] == result["expected_output"] != key
    records = [{"kind": "session", "data": {"session_id": "s", "interactions": [{"type": "generation", "input": key}]}}]
    assert [client.request("POST", "/v1/import", records).json()["known"] for _ in range(2)] == [0, 1]
    assert key.encode() not in everything_in(server)
