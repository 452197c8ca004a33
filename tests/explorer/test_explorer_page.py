"""The explorer's page, in headless Chromium and Firefox."""

import csv
import os
import re
import sqlite3
from contextlib import closing
from importlib.resources import files
from xml.etree import ElementTree

import numpy as np
import pytest
from explorer_support import browsing, eventually, explorer, programs
from support import T

import ifthen

MODEL = "let x = 0.9 in [0, 1]\n" + T + "learn if A then C with probability x\nask Q(A)\n"
ANSWER = "#answers table:first-child tbody tr:first-child td:last-child"
BOX = "[aria-label='Value of x']"
PEOPLE = "Sex,Age,income\nfemale,young,10\nmale,young,\nmale,old,35\nmale,old,60\n"


@pytest.fixture(scope="module")
def folder(browser, tmp_path_factory):
    return tmp_path_factory.mktemp("page")


@pytest.fixture(scope="module")
def server(folder, tmp_path_factory):
    with explorer(folder / "mine.ifthen", state=(state := tmp_path_factory.mktemp("state"))) as process:
        process.drafts = state / "drafts.sqlite"
        yield process


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    if not programs(request.param) and "CI" not in os.environ:
        pytest.skip(f"needs {request.param} and its driver on the PATH")
    with browsing(request.param, tmp_path_factory.mktemp("downloads")) as page:
        page.faults = []
        page.driver.script.add_javascript_error_handler(lambda error: page.faults.append(error.text))
        yield page


@pytest.fixture
def page(browser, server, folder):
    """The page as it first opens. An error in a script, or a request to any other address, fails the test."""
    for path in folder.glob("*.*"):
        path.unlink()
    (folder / "mine.ifthen").write_text(MODEL)
    with closing(sqlite3.connect(server.drafts)) as drafts:
        drafts.executescript("DROP TABLE IF EXISTS drafts; DROP TABLE IF EXISTS controls")
    browser.visit(server.address)
    yield browser
    elsewhere = (
        "return performance.getEntriesByType('resource').filter((e) => !e.name.startsWith(location.origin))"
    )
    assert not browser.run(elsewhere)
    browser.call("session", "({ session }) => session.draft.forget()")
    browser.run("sessionStorage.clear()")
    browser.driver.get("about:blank")
    faults, browser.faults[:] = list(browser.faults), []
    assert not faults


def answer(text=MODEL, parameters=None, **settings):
    return f"{ifthen.parse(text).solve(parameters, **settings).answers()[0].posterior:.4f}"


def shows(page, text=MODEL, parameters=None, **settings):
    eventually(lambda: page.text(ANSWER), answer(text, parameters, **settings))


def weights(page):
    with page.download("revised.csv").open(encoding="utf-8-sig") as file:
        found = np.array([float(row["new_weight"]) for row in csv.DictReader(file)])
    return found / found.sum()


def open_state(page, quantity):
    page.settle()
    page.point(f"#network [data-quantity='{quantity}']").click().perform()
    page.element("#offers")


# Work is never lost


def test_work_survives_a_restart_and_the_renaming_of_its_file(browser, tmp_path):
    (old := tmp_path / "old.ifthen").write_text(MODEL)
    (given := tmp_path / "given.txt").write_text("P(G) = 0.5\n")
    with explorer(old, state=tmp_path / "state") as first:
        browser.visit(first.address)
        browser.type("ask Q(C) # mine")
        browser.give(given)
        browser.shows("#network", "G = true")
        browser.type("# about the given file")
        browser.click("#new")
        eventually(lambda: "What is learned" in browser.model)
        browser.type("# never saved")
        browser.kept()
    browser.shows("#warning", "does not answer")
    with explorer(old.rename(tmp_path / "new.ifthen"), state=tmp_path / "state") as second:
        browser.visit(second.address)
        assert browser.model == MODEL + "ask Q(C) # mine"
        browser.click("#undo")
        assert MODEL in browser.model and "# mine" not in browser.model
        assert browser.texts("optgroup[label='Your models'] option") == [
            "new.ifthen",
            "given.txt",
            "Untitled",
        ]
        browser.switch_to(browser.value("option[value^='new:']"))
        assert browser.model.endswith("# never saved")
        browser.give(given)
        eventually(lambda: browser.model, "P(G) = 0.5\n# about the given file")
        browser.driver.get("about:blank")


def test_two_tabs_never_overwrite_each_other(page, server):
    tabs, first = page.driver.switch_to, page.driver.current_window_handle
    tabs.new_window("tab")
    page.visit(server.address)
    second = page.driver.current_window_handle
    tabs.window(first)
    page.type("# first")
    page.kept()
    tabs.window(second)
    page.fill(BOX, "0.25")
    shows(page, parameters={"x": 0.25})
    page.shows("#warning", "changed in another tab")
    page.type("# second")
    page.shows("#notice", "a copy of its own")
    page.kept()
    page.reload()
    assert page.model == MODEL + "# second"
    assert page.texts("option[value^=file]") == ["mine.ifthen", "mine.ifthen (copy)"]
    # A draft that is kept would be in the next browser's menu.
    page.call("session", "({ session }) => session.draft.forget()")
    page.driver.close()
    tabs.window(first)
    page.reload()
    assert page.model == MODEL + "# first"


