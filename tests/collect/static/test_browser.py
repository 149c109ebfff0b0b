"""The participant's way through a study, in real Chromium, against the real server."""

import json

import numpy as np
import pandas as pd
import pytest
from browsing import begin, click, enlarged, finished, on_screen, type_answers, wait_for
from playwright.sync_api import expect
from visitors import configure

import duckrabbit as dr

pytest_plugins = ["browser_fixtures"]


def responses(study):
    return "".join(dr.export_trials(study)["response"])


def test_a_person_takes_the_study_and_finds_their_answers_in_the_report(page, site, study, run):
    begin(page, site(study))
    catch = {enlarged(path, 8).tobytes(): path.parent.name for path in study.glob("catch/*/*.png")}
    seen, given = [], []
    for number in range(1, 11):
        wait_for(page, number)
        seen += on_screen(page)
        given.append(catch.get(seen[-1].tobytes(), str(number - 1)))
        if number % 2:
            page.keyboard.press(given[-1])
        else:
            click(page, given[-1])
    participant = finished(page)
    expect(page.get_by_text("Your completion code")).to_be_visible()
    expect(page.get_by_text("lie between two classes")).to_be_visible()

    assert run("export", study, "--out", "trials.csv").exit_code == 0
    table = pd.read_csv("trials.csv", dtype={"response": str})
    assert table["response"].tolist() == given
    assert table["input"].tolist() == ["keyboard", "mouse"] * 5
    assert set(table["participant"]) == {participant}
    assert set(table["kind"]) == {"human"}
    assert table["excluded"].isna().all()
    assert table["rt_ms"].gt(0).all()
    assert json.loads(table["options"][0]) == list("0123456789")
    for screen, file in zip(seen, table["image_file"], strict=True):
        assert np.array_equal(screen, enlarged(file, 8))

    assert run("analyze", "trials.csv", "--out", "report").exit_code == 0
    assert participant in (study.parent / "report" / "report.html").read_text(encoding="utf-8")


def test_a_reload_resumes_the_same_list_and_logs_the_gap(page, site, study):
    begin(page, site(study))
    type_answers(page, "012")
    wait_for(page, 4)
    [before] = on_screen(page)
    page.reload()
    click(page, "Continue")
    wait_for(page, 4)
    assert np.array_equal(on_screen(page)[0], before)
    type_answers(page, "3456789", first=4)
    participant = finished(page)
    page.reload()
    assert finished(page) == participant
    assert responses(study) == "0123456789"
    table = dr.export_trials(study)
    assert (
        table.query("resumed")["trial"].tolist()
        == table.query("gap_ms > 0")["trial"].tolist()
        == [4]
    )


def test_unsent_answers_outlive_a_reload(page, site, study):
    page.route("**/answer", lambda route: route.abort())
    begin(page, url := site(study))
    type_answers(page, "987")
    expect(page.get_by_role("status")).to_contain_text("Waiting for the study's server")
    page.goto("about:blank")
    assert responses(study) == ""
    page.unroute("**/answer")
    page.goto(url)
    click(page, "Continue")
    wait_for(page, 4)
    assert responses(study) == "987"


def test_a_proxy_that_says_ok_is_no_receipt(page, site, study):
    page.route("**/answer", lambda route: route.fulfill(json={"welcome": "to the hotel"}), times=2)
    begin(page, site(study))
    type_answers(page, "0123456789")
    finished(page)
    assert responses(study) == "0123456789"


def test_the_code_and_the_way_back_wait_for_a_server_that_was_killed(page, server, study):
    panel = {"completion_url": "https://panel.example/done?id={id}"}
    configure(study, recruit={"source": "panel", "panel": panel})
    begin(page, server.start().url + "?id=abc")
    type_answers(page, "0123456")
    wait_for(page, 8)
    page.wait_for_function(
        "() => performance.getEntriesByType('resource').some((e) => e.name.includes('trials/10/'))"
    )
    server.stop()
    type_answers(page, "789", first=8)
    expect(page.get_by_text("Saving your answers")).to_be_visible()
    expect(page.get_by_role("status")).to_be_visible()
    assert page.locator("dd, main a").count() == 0
    server.start()
    finished(page)
    assert page.locator("main a").get_attribute("href") == "https://panel.example/done?id=abc"
    assert responses(study) == "0123456789"


