from steplens.schemas.judge import JudgeStatus
from tests.support.judging import session
from tests.support.model import Model
from tests.support.server import Server
from tests.support.waiting import until


def test_two_servers_pay_for_each_call_once(tmp_path, installation):
    with Model() as model:
        settings = installation | model.server_settings(automatic=False)
        with (
            Server(tmp_path / "a", **settings) as first,
            Server(tmp_path / "b", **settings) as second,
            second.client() as client,
        ):
            client.log([session(f"s{number}") for number in range(12)])
            client.wait_until_scored()
            for server in (first, second):
                server.http.post("/v1/rescore").raise_for_status()
            until(lambda: not client.get(JudgeStatus, "/v1/judge").owed)
            assert client.get(JudgeStatus, "/v1/judge").spent.calls == len(model.requests) == 36
