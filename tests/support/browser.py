"""A headless browser that can reach 127.0.0.1 and files, and nothing else.

It is Firefox, which `make test` installs. BROWSER=chromium takes the system's Chromium and
chromedriver instead.
"""

import os
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver

from tests.support.page import DESKTOP, LONGEST_WAIT_S, Page

_FIREFOX_PREFERENCES = {
    # geckodriver turns off updates, telemetry and the like. What it misses finds no address.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    # As on a machine without FFmpeg: VP9 and AV1 play, and H.264 does not.
    "media.ffmpeg.enabled": False,
    # As people have it. geckodriver would let all files share one origin, and so their storage.
    "security.fileuri.strict_origin_policy": True,
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.download.alwaysOpenPanel": False,
}
_CHROMIUM_FLAGS = (
    "--headless",
    "--no-sandbox",  # which refuses to run as root
    "--no-proxy-server",
    "--disable-gpu",
    "--disable-quic",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
# What the content security policy blocks is no request, and would go unseen.
_REPORT_BLOCKED = """() => addEventListener("securitypolicyviolation", (event) =>
    console.error(`${event.violatedDirective} blocked ${event.blockedURI}`))"""


def _program(name):
    """Selenium would download a driver that it was not given."""
    path = shutil.which(name)
    assert path, f"{name} is not on PATH; `make test` installs Firefox's in .tools/programs/bin"
    return path


def _apart(home):
    """From the user's files and desktop."""
    buses = ("DBUS_SYSTEM_BUS_ADDRESS", "DBUS_SESSION_BUS_ADDRESS")
    return {"HOME": str(home)} | dict.fromkeys(buses, "disabled:")


def _common(options):
    options.enable_bidi = True
    options.unhandled_prompt_behavior = "dismiss"
    return options


def _firefox(home, profile, dark):
    prefix = Path(_program("geckodriver")).parents[1]
    (home / "fonts.conf").write_text(
        f"<fontconfig><dir>{prefix}/fonts</dir><cachedir>{home}/fonts</cachedir>"
        f"<include>{prefix}/etc/fonts/conf.d</include></fontconfig>"
    )
    environment = {
        **_apart(home),
        "LD_LIBRARY_PATH": str(prefix / "lib"),
        "FONTCONFIG_FILE": str(home / "fonts.conf"),
        "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1",  # or services.settings.server is ignored
    }
    options = _common(webdriver.FirefoxOptions())
    options.binary_location = str(prefix / "bin/FirefoxApp/firefox")
    options.arguments.extend(["--headless", "--profile", str(profile)])
    options.preferences.update(_FIREFOX_PREFERENCES)
    options.set_preference("security.sandbox.content.read_path_whitelist", f"{prefix}/,{home}/")
    options.set_preference("layout.css.prefers-color-scheme.content-override", int(not dark))
    service = webdriver.FirefoxService(_program("geckodriver"), env=environment)
    return webdriver.Firefox(options, service)


def _chromium(home, profile, dark):
    options = _common(webdriver.ChromeOptions())
    options.arguments.extend([*_CHROMIUM_FLAGS, f"--user-data-dir={profile}"])
    options.add_argument(f"--blink-settings=preferredColorScheme={int(not dark)}")
    environment = _apart(home) | {"PATH": os.environ["PATH"]}
    service = webdriver.ChromeService(_program("chromedriver"), env=environment)
    return webdriver.Chrome(options, service)


class Browser:
    def __init__(self, driver, home, shares_storage):
        self.driver, self._home, self._shares_storage = driver, home, shares_storage

    @contextmanager
    def page(self, size=DESKTOP):
        """A window with its own cookies and storage: two of them are two people's browsers."""
        user = "default" if self._shares_storage else self.driver.browser.create_user_context()
        downloads = Path(tempfile.mkdtemp(dir=self._home))
        self.driver.browser.set_download_behavior(True, str(downloads), [user])
        page = Page(self.driver, user, downloads)
        try:
            page.resize(*size)
            yield page
        finally:
            page.close()
            if not self._shares_storage:
                self.driver.browser.remove_user_context(user)


@contextmanager
def start_browser(*, dark=False, profile=None):
    """With a `profile` folder, all pages share their storage, and it outlasts the browser."""
    # BROWSER is also where a desktop names its favourite, which may be anything.
    start = _chromium if os.environ.get("BROWSER") == "chromium" else _firefox
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        home = Path(name)
        (folder := profile or home / "profile").mkdir(exist_ok=True)
        with start(home, folder, dark) as driver:
            connection = driver.command_executor.client_config
            connection.websocket_timeout, connection.websocket_interval = LONGEST_WAIT_S, 0.01
            driver.set_script_timeout(LONGEST_WAIT_S)
            driver.script.add_preload_script(_REPORT_BLOCKED)
            yield Browser(driver, home, shares_storage=profile is not None)