def test_a_second_tab_is_the_same_person_and_catches_up(page, site, study):
    begin(page, url := site(study))
    other = page.context.new_page()
    other.on("dialog", lambda dialog: dialog.accept())
    other.goto(url)
    click(other, "Start")
    wait_for(other, 1)
    page.bring_to_front()
    type_answers(page, "111")
    other.bring_to_front()
    expect(other.get_by_text("in another tab")).to_be_visible()
    other.keyboard.press("9")
    click(other, "Continue")
    expect(other.get_by_text("Welcome back")).to_be_visible()
    click(other, "Continue")
    type_answers(other, "2" * 7, first=4)
    finished(other)
    assert responses(study) == "1112222222"


def test_the_link_in_the_footer_goes_on_in_another_browser(page, open_page, site, study):
    begin(page, site(study))
    type_answers(page, "111")
    wait_for(page, 4)
    page.get_by_role("link", name="Continue elsewhere").click()
    page.keyboard.press("9")
    other = open_page()
    other.goto(page.locator("dialog .address").inner_text())
    click(other, "Continue")
    type_answers(other, "2" * 7, first=4)
    finished(other)
    assert responses(study) == "1112222222"


def test_a_slow_double_click_and_a_held_key_each_answer_once(page, site, study):
    begin(page, site(study))
    wait_for(page, 1)
    # The second click is made inside the page, just after the next image appears.
    page.evaluate("""() => new MutationObserver((_, observer) => {
        if (!document.querySelector("[data-trial='2']")) return;
        observer.disconnect();
        const second = new PointerEvent("click", {detail: 2});
        window.clicked = document.querySelector(".options button").dispatchEvent(second);
    }).observe(document.body, {attributes: true, subtree: true})""")
    click(page, "0")
    wait_for(page, 2)
    assert page.evaluate("window.clicked")
    page.keyboard.down("4")
    wait_for(page, 3)
    page.keyboard.down("4")
    page.keyboard.up("4")
    type_answers(page, "5" * 8, first=3)
    finished(page)
    assert responses(study) == "04" + "5" * 8


def test_the_next_person_at_one_computer_starts_afresh(page, site, study):
    begin(page, url := site(study))
    type_answers(page, "12")
    begin(page, url + "?new")
    type_answers(page, "3" * 10)
    finished(page)
    by_person = dr.export_trials(study).groupby("participant")["response"].sum()
    assert sorted(by_person) == ["12", "3" * 10]


def test_declining_records_nothing_and_text_stays_text(page, site, study):
    title = "<b>Bold</b> & <script>x()</script>"
    page.goto(site(study, title=title, recruit={"codes": {"declined": "NOTHANKS"}}))
    click(page, "No, thank you")
    expect(page.get_by_text("Nothing was recorded")).to_be_visible()
    expect(page.get_by_role("heading")).to_have_text(title)
    expect(page.locator("dd")).to_have_text("NOTHANKS")
    assert dr.check_study(study).participants_so_far == 0


@pytest.mark.parametrize("answered", [3, 10])
def test_a_closed_tab_keeps_the_answers_and_withdrawal_deletes_them(page, site, study, answered):
    begin(page, url := site(study))
    type_answers(page, "7" * answered)
    page.goto("about:blank")
    page.goto(url)
    page.get_by_role("link", name="Withdraw").click()
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert responses(study) == "7" * answered

    page.get_by_role("link", name="Withdraw").click()
    click(page, "Delete my answers and leave")
    expect(page.get_by_text("your answers have been deleted")).to_be_visible()
    assert responses(study) == ""
    assert not [key for key in page.evaluate("Object.keys(localStorage)") if "identity" not in key]
    page.reload()
    expect(page.get_by_text("your answers have been deleted")).to_be_visible()


def test_a_full_study_and_a_bad_link_say_so(page, open_page, site, study):
    url = site(study, recruit={"source": "panel", "participants": 1})
    page.goto(url)
    expect(page.get_by_text("This link does not work")).to_be_visible()
    begin(page, url + "?id=first")
    late = open_page()
    late.goto(url + "?id=second")
    click(late, "I agree to take part")
    expect(late.get_by_text("no place left")).to_be_visible()


def test_signs_of_a_program_are_flagged_and_it_may_still_finish(page, site, study):
    begin(page, site(study, catch={"count": 0}))
    wait_for(page, 1)
    page.evaluate("document.querySelector('.lure').click()")
    page.evaluate("document.querySelector('.options button').click()")
    type_answers(page, "12345", first=2)
    finished(page)
    table = dr.export_trials(study)
    assert table["flags"][0] == "automated browser; used a hidden control; scripted input"
    assert table["input"].tolist() == ["script"] + ["keyboard"] * 5
    assert set(table["excluded"]) == {""}
