import json
import sys
from pathlib import Path

import pytest

from tests.support.programs import run_program

FOLDER = Path(sys.prefix) / "deepchecks-0.32"

PROGRAM = """
import json
import deepchecks_llm_client
from deepchecks_llm_client.client import DeepchecksLLMClient
from deepchecks_llm_client.data_types import *
from opentelemetry.sdk.trace import TracerProvider

assert deepchecks_llm_client.__version__ == "0.32.3"
app = os.environ["APP"]
client = DeepchecksLLMClient(host=os.environ["HOST"], api_token="any")
client.create_application(app, ApplicationType.TOOL_USE)
version = client.create_app_version(app, "v1")
client.update_application_version(version["id"], description="first")

shared = dict(session_id="s", input="Weather in Oslo?", full_prompt="Tools:\\n- get_forecast(city: str): The forecast.")
client.log_interaction(app, "v1", EnvType.PROD, LogInteraction(
    user_interaction_id="call", output="No additional planning was provided", action='get_forecast(city="Oslo")',
    is_completed=False, **shared))
client.log_batch_interactions(app, "v1", EnvType.PROD, [
    LogInteraction(user_interaction_id=name, interaction_type="Generation", output="Snow.", **shared)
    for name in ("reply", "extra")])
client.update_interaction(app, "v1", "call", tool_response="Oslo: snow", is_completed=True)
client.annotate(app, "v1", "reply", AnnotationType.BAD, "curt")
client.delete_interactions(app, "v1", ["extra"])

attributes = {"openinference.span.kind": "TOOL", "session.id": "traced", "input.value": '{"city": "Lima"}'}
span = TracerProvider().get_tracer("t").start_span("get_forecast", attributes=attributes)
span.end()
client.api.send_spans(app, "v2", EnvType.EVAL, [span])

client.get_data_if_calculations_completed(app, "v1", EnvType.PROD, ["call", "reply"])
print(json.dumps({
    "versions": [(each.name, each.description) for each in client.get_versions(app)],
    "listed": app in [each.name for each in client.get_applications()],
    "read": [
        (each.interaction_type, each.action, each.tool_response, "Tool Calling" in each.builtin_properties)
        for each in client.data_iterator(app, "v1", EnvType.PROD)],
}))
"""


@pytest.mark.skipif(not FOLDER.is_dir(), reason=f"`make test` installs deepchecks-llm-client 0.32.3 in {FOLDER}")
def test_the_whole_round(server, project, client):
    done = run_program(PROGRAM, PYTHONPATH=str(FOLDER), HOST=server.url, APP=project)
    assert json.loads(done.stdout) == {
        "versions": [["v1", "first"], ["v2", None]],
        "listed": True,
        "read": [["Tool Use", 'get_forecast(city="Oslo")', "Oslo: snow", True], ["Generation", None, None, False]],
    }
    client.wait_until_scored()
    call, reply = client.interactions(session_id="s")
    assert (call.type, call.arguments, call.output) == ("tool_use", {"city": "Oslo"}, "")
    assert call.scores["tool_calling"].value > 0.5
    assert (reply.verdict, reply.annotation.reason) == ("bad", "curt")
    [traced] = client.interactions(session_id="traced", version="v2", environment="EVAL")
    assert traced.arguments == {"city": "Lima"}