def test_undo_and_switches_belong_to_one_model(page):
    own = page.value("#documents")
    page.focus("#text")
    page.press("CONTROL+END", "UP", "SHIFT+END", "DELETE")
    page.choose("#divergence", "hellinger")
    page.shows("#moved", "Unlike the text: divergence hellinger")
    page.switch_to("example:judy-benjamin")
    other = page.model
    page.focus("#text")
    page.press("CONTROL+z")
    assert page.model == other and page.value("#divergence") == "kl" and not page.text("#differences")
    page.switch_to(own)
    assert "ask" not in page.model
    page.focus("#text")
    page.press("CONTROL+z")
    shows(page, divergence="hellinger")
    page.click("#reset")
    shows(page)


def test_what_is_saved_or_downloaded_is_what_is_shown(page, folder):
    path = folder / "mine.ifthen"
    page.fill(BOX, "1/3")
    page.choose("#divergence", "chi2")
    shows(page, parameters={"x": 1 / 3}, divergence="chi2")
    assert answer(page.download("model.ifthen").read_text()) == page.text(ANSWER)
    assert "x = 0.3333" in page.download("curves.svg").read_text()
    assert page.download("network.png").read_bytes().startswith(b"\x89PNG")
    revised = page.download("revised.bif")
    assert revised.name == "mine-revised.bif"
    assert ifthen.load(revised).solve().ask("Q(C | A)") == pytest.approx(1 / 3)
    assert path.read_text() == MODEL

    page.press("CONTROL+s")
    page.shows("#notice", "Saved mine.ifthen.")
    assert path.read_text() == page.model == MODEL.replace("0.9", "1/3") + "divergence chi2\n"

    page.type("# mine")
    path.write_text(theirs := MODEL + "# by another program\n")
    page.click("#save")
    page.shows("dialog", "has been changed")
    page.answer("Cancel")
    page.click("#revert")
    eventually(lambda: page.model, theirs)
    page.click("#undo")
    assert "chi2" in page.model and path.read_text() == theirs


def test_an_opened_model_finds_its_files_and_is_saved_with_them(page, folder, tmp_path):
    ifthen.parse(T).solve().save(tmp_path / "a.bif")
    (model := tmp_path / "far.ifthen").write_text('prior "nets/a.bif"\nask Q(C)\n')
    page.give(model, tmp_path / "a.bif")
    eventually(lambda: page.text(ANSWER), "0.3600")
    model.write_text('prior "nets/a.bif"\nask Q(not C)\n')
    page.give(model, through="#revert")
    eventually(lambda: page.text(ANSWER), "0.6400")
    page.click("#save")
    page.fill("#dialog-text", "mine")
    page.press("ENTER")
    page.shows("dialog[open]", "mine.ifthen already exists")
    page.answer("Cancel")
    page.click("#save-as")
    page.answer("Save")
    page.shows("#notice", "Saved far.ifthen, with a.bif beside it.")
    assert ifthen.load(folder / "far.ifthen").solve().answers()[0].posterior == pytest.approx(0.64)
    page.type("# more")
    page.click("#save")
    eventually(lambda: (folder / "far.ifthen").read_text().endswith("# more"))
    assert (folder / "mine.ifthen").read_text() == MODEL


def test_the_page_and_its_downloads_follow_the_files(page, folder):
    ifthen.parse("P(A) = 0.25").solve().save(folder / "prior.bif")
    (folder / "mine.ifthen").write_text('prior "prior.bif"\nask Q(A)')
    eventually(lambda: page.text(ANSWER), "0.2500")
    ifthen.parse("P(A) = 0.875").solve().save(folder / "prior.bif")
    assert ifthen.load(page.download("revised.bif")).solve().ask("Q(A)") == 0.875
    assert page.text(ANSWER) == "0.8750"


# Controls


def test_a_box_is_read_as_the_text_is(page):
    page.fill(BOX, "80%")
    shows(page, parameters={"x": 0.8})
    for typed, cause in [("0,7", "comma"), ("1.5", "outside its range")]:
        page.fill(BOX, typed)
        page.shows("#problem", cause)
        assert page.count(f"main.stale, {BOX}[aria-invalid=true]") == 2
    page.focus("#text")
    page.press("TAB", "END", *["LEFT"] * 40)
    eventually(lambda: page.text(ANSWER), "0.4000")  # the prior already has P(C | A) = 0.6
    page.shows("#learned", "Q(C | A) = 0.6")
    page.shows("#curves circle", "posterior: 0.4")
    page.shows("#inferences tbody tr", "0.6000")


