"""The explorer's page, driven in headless Chromium."""

import csv
import os
import re
from xml.etree import ElementTree

import pytest
from explorer_support import CHROMIUM, chromium, explorer, settle
from playwright.sync_api import expect
from support import T

import ifthen

pytestmark = pytest.mark.skipif(not CHROMIUM and "CI" not in os.environ, reason="needs Chromium on the PATH")
expect.set_options(timeout=60_000)

MODEL = "let x = 0.9 in [0, 1]\n" + T + "learn if A then C with probability x\nask Q(A)\n"
ANSWER = "#answers tbody tr:first-child td:last-child"


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    return tmp_path_factory.mktemp("page") / "mine.ifthen"


@pytest.fixture(scope="module")
def session(model_file):
    assert CHROMIUM, "CI must have Chromium"
    model_file.write_text(MODEL)
    with explorer(model_file) as server, chromium() as browser:
        yield server.address, browser.new_page(viewport={"width": 1366, "height": 768})


@pytest.fixture
def page(session, model_file):
    """The page as it first opens. A script error, or a request to any other address, fails the test."""
    (address, page), faults = session, []
    model_file.write_text(MODEL)
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "request": lambda request: request.url.startswith((address, "blob:")) or faults.append(request.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    page.set_default_timeout(60_000)
    page.goto(address)
    settle(page)
    yield page
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    page.evaluate("localStorage.clear(); Storage.prototype.setItem = () => {}")
    assert not faults


def shows(page, parameters=None, text=MODEL, **settings):
    expected = ifthen.parse(text).solve(parameters, **settings).answers()[0].posterior
    expect(page.locator(ANSWER)).to_have_text(f"{expected:.4f}")


def downloaded(page, file):
    page.click("#download")
    with page.expect_download() as started:
        page.click(f"[data-file='{file}']")
    path = started.value.path()
    return path.rename(path.with_name(started.value.suggested_filename))


def test_the_keyboard_reaches_a_slider_and_moves_everything(page):
    expect(page.locator(ANSWER)).to_have_text("0.3471")
    page.focus("#text")
    page.keyboard.press("Tab")
    for _ in range(30):
        page.keyboard.press("ArrowLeft")
    expect(page.locator(ANSWER)).to_have_text("0.4000")  # the prior already has P(C | A) = 0.6
    expect(page.locator("#learned")).to_contain_text("Q(C | A) = 0.6")
    expect(page.locator("#network title").nth(1)).to_have_text("A = true: prior 0.4, posterior 0.4")
    expect(page.locator("#curves circle title")).to_have_text("posterior: 0.4")
    expect(page.locator("#inferences tbody tr").first).to_have_text("MP A, so C0.36000.6000")
    page.click("#reset")
    expect(page.get_by_label("Value of x")).to_have_value("0.9")


def test_switches_and_side_by_side(page):
    page.select_option("#divergence", "hellinger")
    shows(page, divergence="hellinger")
    page.select_option("#reading", "material")
    shows(page, divergence="hellinger", reading="material")
    page.select_option("#compare", "reading")
    expect(page.locator("#curves circle")).to_have_count(3)
    expect(page.locator("#learned")).to_contain_text("Q(A and C) = 0.9 conjunction")

    page.select_option("#documents", "example:car-disabler")
    expect(page.locator("#keep_structure")).to_be_checked()
    page.uncheck("#keep_structure")
    shows(page, text=ifthen.examples.text("car-disabler"), keep_structure=False)


def test_a_mistake_is_underlined_and_a_conflict_is_highlighted(page):
    page.fill("#text", MODEL + 'ask Q(A) as "𝛼"; ask Q(Cc)')
    expect(page.locator("#lines .Error .marked")).to_have_text("Cc")
    expect(page.locator("#problem")).to_contain_text("There is no variable Cc")
    expect(page.locator("main")).to_have_class(re.compile("stale"))

    page.fill("#text", MODEL + "learn Q(C) = 0.5\nlearn Q(C | A) <= 0.5")
    expect(page.locator("#lines .Conflict")).to_have_text(
        ["learn if A then C with probability x", "learn Q(C | A) <= 0.5"]
    )
    expect(page.locator("#answers")).to_contain_text("no posterior")
    expect(page.locator("#curves")).to_contain_text("gap")
    page.get_by_label("Value of x").fill("0.4")
    expect(page.locator("#problem")).to_be_empty()
    expect(page.locator("#lines .marked")).to_have_count(0)


def test_edits_survive_a_reload_and_the_file_changes_only_when_asked(page, model_file):
    text = MODEL.replace("P(A) = 0.4", "P(A) = 0.7")
    page.get_by_label("Value of x").fill("0.25")
    page.fill("#text", text)
    page.reload()
    shows(page, {"x": 0.25}, text)
    page.select_option("#documents", "example:ski-trip")
    expect(page.locator(ANSWER)).to_have_text("0.4199")
    page.select_option("#documents", "file:mine.ifthen")
    expect(page.locator("#text")).to_have_value(text)

    page.click("#revert")
    expect(page.locator("#text")).to_have_value(MODEL)
    page.press("#text", "ControlOrMeta+z")
    expect(page.locator("#text")).to_have_value(text)
    page.click("#rewrite")
    expect(page.locator("#text")).to_have_value(text := text.replace("0.9", "0.25"))

    page.once("dialog", lambda dialog: dialog.dismiss())
    page.click("#save")
    settle(page)
    assert model_file.read_text() == MODEL
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("#save")
    expect(page.locator("#notice")).to_have_text("Saved mine.ifthen.")
    assert model_file.read_text() == text


def test_a_late_reply_never_overwrites_a_newer_one(page):
    """The first request about a move is held back until the second is on the page."""
    page.evaluate("""() => {
      const real = fetch;
      window.fetch = async (url, { signal, ...options }) => {
        const response = await real(url, options);
        if (!url.endsWith("view") || window.release) return response;
        const reply = await response.json();
        await new Promise((resolve) => (window.release = resolve));
        return { headers: response.headers, json: async () => reply };
      };
    }""")
    page.get_by_label("Value of x").fill("0.1")
    page.wait_for_function("() => Boolean(window.release)")
    page.get_by_label("Value of x").fill("0.8")
    shows(page, {"x": 0.8})
    page.evaluate("() => new Promise((resolve) => setTimeout(resolve, 50, release()))")
    assert "Q(C | A) = 0.8" in page.inner_text("#learned")


def test_a_counterexample_sets_the_sliders(page):
    page.fill("#text", MODEL + "claim Q(C) > P(C)")
    expect(page.locator("#claims .refuted")).to_be_visible()
    x = float(re.search(r"x = ([\d.]*\d)", page.inner_text("#claims button"))[1])
    page.click("#claims button")
    shows(page, {"x": x})
    assert float(page.get_by_label("Value of x").input_value()) == x <= 0.6


def test_the_inferences_follow_the_chosen_conditional(page):
    page.select_option("#conditional", "other")
    page.fill("#antecedent", "C")
    page.fill("#consequent", "A")
    endorsed = ifthen.parse(MODEL).arguments("C", "A").endorsements
    expect(page.locator("#inferences td:last-child")).to_have_text(
        [f"{value:.4f}" for value in endorsed.values()]
    )


def test_downloads(page):
    page.get_by_label("Value of x").fill("0.75")
    shows(page, {"x": 0.75})
    assert downloaded(page, "model.ifthen").read_text() == MODEL
    assert "x = 0.75" in downloaded(page, "curves.svg").read_text()
    assert (
        ElementTree.parse(downloaded(page, "network.svg")).getroot().tag == "{http://www.w3.org/2000/svg}svg"
    )
    assert downloaded(page, "network.png").read_bytes().startswith(b"\x89PNG")
    assert "x,0.75,0.75" in downloaded(page, "numbers.csv").read_text()
    revised = downloaded(page, "revised.bif")
    assert revised.name == "mine-revised.bif"
    assert ifthen.load(revised).solve().ask("Q(C | A)") == pytest.approx(0.75)


def test_a_table_is_opened_revised_by_a_click_and_downloaded(page, tmp_path):
    (tmp_path / "people.csv").write_text("Sex,Age\nfemale,young\nmale,young\nmale,old\nmale,old\n")
    page.set_input_files("#files", tmp_path / "people.csv")
    page.click("#network [data-event='Sex = female']")
    page.get_by_label("Value of p1").fill("0.5")
    expect(page.locator("#learned")).to_contain_text("Q(Sex = female) = 0.5")
    with downloaded(page, "revised.csv").open(encoding="utf-8-sig") as file:
        weights = [float(row["new_weight"]) for row in csv.DictReader(file)]
    assert [weight / sum(weights) for weight in weights] == pytest.approx([1 / 2, 1 / 6, 1 / 6, 1 / 6])


def test_a_missing_prior_can_be_supplied_and_its_names_stay_text(page, tmp_path):
    name, state, file = "<img src=x onerror=alert(1)>", "</text><b>'&amp;", "<i>.xmlbif"
    ifthen.parse(f'var "{name}": "{state}", plain; prior uniform').solve().save(tmp_path / file)
    event = f'"{name}" = "{state}"'
    page.fill("#text", f'prior "{file}"\nlet x = 0.7\nlearn Q({event}) = x\nclaim Q({event}) > 0.5')
    expect(page.locator("#problem")).to_contain_text(f"There is no file {file}")
    page.set_input_files("#files", tmp_path / file)
    for panel in ("answers", "learned", "network", "curves", "claims"):
        expect(page.locator(f"#{panel}")).to_contain_text(event)
    expect(page.locator("body :is(b, i, img[src=x])")).to_have_count(0)
    assert name in "".join(ElementTree.parse(downloaded(page, "network.svg")).getroot().itertext())


def test_the_page_stays_usable_after_text_that_is_too_long(page):
    page.evaluate("""() => {
      const box = document.querySelector("#text");
      box.style.display = document.querySelector("#lines").style.display = "none";
      box.value = "#".repeat(2 ** 20 + 1);
      box.dispatchEvent(new Event("input"));
    }""")
    expect(page.locator("#problem")).to_contain_text("limit is 1,048,576")
    page.evaluate("""() => Object.assign(document.querySelector("#text"), { value: "", style: "" })""")
    page.fill("#text", text := MODEL.replace("0.9", "0.2"))
    shows(page, text=text)
