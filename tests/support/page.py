"""One window of tests/support/browser.py, worked as a person does. Selectors are CSS."""

from pathlib import Path

from selenium.common import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

DESKTOP, PHONE = (1280, 900), (360, 740)
LONGEST_WAIT_S = 120
_MATCHING = """const [selector, text] = arguments;
    return [...document.querySelectorAll(selector)].find(
        (each) => each.checkVisibility() && each.textContent.includes(text))"""
# chromedriver's own way sends no `input` event.
_CHOOSE = """const [menu, value] = arguments;
    menu.value = value;
    for (const type of ["input", "change"]) menu.dispatchEvent(new Event(type, {bubbles: true}));
    return menu.value"""


class Page:
    """`requests` has each URL asked for; `faults` each console message, script error and dialog.

    What acts on or reads one element waits until it is shown. `texts` and `count` do not wait.
    """

    def __init__(self, driver, user, downloads):
        self._driver, self._downloads = driver, downloads
        self._window = driver.browsing_context.create("window", user_context=user)
        self.requests, self.faults = [], []
        self._handlers = [
            (module, event, module.add_event_handler(event, handler))
            for module, event, handler in (
                (driver.network, "before_request_sent", self._on_request),
                (driver.browsing_context, "user_prompt_opened", self._on_dialog),
            )
        ]
        self._console = driver.script.add_console_message_handler(self._on_message)
        self._errors = driver.script.add_javascript_error_handler(self._on_message)

    def _on_request(self, sent):
        url = sent["request"]["url"]
        if sent["context"] == self._window and not url.startswith(("data:", "blob:")):
            self.requests.append(url)

    def _on_message(self, said):
        if said.source.get("context") == self._window:
            self.faults.append(said.text)

    def _on_dialog(self, dialog):
        if dialog.context == self._window:
            self.faults.append(f"{dialog.type}: {dialog.message}")

    def close(self):
        self._driver.browsing_context.close(self._window)
        self._driver.script.remove_console_message_handler(self._console)
        self._driver.script.remove_javascript_error_handler(self._errors)
        for module, event, handler in self._handlers:
            module.remove_event_handler(event, handler)

    @property
    def driver(self):
        """Selenium's, turned to this window."""
        self._driver.switch_to.window(self._window)
        return self._driver

    def open(self, address, ready="body"):
        """A URL or a Path."""
        self.driver.get(address.resolve().as_uri() if isinstance(address, Path) else address)
        self.find(ready)
        return self

    def reload(self, ready="body"):
        self.driver.refresh()
        self.find(ready)

    def resize(self, width, height):
        size = {"width": width, "height": height}
        self._driver.browsing_context.set_viewport(self._window, size)

    def wait(self, condition, what="it"):
        """The condition's first true value."""
        waiting = WebDriverWait(None, LONGEST_WAIT_S, 0.02, [StaleElementReferenceException])
        return waiting.until(lambda _: condition(), f"{what} never came; faults: {self.faults}")

    def find(self, selector, text=""):
        """The first element shown that matches, and holds the text."""
        return self.wait(lambda: self.run(_MATCHING, selector, text), f"{selector} {text}")

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def text(self, selector):
        """As it is shown."""
        return self.wait(lambda: [self.find(selector).get_property("innerText")])[0]

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.run(script, selector)

    def count(self, selector):
        return len(self.driver.find_elements(By.CSS_SELECTOR, selector))

    def click(self, selector, text=""):
        self.wait(lambda: [self.find(selector, text).click()])

    def double_click(self, selector):
        element = self.find(selector)
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        ActionChains(self.driver, duration=0).double_click(element).perform()

    def focus(self, selector):
        self.run("arguments[0].focus()", self.find(selector))

    def fill(self, selector, text):
        self.focus(selector)
        self.press("Control+a", "Backspace")
        self.type(text)

    def select(self, selector, value):
        assert self.run(_CHOOSE, self.find(selector), value) == value, "no such option"

    def type(self, text):
        """Into whatever has the focus."""
        ActionChains(self.driver).send_keys(text.replace("\n", Keys.RETURN)).perform()

    def press(self, *keys):
        """Each like "k", "Control+z", or one of Selenium's `Keys`: "Escape", "Arrow_Left"."""
        actions = ActionChains(self.driver)
        for key in keys:
            held = [
                each if len(each) == 1 else getattr(Keys, each.upper()) for each in key.split("+")
            ]
            for each in held:
                actions.key_down(each)
            for each in reversed(held):
                actions.key_up(each)
        actions.perform()

    def upload(self, selector, path):
        """Into a file input, which may be hidden."""
        self.driver.find_element(By.CSS_SELECTOR, selector).send_keys(str(path))

    def download(self, selector):
        """The bytes of the file that a click saves."""
        ended = []
        windows = self._driver.browsing_context
        handler = windows.add_event_handler("download_end", ended.append)
        self.click(selector)
        self.wait(lambda: ended, "the download")
        windows.remove_event_handler("download_end", handler)
        (path,) = self._downloads.iterdir()
        content = path.read_bytes()
        path.unlink()
        return content

    def screenshot(self, path):
        Path(path).write_bytes(self.driver.get_screenshot_as_png())
