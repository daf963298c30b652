import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import modelzoo
from tests.server.running import serving

TOKEN = "a token of enough length"


def test_loopback_answers_only_to_its_own_names_and_pages(tmp_path):
    with serving([], tmp_path / "db", names=["bench.test"]) as client:
        own = client.base_url.netloc.decode()
        for headers, status in (
            ({"host": "localhost:1"}, 200),
            ({"host": "[::1]:1"}, 200),
            ({"host": "Bench.test", "origin": "https://bench.test"}, 200),
            ({"origin": f"http://{own}"}, 200),
            ({"host": "other.test"}, 400),
            ({"host": "localhost.other.test"}, 400),
            ({"host": "[oops"}, 400),
            ({"origin": "http://other.test"}, 403),
            ({"origin": "http://127.0.0.1:1"}, 403),
            ({"origin": "null"}, 403),
        ):
            assert client.get("/api/v1/predictions", headers=headers).status_code == status, headers
        with pytest.raises(InvalidStatus, match="403"):
            connect(f"ws://{own}/api/v1/live", origin="http://other.test", proxy=None)
        assert "script-src 'self';" in client.get("/").headers["content-security-policy"]


def test_a_token_guards_every_route_but_health_and_signing_in(tmp_path):
    with serving([], tmp_path / "db", TOKEN) as client:
        paths = client.get("/openapi.json", headers={"authorization": f"Bearer {TOKEN}"}).json()["paths"]
        routes = [(method, path) for path, methods in paths.items() for method in methods]
        routes += [("get", page) for page in ("/", "/docs", "/openapi.json", "/predictions/1", "/models/x/report")]
        wrong = {"authorization": "Bearer é".encode(), "cookie": f"modelzoo={TOKEN}"}
        assert [each for each in routes if client.request(*each, headers=wrong).status_code != 401] == [
            ("get", "/api/v1/health")
        ]
        with pytest.raises(InvalidStatus, match="403"):
            connect(f"ws://{client.base_url.netloc.decode()}/api/v1/live", proxy=None)
        assert client.get("/history", headers={"accept": "text/html"}).headers["location"] == "/login?next=/history"
        assert client.post("/login", data={"token": "guess"}).status_code == 401
        signed = client.post("/login", data={"token": TOKEN, "next": "//other.test"})
        assert signed.headers["location"] == "/other.test" and "HttpOnly" in signed.headers["set-cookie"]
        assert client.get("/api/v1/predictions").status_code == 200


@pytest.mark.parametrize(("token", "message"), [(None, "needs a token"), ("short", "at least 16 characters")])
def test_no_other_address_is_opened_without_a_good_token(token, message, tmp_path):
    with pytest.raises(modelzoo.UserError, match=message):
        modelzoo.serve(host="0.0.0.0", port=0, database=tmp_path / "db", token=token)