def test_a_late_reply_never_overwrites_a_newer_one(page):
    """The first request about a move is held back until the second is on the page."""
    page.run("""const real = fetch;
      window.fetch = async (url, { signal, ...options }) => {
        const response = await real(url, options);
        if (!url.endsWith("view") || window.release) return response;
        const reply = await response.json();
        await new Promise((resolve) => (window.release = resolve));
        return { headers: response.headers, json: async () => reply };
      };""")
    page.fill(BOX, "0.1")
    eventually(lambda: page.run("return Boolean(window.release)"))
    page.fill(BOX, "0.8")
    shows(page, parameters={"x": 0.8})
    page.run("return new Promise((resolve) => setTimeout(resolve, 50, release()))")
    assert "Q(C | A) = 0.8" in page.text("#learned")


def test_mistakes_conflicts_and_the_compromise(page):
    page.paste(MODEL + 'ask Q(A) as "𝛼"; ask Q(Cc)')
    eventually(lambda: page.text(".cm-line.Error .marked"), "Cc")
    assert page.count("main.stale")
    page.paste(text := MODEL + "learn Q(C | A) = 0.5")
    clashing = ["learn if A then C with probability x", "learn Q(C | A) = 0.5"]
    eventually(lambda: page.texts(".cm-line.Conflict"), clashing)
    page.shows("#answers", "no posterior")
    page.click("#problem .remedy")
    shows(page, MODEL, {"x": 0.7})  # half-way
    assert not page.text("#problem") and "-0.2000" in page.text("#learned")
    page.click("#rewrite")
    eventually(lambda: page.model, text + "\ncompromise\n")


def test_a_click_changes_nothing_until_the_slider_moves(page):
    page.paste(text := "P(Theft) = 0.0012\nP(C | Theft) = 0.9\nP(C | not Theft) = 0.1\nask Q(Theft)\n")
    open_state(page, "Q(Theft = true)")
    assert page.value("#learn-box") == "0.0012"
    page.press("ESCAPE")
    assert page.model == text
    assert ifthen.load(page.download("revised.bif")).solve().ask("Q(Theft)") == pytest.approx(0.0012)

    open_state(page, "Q(Theft = true)")
    page.click("#learn-partly")
    page.fill("#learn-box", "0.5012")
    eventually(lambda: page.text(ANSWER), "0.4012")  # with confidence 0.8
    page.shows("#learned", "-0.1000")
    page.click("#observe button")  # which must leave the lines that the slider has just added
    eventually(lambda: page.text(ANSWER), "1.0000")
    for findings in (["Theft = false"], []):  # one takes the place of another, and is taken back
        open_state(page, "Q(Theft = true)")
        page.click("#observe button:nth-child(2)")
        eventually(lambda: re.findall("observe (.*)", page.model), findings)
    open_state(page, "Q(C = true)")
    page.click("#observe button:nth-child(2)")
    eventually(lambda: page.text(ANSWER), f"{0.4012 * 0.1 / (0.4012 * 0.1 + 0.5988 * 0.9):.4f}")


def test_reasons_changes_bands_and_claims(page):
    page.paste(MODEL + "learn Q(C | not A) = 0.2\nask Q(C)\nclaim Q(C) > P(C)\nclaim Q(C | A and not A) > 0")
    page.click("#changes h2 button")
    page.shows("#changes", "C = true | A = true0.60000.9000+0.3000")
    page.click("#why h2 button")
    page.choose("#question", "Q(C)")
    page.shows("#why tbody", "if A then C with probability x0.3600")  # P(C), as the other line holds anyway
    page.shows("#why", "Slope of Q(C)")
    eventually(lambda: page.count("#curves .band"), 2)
    page.shows("#claims .unjudged", "unjudged")
    page.shows("#claims", "Scope: for x in [0, 1]")
    eventually(lambda: page.texts(".cm-line.Error"), ["claim Q(C | A and not A) > 0"])
    x = re.search(r"x = ([\d./]*\d)", page.text("#claims button"))[1]
    page.click("#claims button")
    eventually(lambda: page.value(BOX), x)


# Files and reach


def test_tables_of_one_name_stay_apart_and_take_targets(page, tmp_path):
    for name, content in {"a/data.csv": "Pet\ncat\ndog\n", "b/data.csv": PEOPLE}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(content)
    page.give(tmp_path / "a/data.csv")
    page.shows("#network", "Pet = cat")
    first = page.value("#documents")
    page.give(tmp_path / "b/data.csv")
    page.answer("Rows of its own")
    page.shows("#network", "blank in 1 row")
    assert "mean(income): prior 35" in page.text("#network")
    (tmp_path / "census.csv").write_text("variable,category,count\nSex,female,500\nSex,male,500\n")
    page.give(tmp_path / "census.csv", through="#targets")
    page.shows("#network", "Sex = female: prior 0.25, posterior 0.5")
    assert weights(page) == pytest.approx([1 / 2, 1 / 6, 1 / 6, 1 / 6])
    page.switch_to(first)
    page.shows("#network", "Pet = cat")


