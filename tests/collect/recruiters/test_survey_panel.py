"""Entering from a survey company, and returning to it."""

CODES = {name: name.upper() for name in ("completed", "declined", "device", "withdrawn", "full")}


def test_a_panel_gets_its_id_back_in_its_own_addresses(host):
    urls = {
        f"{end}_url": f"https://panel.example/{end}?r={{id}}&c={{code}}"
        for end in ("completion", "screened", "full")
    }
    panel = {"id_parameter": "rid", **urls}
    host.start(recruit={"source": "panel", "participants": 1, "codes": CODES, "panel": panel})
    assert host.visitor(rid="no").leave("declined")["redirect"].endswith("screened?r=no&c=DECLINED")
    assert host.finish(host.visitor(RID="a+b/c="))["redirect"].endswith(
        "completion?r=a%2Bb%2Fc%3D&c=COMPLETED"
    )
    assert host.visitor(rid="late").consent()["redirect"].endswith("full?r=late&c=FULL")
    assert host.visitor(rid="a+b/c=").enter()["state"] == "taken"
    assert (
        host.start(recruit={"resume_by_id": True}).visitor(rid="a+b/c=").enter()["state"]
        == "session"
    )
