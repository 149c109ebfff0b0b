"""Who may begin or continue a session."""

import duckrabbit as dr


def test_nobody_can_reach_another_participants_data(host, study):
    host.start(recruit={"source": "panel"})
    owner, other = host.visitor(id="1001"), host.visitor(id="1002")
    key = owner.consent()["resume"]
    own_key = other.consent()["resume"]
    owner.answer(1, 7)
    guesses = [
        {"id": "1001"},
        {"resume": owner.id},
        {"resume": f"{owner.id}.{own_key.split('.')[1]}"},
    ]
    for link in guesses:
        guesser = host.visitor(**link)
        assert {guesser.enter()["state"], guesser.consent()["state"]} <= {"taken", "bad_link"}
        assert guesser.answer(2).status_code == guesser.call("DELETE", "session").status_code == 401
    other.answer(1, 2)
    other.withdraw()
    assert dr.export_trials(study)[["participant", "response"]].to_numpy().tolist() == [
        [owner.id, "7"]
    ]
    assert host.visitor(resume=key).enter() == owner.session()
    assert owner.token not in host.dump()


def test_arriving_first_with_somebodys_id_gives_no_access_to_their_session(host):
    host.start(recruit={"source": "panel"})
    early, owner = host.visitor(id="1001"), host.visitor(id="1001")
    early.enter()
    owner.consent()
    assert early.enter()["state"] == early.consent()["state"] == "taken"
    assert early.call("GET", "session").status_code == 401


def test_a_preview_shows_the_list_of_any_slot(host, study):
    host.start(task={"positions": "per_participant"})
    real = [host.visitor().consent()["remaining"] for _ in range(2)]
    preview = host.visitor(preview=host.keys.preview, slot="1")
    assert preview.consent()["remaining"] == real[1] != real[0]
    preview.link["slot"] = "0"
    assert preview.enter()["state"] == "new_token"
