"""Real instrumentation, run now against a mock model, through a real server."""

import json
from uuid import uuid4

import pytest

from tests.support.model import Model, Text
from tests.support.programs import run_program

QUESTION, REPLY = "What is the weather in Tromsø?", "It is snowing in Tromsø."


def respond(request):
    """Calls the tool after each message from the user."""
    if request.body["messages"][-1]["role"] != "user":
        return REPLY
    function = {"name": "get_forecast", "arguments": json.dumps({"city": "Tromsø"})}
    return Text(None, "tool_calls", tool_calls=[{"id": uuid4().hex, "type": "function", "function": function}])


@pytest.fixture
def run(server, project):
    with Model() as model:
        model.respond = respond
        settings = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "any", "QUESTION": QUESTION}
        yield lambda source: run_program(source, STEPLENS_URL=server.url, STEPLENS_PROJECT=project, **settings)


def check(client, session_id):
    """Two turns, each of one call and one reply, from four model calls."""
    client.wait_until_scored()
    rollup, found = client.session(session_id), list(client.interactions(session_id=session_id))
    call = ("tool_use", QUESTION, "", {"city": "Tromsø"}, "Tromsø: snow")
    reply = ("generation", QUESTION, REPLY, None, None)
    assert [(i.type, i.input, i.output, i.arguments, i.tool_response) for i in found] == [call, reply] * 2
    assert [each.turn for each in found] == [1, 1, 2, 2]
    assert (rollup.input_tokens, rollup.output_tokens, rollup.diagnoses) == (400, 80, [])
    assert found[0].scores["tool_calling"].value > 0.5


def test_the_langfuse_sdk(run, client):
    run(
        """
        import json
        from langfuse import Langfuse, observe, propagate_attributes

        langfuse = Langfuse(
            public_key="pk", secret_key="sk", base_url=os.environ["STEPLENS_URL"],
            additional_headers={"x-steplens-project": os.environ["STEPLENS_PROJECT"]},
        )
        from langfuse.openai import openai

        schema = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
        tools = [{"type": "function", "function": {"name": "get_forecast", "parameters": schema}}]
        model, messages = openai.OpenAI(), []

        @observe(as_type="tool")
        def get_forecast(city):
            return f"{city}: snow"

        @observe
        def turn(question):
            messages.append({"role": "user", "content": question})
            while True:
                message = model.chat.completions.create(model="m", messages=messages, tools=tools).choices[0].message
                messages.append(message.model_dump(exclude_none=True))
                if not message.tool_calls:
                    return message.content
                for call in message.tool_calls:
                    result = get_forecast(**json.loads(call.function.arguments))
                    messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

        with propagate_attributes(session_id="chat"):
            for _ in range(2):
                turn(os.environ["QUESTION"])
        langfuse.shutdown()
        """
    )
    check(client, "chat")
    assert client.status().sessions == 1


def test_pydantic_ai_alone_and_inside_a_session_of_the_sdk(run, client):
    run(
        """
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        from pydantic_ai import Agent
        from pydantic_ai.models.openai import OpenAIChatModel

        import steplens

        headers = {"x-steplens-project": os.environ["STEPLENS_PROJECT"]}
        provider = TracerProvider()
        provider.add_span_processor(
            BatchSpanProcessor(OTLPSpanExporter(os.environ["STEPLENS_URL"] + "/v1/traces", headers=headers))
        )
        trace.set_tracer_provider(provider)
        Agent.instrument_all()
        agent, question = Agent(OpenAIChatModel("m")), os.environ["QUESTION"]

        @agent.tool_plain
        @steplens.tool
        def get_forecast(city: str) -> str:
            "Get the weather forecast for a city."
            return f"{city}: snow"

        history = []
        for _ in range(2):
            history = agent.run_sync(question, message_history=history, conversation_id="alone").all_messages()

        history = []
        for _ in range(2):
            with steplens.session("joined", input=question, version="v1") as session:
                result = agent.run_sync(question, message_history=history)
                history = result.all_messages()
                session.generation(result.output, steps={"checked": "yes"})
        assert steplens.flush(60)
        """
    )
    check(client, "alone")
    check(client, "joined")
    assert client.status().sessions == 2
    assert [len(each.steps) for each in client.interactions(session_id="joined", version="v1")] == [0, 1, 0, 1]
