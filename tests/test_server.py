import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
import tiny
from fastapi.testclient import TestClient

from albert_qa import Answer, Reader, read_examples
from albert_qa.apps import batching, server


@pytest.fixture(scope="module")
def client(tiny_model):
    with TestClient(server.make_app(Reader.load(tiny_model))) as client:
        yield client


def test_32_clients_get_the_answers_of_one():
    examples = read_examples(tiny.SAMPLE_TRAIN) + read_examples(tiny.SAMPLE_DEV)
    bodies = [{"question": e.question, "context": e.context} for e in examples * 2][:32]
    with tiny.served() as address, httpx2.Client(timeout=300, trust_env=False) as http:

        def ask(body):
            return http.post(f"{address}/answer", json=body).raise_for_status().json()

        alone = list(map(ask, bodies))
        with ThreadPoolExecutor(32) as pool:
            assert list(pool.map(ask, bodies)) == alone
    assert list(alone[0]) == ["text", "start", "end", "confidence"]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"question": " ", "context": "Ida"}', 422, "the question is blank"),
        (b'{"question": "Who?"}', 422, "context"),
        (b'{"question": 4, "context": ""}', 422, "question"),
        (b'{"question": ', 422, "JSON"),
        (b" " * (server.MAX_BODY_BYTES + 1), 413, "10,000,000 bytes"),
        ([b" " * 6_000_000] * 2, 413, "10,000,000 bytes"),
    ],
    ids=range(6),
)
def test_a_bad_request_gets_its_cause(client, body, status, cause):
    content = iter(body) if isinstance(body, list) else body
    reply = client.post(
        "/answer", content=content, headers={"content-type": "application/json"}
    )
    assert reply.status_code == status
    assert cause in reply.json()["detail"]


def test_half_a_surrogate_pair_is_answered(client):
    body = json.dumps({"question": "Who?", "context": "Ida\ud83d baked it."})
    reply = client.post(
        "/answer", content=body, headers={"content-type": "application/json"}
    )
    assert reply.status_code == 200


def test_health_and_openapi(client):
    assert client.get("/health").json()["status"] == "ok"
    responses = client.get("/openapi.json").json()["paths"]["/answer"]["post"][
        "responses"
    ]
    assert {"200", "413", "503"} <= responses.keys()
    assert client.get("/docs").status_code == 404


class Gated:
    """Answers once it is let go, and fails on one context."""

    def __init__(self):
        self.entered, self.gate, self.sizes = threading.Event(), threading.Event(), []

    def predict(self, examples):
        self.entered.set()
        self.gate.wait(60)
        self.sizes.append(len(examples))
        if any(example.context == "bad" for example in examples):
            raise ValueError
        return {e.id: Answer(e.context, 0, 1, 1.0) for e in examples}


def test_a_full_queue_gets_503_and_the_waiting_are_answered_together(monkeypatch):
    monkeypatch.setattr(batching, "MAX_WAITING", 3)
    reader = Gated()
    with TestClient(server.make_app(reader)) as client, ThreadPoolExecutor(5) as pool:

        def ask():
            reply = client.post("/answer", json={"question": "Who?", "context": "a"})
            reader.gate.set()  # only the refusal can come first
            return reply.status_code

        replies = [pool.submit(ask)]
        reader.entered.wait(60)
        replies += [pool.submit(ask) for _ in range(4)]
        assert sorted(reply.result() for reply in replies) == [200] * 4 + [503]
    assert reader.sizes == [1, 3]


def test_one_failing_request_costs_no_other_its_answer():
    async def ask_all():
        (reader := Gated()).gate.set()
        batcher = batching.Batcher(reader)
        asked = [batcher.answer("Who?", context) for context in ("a", "bad", "c")]
        gathered = asyncio.gather(*asked, return_exceptions=True)
        worker = asyncio.create_task(batcher.run())
        results = await gathered
        worker.cancel()
        return results

    first, failed, last = asyncio.run(ask_all())
    assert (first.text, type(failed), last.text) == ("a", ValueError, "c")
