"""rct -f html, in headless Chromium."""

import itertools
import json
import os
import string
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from support import rdb
from support.daemons import need
from support.tools import rct

MADE_AT = 1_700_000_000
MARKUP = [
    "</script><script>document.title='hacked'</script>",
    "<img src=x onerror=\"document.title='hacked'\">",
    "<!--<script>",
    "&lt;{{data}}\u2028'\"\\",
]


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    quiet = "disable-background-networking disable-component-update disable-sync no-first-run disable-quic"
    for flag in f"headless disable-gpu window-size=1300,900 {quiet}".split():
        options.add_argument(f"--{flag}")
    # Chromium will not start as root otherwise.
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(service=Service(need("chromedriver")), options=options) as driver:
        yield driver


class Page:
    def __init__(self, browser, source, *options):
        rct("html", source, "-o", "page.html", *options)
        self.browser, self.url = browser, Path("page.html").resolve().as_uri()
        browser.get_log("performance")
        browser.get(self.url)
        assert browser.get_log("browser") == []

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(element => element.textContent)"
        return self.browser.execute_script(script, selector)

    def column(self, section, number):
        return self.texts(f"#{section} td:nth-child({number})")

    def keys_by(self, section):
        return {
            name: keys for name, keys in zip(self.column(section, 1), self.column(section, 5)) if keys != "0"
        }

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def click(self, selector, text):
        index = [found.startswith(text) for found in self.texts(selector)].index(True)
        self.browser.find_elements("css selector", selector)[index].click()

    def requests(self):
        events = [json.loads(entry["message"])["message"] for entry in self.browser.get_log("performance")]
        return [
            event["params"]["request"]["url"]
            for event in events
            if event["method"] == "Network.requestWillBeSent"
        ]


@pytest.fixture
def shop():
    return rdb.write(
        rdb.aux("ctime", MADE_AT),
        *(rdb.text(f"user:{n}:cart", "c" * 900) for n in range(30)),
        *(rdb.expiry((MADE_AT + 90) * 1000) + rdb.text(f"user:{n}:name") for n in range(100)),
        rdb.expiry(1) + b"\xf8" + rdb.length(7200) + rdb.text("old"),
        rdb.select(3),
        rdb.key(2, "tags:all", rdb.length(2) + rdb.strings("a" * 9000, "b")),
    )


def test_shows_totals_and_groups(browser, shop):
    page = Page(browser, shop)
    total = sum(
        int(line.split(b'"')[3]) for line in rct("mem", shop, "--set", "export_unit=false").splitlines()[1:]
    )
    assert page.texts("#totals dd")[:2] == [f"{total / 1000:.1f} kB", "132"]
    assert page.keys_by("types") == {"string": "131", "set": "1"}
    assert page.keys_by("encodings") == {"string: string": "131", "set: hash": "1"}
    assert page.keys_by("databases") == {"db 0": "131", "db 3": "1"}
    assert page.keys_by("expiry") == {"already due": "1", "within an hour": "100", "never": "31"}
    assert page.keys_by("idle") == {"under a day": "1"}
    assert page.texts("#extremes td")[::2] == ["old", "2 h"]
    assert not page.find("#frequency").is_displayed()
    assert [url for url in page.requests() if not url.startswith("data:")] == [page.url]


def test_slots_and_hot_keys_are_the_servers(browser, start):
    server = start("redis-7.0", maxmemory_policy="allkeys-lfu", lfu_log_factor=0)
    server.pipeline([["SET", "foo", "v"], *[["GET", "foo"]] * 100, ["SET", "{foo}cold", "v"]])
    page = Page(browser, server.save())
    assert page.keys_by("frequency") == {"5-6, hardly used": "1", "64-255, hot": "1"}
    assert page.column("extremes", 1) == ["foo", "{foo}cold"]
    assert "slots 12032-12287" in page.texts("#fullest")[0]  # foo is in 12182


def test_treemap_opens_and_goes_back(browser, shop):
    page = Page(browser, shop)
    assert page.column("children", 1) == ["user:*:", "tags:all", "old"]
    page.click(".tile", "user:*:")
    assert page.keys_by("children") == {"user:*:cart": "30", "user:*:name": "100"}
    areas = [
        tile.size["width"] * tile.size["height"] for tile in browser.find_elements("css selector", ".tile")
    ]
    sizes = [float(text.split()[0]) for text in page.column("children", 3)]
    assert areas[0] / areas[1] == pytest.approx(sizes[0] / sizes[1], rel=0.03)
    page.click("#path button", "all keys")
    assert len(page.texts(".tile")) == 3


def test_largest_keys_sort_and_search(browser, shop):
    page = Page(browser, shop)
    assert page.column("keys", 1)[:2] == ["tags:all", "user:0:cart"]
    page.click("#keys th button", "key")
    assert page.column("keys", 1)[0] == "old"
    page.click("#keys th button", "key")
    assert page.column("keys", 1)[0] == "user:9:name"
    page.find("#search").send_keys("29:")
    assert page.column("keys", 1) == ["user:29:name", "user:29:cart"]


def test_markup_stays_text(browser):
    keys = [f"{text}:{tail}" for text in MARKUP for tail in "ab"]
    page = Page(browser, rdb.write(*map(rdb.text, keys), rdb.text(b"\xff\n"), path="<b>.rdb"))
    assert sorted(page.column("keys", 1)) == sorted([*keys, "\\xff\\x0a"])
    page.click(".tile", "<img")
    assert page.column("children", 1) == [f"{MARKUP[1]}:a", f"{MARKUP[1]}:b"]
    assert page.texts("#about")[0].startswith("<b>.rdb")
    assert (browser.title, page.texts("img"), len(page.texts("script"))) == ("Memory report", [], 2)


def test_stays_small_with_many_long_names(browser):
    names = map("".join, itertools.product(string.ascii_lowercase[6:], repeat=3))
    keys = [rdb.select(n % 300) + rdb.text(f"{name}{'<' * 55}:" * 12) for n, name in enumerate(names)]
    page = Page(browser, rdb.write(*keys, checksum=False), "--depth", 8)
    assert Path("page.html").stat().st_size < 2_000_000
    for section in ("children", "databases"):
        assert sum(int(count.replace(",", "")) for count in page.column(section, 5)) == len(keys)


def test_an_empty_dump_gives_an_empty_report(browser):
    page = Page(browser, rdb.write())
    assert page.texts("#totals dd")[:2] == ["0 B", "0"]
    assert page.find("#empty").is_displayed()
