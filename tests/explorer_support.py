"""Starting an explorer and a browser, and acting on the page, for the tests and the benchmark."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

_PROGRAMS = {
    "chromium": (["chromium", "chromium-browser", "google-chrome"], "chromedriver"),
    "firefox": (["firefox-esr", "firefox"], "geckodriver"),
}
_OFFLINE = ["disable-gpu", "disable-quic", "disable-background-networking", "disable-component-update"]
_PATIENCE = 60  # seconds; only a failing test waits so long


@contextmanager
def explorer(*arguments, state, environment=None, **options):
    """Run `ifthen explore` with its drafts in the folder `state`, and yield its process with its `address`."""
    command = [sys.executable, "-m", "ifthen", "explore", "--no-browser", *map(str, arguments)]
    environment = os.environ | {"IFTHEN_STATE_DIR": str(state)} | (environment or {})
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment, **options) as process:
        try:
            process.address = process.stdout.readline().strip()
            yield process
        finally:
            process.terminate()


def programs(browser):
    """The paths of a browser and its driver, or None if one is not on the PATH."""
    names, driver = _PROGRAMS[browser]
    found = next(filter(None, map(shutil.which, names)), None), shutil.which(driver)
    return found if all(found) else None


@contextmanager
def browsing(browser, downloads):
    """A Page in a headless browser. Both programs are named, so Selenium fetches nothing."""
    from selenium import webdriver

    assert programs(browser), f"{browser} and {_PROGRAMS[browser][1]} must be on the PATH"
    program, driver = programs(browser)
    if browser == "chromium":
        options = webdriver.ChromeOptions()
        as_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Chromium's sandbox does not start then
        for flag in ["headless", "disable-dev-shm-usage", *_OFFLINE, *["no-sandbox"] * as_root]:
            options.add_argument(f"--{flag}")
        allowed = {"profile.default_content_setting_values.automatic_downloads": 1}
        options.add_experimental_option("prefs", {"download.default_directory": str(downloads)} | allowed)
        start, service = webdriver.Chrome, webdriver.ChromeService(driver)
    else:
        options = webdriver.FirefoxOptions()
        options.add_argument("-headless")
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)
        options.set_preference("browser.download.always_ask_before_handling_new_types", False)
        start, service = webdriver.Firefox, webdriver.FirefoxService(driver)
    options.binary_location, options.enable_bidi = program, True
    with start(options, service) as session:
        session.set_script_timeout(_PATIENCE)
        yield Page(session, Path(downloads))


def eventually(look, expected=None):
    """Wait until `look()` gives the expected value, or without one, anything true. Returns it."""
    deadline = time.monotonic() + _PATIENCE
    while not ((found := look()) if expected is None else (found := look()) == expected):
        assert time.monotonic() < deadline, f"expected {expected!r}, but found {found!r}"
        time.sleep(0.02)
    return found


class Page:
    """The explorer as a user meets it: by real clicks and keys. Elements go by CSS selectors."""

    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.run = driver, downloads, driver.execute_script

    def visit(self, address, width=1280, height=800):
        self.driver.get("about:blank")  # or an address that differs only after # would not load
        self.resize(width, height)
        self.driver.get(address)
        self.settle()

    def reload(self):
        self.driver.refresh()
        self.settle()

    def resize(self, width, height):
        """The page itself, as neither browser makes a window as narrow as a phone."""
        size = {"width": width, "height": height}
        self.driver.browsing_context.set_viewport(context=self.driver.current_window_handle, viewport=size)

    def settle(self, *panels):
        """Wait until the answers, or a problem, and these further panels are up to date."""
        busy = ", ".join(f"#{panel}[aria-busy=true]" for panel in ("answers", *panels))
        eventually(lambda: self.count(f"body:has(#answers .content > *, #problem > *):not(:has({busy}))"))

    def count(self, selector):
        return len(self.texts(selector))

    def texts(self, selector):
        return self.run(
            "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)", selector
        )

    def text(self, selector):
        return "".join(self.texts(selector))

    def shows(self, selector, part):
        try:
            eventually(lambda: part in self.text(selector))
        except AssertionError:
            raise AssertionError(f"{selector} lacks {part!r}: {self.text(selector)!r}") from None

    def element(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].find((e) => e.checkVisibility())"
        return eventually(lambda: self.run(script, selector))

    def value(self, selector):
        return self.run("return document.querySelector(arguments[0]).value", selector)

    def click(self, selector):
        """It is tried again if the page was still moving, as it is just after a dialog has closed."""
        from selenium.common import ElementNotInteractableException, StaleElementReferenceException

        def clicked():
            with suppress(ElementNotInteractableException, StaleElementReferenceException):
                self.element(selector).click()
                return True

        eventually(clicked)

    def point(self, selector):
        """Actions that start with the mouse on an element. Firefox's driver cannot otherwise click an SVG group."""
        from selenium.webdriver import ActionChains

        self.run("arguments[0].scrollIntoView({ block: 'center' })", element := self.element(selector))
        return ActionChains(self.driver, duration=0).move_to_element(element)

    def choose(self, selector, value):
        eventually(lambda: self.count(f"{selector}:enabled option[value={json.dumps(value)}]"))
        self.driver.find_element("css selector", f"{selector} option[value={json.dumps(value)}]").click()

    def switch_to(self, key):
        self.choose("#documents", key)
        eventually(lambda: self.run("return decodeURIComponent(location.hash)"), f"#{key}")
        self.settle()

    def press(self, *keys):
        """Each is text to type, or a key's name such as "TAB" or "CONTROL+z"."""
        from selenium.webdriver import ActionChains, Keys

        actions = ActionChains(self.driver)
        for key in keys:
            held, _, last = key.rpartition("+") if key.startswith(("CONTROL+", "SHIFT+")) else ("", "", key)
            held = [getattr(Keys, name) for name in held.split("+") if name]
            for modifier in held:
                actions.key_down(modifier)
            actions.send_keys(getattr(Keys, last, last))
            for modifier in held:
                actions.key_up(modifier)
        actions.perform()

    def focus(self, selector):
        self.run("arguments[0].focus()", self.element(selector))

    def fill(self, selector, text):
        self.focus(selector)
        self.press("CONTROL+a", text or "DELETE")

    def call(self, module, function, *arguments):
        """Call a function with one of the page's own modules. In Firefox, `run` would load a second copy of it."""
        script = f"async (...given) => ({function})(await import(new URL('{module}.js', location)), ...given)"
        return self.driver.script.execute(script, *arguments).get("value")

    @property
    def model(self):
        return self.call("editor", "(editor) => editor.text()")

    def paste(self, text):
        """Replace the model's text in one step."""
        self.call("editor", "(editor, text) => editor.replaceText(text)", text)
        self.settle()

    def type(self, text):
        """Type at the end of the model."""
        self.focus("#text")
        self.press("CONTROL+END", text)

    def kept(self):
        self.call("session", "({ session }) => session.draft.writing")

    def give(self, *paths, through=None):
        """Choose files in the dialog of Open, or of another button. A driver cannot work the dialog itself."""
        if through:
            self.run("document.querySelector('#files').click = () => {}")
            self.click(through)
        self.driver.find_element("id", "files").send_keys("\n".join(map(str, paths)))

    def answer(self, choice):
        self.click(f"dialog[open] button[value={json.dumps(choice)}]")

    def download(self, file):
        for old in self.downloads.iterdir():
            old.unlink()
        self.click("#download")
        self.click(f"[data-file='{file}']")

        def finished():
            paths = list(self.downloads.iterdir())
            return (
                len(paths) == 1
                and paths[0].suffix == Path(file).suffix
                and paths[0].stat().st_size
                and paths[0]
            )

        return eventually(finished)
