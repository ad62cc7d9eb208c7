"""Where requests and keys go."""

import pytest

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.llm.address import locate
from testbed.loopback import Loopback, Response, ask_text, completion, error

KEY = "sk-the-users-own-openai-key"


@pytest.fixture(autouse=True)
def account(_no_account_and_short_waits, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    for variable in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(variable, "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: private\nAuthorization: private")


@pytest.mark.parametrize(
    ("url", "gets_key"),
    [
        ("https://api.openai.com/v1", True),
        (" HTTPS://API.openai.com:443/v1/ ", True),
        ("https://eu.api.openai.com/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://other.example/api.openai.com", False),
        ("https://api.openai.com@other.example/v1", False),
    ],
)
def test_the_openai_key_is_meant_for_openai_alone(url, gets_key):
    assert (locate(url).authorization == f"Bearer {KEY}") == gets_key


@pytest.mark.parametrize(
    ("host", "here"),
    [("localhost", True), ("127.0.0.2", True), ("[::1]", True), ("192.0.2.1", False), ("localhost.example", False)],
)
def test_only_loopback_counts_as_this_machine(host, here):
    assert locate(f"http://{host}:8000/v1").on_this_machine == here


def test_another_server_learns_nothing_of_the_openai_account(server):
    ask_text("Hello", "seer", base_url=server.url)
    headers = server.requests[0].headers
    assert "authorization" not in headers and "private" not in str(headers)


def test_the_users_own_base_url_gets_the_key_and_the_organisation(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url + "/")
    ask_text("Hello", "seer")
    with Loopback() as other:
        ask_text("Hello", "seer", base_url=other.url)
    headers = server.requests[0].headers
    assert (headers["authorization"], headers["openai-organization"]) == (f"Bearer {KEY}", "private")
    assert "authorization" not in other.requests[0].headers


def test_a_named_key_is_sent_and_never_shown(server, monkeypatch):
    monkeypatch.setenv("THEIRS", "their-long-secret-key\n")
    server.script = [completion("You sent their-long-secret-key."), error(401, "Wrong key: their-long-secret-key")]
    assert ask_text("Hello", "seer", base_url=server.url, api_key_env="THEIRS") == "You sent [hidden]."
    with pytest.raises(Manga109StoryError, match=r"Wrong key: \[hidden\]"):
        ask_text("Hello", "seer", base_url=server.url, api_key_env="THEIRS")
    assert server.requests[0].headers["authorization"] == "Bearer their-long-secret-key"


@pytest.mark.parametrize(
    "arguments",
    [("http://localhost/v1", "sk-secret"), ("ftp://me:secret@localhost", None), ("http://me:1/secret@x", None)],
)
def test_a_secret_typed_in_the_wrong_place_is_not_repeated(arguments):
    with pytest.raises(UsageError) as raised:
        locate(*arguments)
    assert "secret" not in str(raised.value)


def test_credentials_in_an_address_are_used_but_not_kept_in_it(server):
    url = server.url.replace("//", "//me:p%40ss@") + "?key=token"
    ask_text("Hello", "seer", base_url=url)
    assert server.requests[0].headers["authorization"] == "Basic bWU6cEBzcw=="
    assert server.requests[0].path.endswith("?key=token")
    assert locate(url).url == server.url and "token" not in repr(locate(url))


def test_a_redirect_is_not_followed(server):
    with Loopback() as other:
        server.answer = Response("", 307, {"Location": f"{other.url}/chat/completions"})
        with pytest.raises(Manga109StoryError, match="redirects"):
            ask_text("Hello", "seer", base_url=server.url)
    assert not other.requests


def test_loopback_never_goes_through_a_proxy(server, monkeypatch):
    with Loopback() as proxy:
        for variable in ("http_proxy", "all_proxy"):
            monkeypatch.setenv(variable, proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        ask_text("Hello", "seer", base_url=server.url)
    assert len(server.requests) == 1