def test_any_variable_of_a_large_network_is_within_reach(page, folder):
    chain = [f"P(V{i} | V{i - 1}) = 0.9; P(V{i} | not V{i - 1}) = 0.2" for i in range(1, 1000)]
    ifthen.parse("\n".join(["P(V0) = 0.5", *chain])).solve().save(folder / "chain.bif")
    page.paste('prior "chain.bif"\n')
    page.shows("#beliefs .caption", "1 to 20 of 1,000 variables")
    page.click("#next")
    page.shows("#beliefs .caption", "21 to 40 of 1,000")
    page.fill("#search", "v777")
    eventually(lambda: page.texts("#network text > title"), ["V776", "V777", "V778"])
    eventually(lambda: page.count("#variables option"), 1000)
    page.type("observe V987")
    page.shows(".cm-tooltip-autocomplete", "V987")
    page.press("TAB", " = fa")
    page.shows(".cm-tooltip-autocomplete", "false")
    page.press("TAB", "ENTER", "div")
    page.shows(".cm-tooltip-autocomplete", "divergence")
    page.press("TAB")
    assert page.model.endswith("observe V987 = false\ndivergence")


def test_a_missing_prior_can_be_supplied_and_its_names_stay_text(page, tmp_path):
    name, state, file = "<img src=x onerror=alert(1)>", "</text><b>'&amp;", "<i>.xmlbif"
    ifthen.parse(f'var "{name}": "{state}", plain; prior uniform').solve().save(tmp_path / file)
    event = f'"{name}" = "{state}"'
    page.paste(f'prior "{file}"\nlet x = 0.7\nlearn Q({event}) = x\nclaim Q({event}) > 0.5')
    page.shows("#problem", f"There is no file {file}")
    page.give(tmp_path / file)
    for panel in ("answers", "learned", "network", "curves", "claims"):
        page.shows(f"#{panel}", event)
    assert not page.count("body :is(b, i, img[src=x])")
    assert name in "".join(ElementTree.parse(page.download("network.svg")).getroot().itertext())


# Keyboard, screen readers and small screens


def violations(page):
    if not page.run("return window.axe !== undefined"):
        page.run((files("axe_core_python") / "axe.min.js").read_text(encoding="utf-8"))
    found = page.run(
        "return axe.run({ resultTypes: ['violations'], preload: false }).then((r) => r.violations)"
    )
    return [(each["id"], [node["target"] for node in each["nodes"]]) for each in found]


def cut_off(page, selector):
    """Those elements that reach past the window's sides."""
    return page.run(
        """return [...document.querySelectorAll(arguments[0])].filter((e) => {
          const { left, right } = e.getBoundingClientRect();
          return left < 0 || right > document.documentElement.clientWidth;
        }).map((e) => e.outerHTML.slice(0, 80))""",
        selector,
    )


@pytest.mark.parametrize("width", [390, 1280])
def test_the_keyboard_reaches_everything_and_axe_finds_no_fault(page, width):
    page.resize(width, 800)
    page.focus("#show-help")
    page.press("ENTER")
    page.type("learn A with strength 0.2")
    page.shows("#learned .gloss", "the share s of the way")
    assert page.element("#help") and "Q(C | A)" in page.text("#about-reading")
    page.settle("curves", "inferences")
    page.focus("#documents")
    reached = set()
    while "conditional" not in reached:
        page.press("TAB")
        reached.add(page.run("const e = document.activeElement; return e.dataset.quantity ?? e.id"))
    wanted = (
        "new open save save-as download text slider-0 reading divergence compare compromise search against"
    )
    assert reached >= {*wanted.split(), "Q(A = true)", "Q(C = true)"}

    page.focus("[data-quantity='Q(C = true)']")
    page.press("ENTER")
    page.element("#offers")
    assert not cut_off(page, "#offers") and not violations(page)
    page.press("ESCAPE")
    assert page.run("return document.activeElement.dataset.quantity") == "Q(C = true)"

    page.click("#close-help")
    page.choose("#compare", "divergence")
    page.shows("#inferences", "jensen-shannon")
    page.click("#download")
    assert not cut_off(page, "header button, #settings select, section")
    assert width < 1280 or not cut_off(page, "td, th")
    eventually(lambda: not page.run("return document.getAnimations().length"))  # a panel that is fading in
    # A panel that overflows takes the focus a moment after it is filled.
    eventually(lambda: violations(page), [])
