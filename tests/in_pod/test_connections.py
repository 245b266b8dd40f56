import asyncio

from rayserve_infra.in_pod import connections


def test_a_connection_is_closed_once_it_is_old_and_is_forgotten_later(monkeypatch):
    now, sent = [0], []
    monkeypatch.setattr(connections, "time", type("Clock", (), {"monotonic": lambda: now[0]}))

    async def app(scope, _, send):
        now[0] += scope["takes"]
        await send({"type": "http.response.start", "headers": [(b"Connection", b"keep-alive")]})

    async def send(message):
        sent.append(message["headers"])

    limit = connections.AgeLimit(app, 10)

    def closes(port, takes):
        asyncio.run(limit({"client": ["10.0.0.1", port], "takes": takes}, None, send))
        return sent[-1] == [(b"connection", b"close")]

    assert [closes(1, 0), closes(1, 9), closes(2, 1), closes(1, 0), closes(2, 0)] == [False, False, False, True, False]
    assert (closes(3, 1000), closes(4, 0), len(limit.opened)) == (True, False, 1)
