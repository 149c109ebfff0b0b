import pytest
from helpers import Server
from postgres import Postgres
from prolific_mock import TOKEN, MockProlific
from visitors import Host, configure


@pytest.fixture
def server(study):
    """A server for the study, not yet started, so that a test can edit the study first."""
    server = Server(study)
    yield server
    if server.process:
        server.stop()


@pytest.fixture
def host(study):
    """The study's application inside this process, which starts much faster than `server`."""
    host = Host(study)
    yield host
    host.stop()


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    with postgres.database() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def either_database(request, study):
    """Run the test once on each database."""
    if request.param == "postgresql":
        configure(study, hosting={"database": request.getfixturevalue("postgres_url")})
    return request.param


@pytest.fixture(autouse=True)
def prolific(monkeypatch):
    """Every test has the mock in Prolific's place, so none can reach the real service."""
    with MockProlific() as mock:
        monkeypatch.setenv("PROLIFIC_API_URL", mock.url)
        monkeypatch.setenv("PROLIFIC_API_TOKEN", TOKEN)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield mock
