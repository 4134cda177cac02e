from steplens.storage.answers import Answers
from tests.support.telemetry import bad_session, good_session


def test_a_question_is_asked_once_until_the_rows_change():
    answers, rows = Answers(), iter(["first", "other", "second"])
    assert [answers.recall(question, rows.__next__) for question in "aaba"] == ["first", "first", "other", "first"]
    answers.forget()
    assert answers.recall("a", rows.__next__) == "second"


def test_an_answer_that_a_write_overtook_is_not_kept():
    answers = Answers()

    def read_during_a_write():
        answers.forget()
        return "old"

    answers.recall("a", read_during_a_write)
    assert answers.recall("a", lambda: "new") == "new"


def test_a_reader_cannot_change_what_the_next_one_gets():
    answers = Answers()
    for _ in range(3):
        rows = answers.recall("a", lambda: [1])
        assert rows == [1]
        rows.clear()


def test_an_answer_too_large_to_keep_is_still_given():
    answers, large = Answers(), "x" * 2**26
    assert answers.recall("a", lambda: large) == large
    assert answers.recall("a", lambda: "asked again") == "asked again"


def test_every_kind_of_write_shows_in_the_next_read(client):
    def read():
        client.wait_until_scored()
        listed = {each.session_id: each.verdict for each in client.sessions()}
        steps = {each.session_id for each in client.interactions()}
        assert steps == listed.keys()
        assert sum(each.sessions for each in client.stats()) == client.status().sessions == len(listed)
        return listed

    assert read() == {}
    client.log([good_session("a"), bad_session("b")])
    assert read() == {"a": "good", "b": "bad"}
    client.annotate("a", verdict="bad")
    assert read() == {"a": "bad", "b": "bad"}
    client.request("DELETE", "/v1/sessions/b")
    assert read() == {"a": "bad"}
