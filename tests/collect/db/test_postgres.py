"""What only PostgreSQL does. Most other tests of the server run on it too."""

import psycopg
import pytest
from visitors import configure

import duckrabbit as dr


@pytest.fixture
def url(postgres_url, study):
    """Give the study an empty PostgreSQL database, and return its URL."""
    configure(study, hosting={"database": postgres_url})
    return postgres_url


def test_answers_outlive_a_crash_of_postgres_and_the_server_goes_on(host, study, postgres, url):
    visitor = host.start().visitor()
    visitor.consent()
    visitor.answer(1, 4)
    postgres.crash()
    try:
        assert visitor.answer(2, 5).status_code == 503
        with pytest.raises(dr.UserError, match="Cannot use the database postgresql://lab@"):
            dr.export_trials(study)
    finally:
        postgres.start()
    assert visitor.answer(2, 5).json() == {"first": True}
    (study / "study.yaml").unlink()
    assert dr.export_trials(study, exclusions=False, database=url)["response"].tolist() == [
        "4",
        "5",
    ]


def test_a_password_stays_out_of_the_file_and_out_of_messages(study, url, monkeypatch):
    secret = url.replace("lab@", "lab:hunter2@") + "_missing"
    configure(study, hosting={"database": secret})
    with pytest.raises(dr.UserError, match="PGPASSWORD"):
        dr.export_trials(study)
    configure(study, hosting={"database": "$STUDY_DATABASE"})
    with pytest.raises(dr.UserError, match="variable STUDY_DATABASE must be set"):
        dr.export_trials(study)
    monkeypatch.setenv("STUDY_DATABASE", secret)
    with pytest.raises(dr.UserError, match="Cannot use the database") as refusal:
        dr.export_trials(study)
    assert "hunter2" not in str(refusal.value)


def test_data_are_never_split_between_two_databases(host, postgres_url):
    host.start().visitor().consent()
    with pytest.raises(dr.UserError, match="belong in one place"):
        host.start(hosting={"database": postgres_url})


def test_somebody_elses_database_is_left_alone(host, url):
    with psycopg.connect(url) as db:
        db.execute("CREATE TABLE answers (other int)")
    with pytest.raises(dr.UserError, match="tables that duckrabbit did not make"):
        host.start()
