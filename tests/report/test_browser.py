"""The page in Chromium, with the network off."""

import base64
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

webdriver = pytest.importorskip("selenium.webdriver")
pytestmark = pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs chromedriver")

PREFIXES = {"n": 1e-9, "µ": 1e-6, "m": 1e-3, "": 1, "k": 1e3, "M": 1e6, "G": 1e9}
HELPERS = """
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const box = (element) => element.getBoundingClientRect();
const centre = (marker) => { const { e, f } = marker.getScreenCTM(); return [e, f]; };
const markers = (root) => all(".panels .mark-symbol.role-mark path", root);
const shown = () => Object.fromEntries(
  all("#tooltip:not([hidden]) dt").map((name) => [name.textContent, name.nextSibling.textContent]));
function hover(marker) {
  const [clientX, clientY] = centre(marker);
  marker.dispatchEvent(new PointerEvent("pointermove", { clientX, clientY, bubbles: true }));
  return shown();
}
"""


class Page:
    def __init__(self, driver):
        self.driver = driver

    def run(self, script):
        return self.driver.execute_script(HELPERS + script)

    def wait(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        return WebDriverWait(self.driver, 60, 0.05).until(lambda _: condition())

    def open(self, path, width):
        screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.driver.get(path.as_uri())
        self.wait(lambda: self.run('return !all(".panels > :empty").length'))

    def unfold(self, opened=True):
        self.run(f'for (const fold of all("details")) fold.open = {json.dumps(opened)}')

    def mouse(self, kind, x, y):
        event = {"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1}
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def scroll_to(self, marker):
        """Return the marker's place, once the scrolling that hides a tooltip has ended."""
        return self.driver.execute_async_script(
            f"""{HELPERS} const marker = {marker}; marker.scrollIntoView({{ block: "center" }});
            requestAnimationFrame(() => setTimeout(arguments[0], 0, centre(marker)));"""
        )


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for flag in "headless", "no-sandbox", "disable-dev-shm-usage", "disable-background-networking":
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as driver:
        driver.set_network_conditions(offline=True, latency=0, throughput=0)
        yield Page(driver)


@pytest.fixture(scope="class")
def page(browser, published, request):
    browser.open(published / "index.html", request.cls.width)
    return browser


def number(text):
    digits, prefix = re.fullmatch(r"(\S+?)(?:x| ([nµmkMG]?)[sB]| .*)?", text).groups()
    return float(digits.replace(",", "")) * PREFIXES[prefix or ""]


class TestOnADesktop:
    width = 1200

    def test_every_chart_draws_with_no_network(self, page):
        marks = page.run('return all(".panels > *").map((p) => all(".role-mark > *", p).length)')
        assert len(marks) > 38 and min(marks) > 0
        assert page.driver.get_log("browser") == []
        assert page.run('return performance.getEntriesByType("resource")') == []

    def test_the_first_screen_has_a_verdict_and_a_chart_for_each_study(self, page):
        cards = page.run("""return all("#findings article").map((card) => [
            all(".verdict", card)[0].textContent, all(".panels", card).map((p) => box(p).bottom),
        ])""")
        assert len(cards) == 5
        assert all(verdict and len(charts) == 1 and charts[0] < 800 for verdict, charts in cards)
        openings = page.run("""return all("section:not(#findings)").map((section) =>
            all(":scope > :not(h2, .byline, .terms, .fold)", section).map((e) => e.tagName))""")
        assert all(tags[0] == "FIGURE" and tags[1:] == ["P"] * len(tags[1:4]) for tags in openings)

    def test_a_point_of_a_growth_chart_shows_its_stored_measurement(self, page, published):
        sizes = json.loads((published / "complexity.json").read_bytes())["findings"]["sizes"]
        stored = [size for size in sizes if size["series"] == "normal equations"]
        assert any(abs(size["modelled"] / size["value"] - 1) > 0.02 for size in stored)
        chart = """all("[data-name=growth-of-the-normal-equations]")[0]"""
        count = page.run(f"return markers({chart}).length")
        assert count >= 6
        for k in range(count):
            page.mouse("mouseMoved", *page.scroll_to(f"markers({chart})[{k}]"))
            tip = page.run("return shown()")
            at = number(tip["Rows N"]), number(tip["Size"].removeprefix("D = "))
            (size,) = [size for size in stored if (size["n"], size["d"]) == at]
            assert number(tip["Time"]) == pytest.approx(size["value"], rel=0.005)

    def test_a_marker_of_any_chart_shows_its_own_data(self, page):
        page.unfold()
        hovered = page.run("""return Promise.all(all(".panels > *").map(async (panel) => {
          const { tooltip } = JSON.parse(await unpack(panel.closest("figure")));
          const places = markers(panel).map(centre);
          const near = ([x, y]) => places.filter(([u, v]) => Math.hypot(u - x, v - y) < 5);
          return markers(panel).slice(0, 30).filter((marker) => near(centre(marker)).length === 1)
            .map((marker) => [tooltip, marker.__data__.datum, hover(marker)]);
        })).then((panels) => panels.flat())""")
        assert len(hovered) > 300
        for fields, row, tip in hovered:
            for field, title, _ in fields:
                if isinstance(value := row.get(field), str):
                    assert tip[title] == value
                elif value is not None:
                    assert number(tip[title]) == pytest.approx(value, rel=0.006)

    def test_a_series_picked_in_the_legend_is_the_only_one_to_answer(self, page):
        page.unfold()
        answers = page.run("""
          const [chart] = all("[data-name=correct-digits-against-the-condition-number]");
          return all(".legend button", chart).map((button) => {
            button.click();
            const own = markers(chart).filter((m) => m.__data__.datum.c === button.textContent);
            const names = own.map((marker) => hover(marker).Solver);
            button.click();
            return [button.textContent, [...new Set(names)]];
          })""")
        assert len(answers) > 2
        assert all(names == [picked] for picked, names in answers)

    def test_a_downloaded_chart_has_its_caption(self, page, tmp_path):
        saving = {"behavior": "allow", "downloadPath": str(tmp_path)}
        page.driver.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
        page.run('all("[data-name=growth-of-the-normal-equations] .button")[0].click()')
        (saved,) = page.wait(lambda: list(tmp_path.glob("*.svg")))
        text = " ".join(ElementTree.parse(saved).getroot().itertext())
        assert "Points are measured medians; lines are the fitted cost model." in text

    @pytest.mark.parametrize("suffix", ["md", "tex"])
    def test_a_downloaded_table_is_the_exported_one(self, page, published, tmp_path, suffix):
        saving = {"behavior": "allow", "downloadPath": str(tmp_path)}
        page.driver.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
        page.run(f"""all("[data-file='the-fastest-verified-solver.{suffix}']")[0].click()""")
        (saved,) = page.wait(lambda: list(tmp_path.glob(f"*.{suffix}")))
        assert saved.read_bytes() == (published / f"paper/compare-{saved.name}").read_bytes()
        assert "A margin is a time over the shortest" in saved.read_text("utf-8")

    @pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
    def test_a4_has_every_cell_of_every_table_folded_or_not(self, page):
        page.unfold(False)
        a4 = {"paperWidth": 8.27, "paperHeight": 11.69}
        pdf = base64.b64decode(page.driver.execute_cdp_cmd("Page.printToPDF", a4)["data"])
        text = subprocess.check_output(["pdftotext", "-raw", "-", "-"], input=pdf).decode()
        printed = "".join(text.split())
        cells = page.run('return all("th, td, h4").map((cell) => cell.textContent)')
        assert [cell for cell in cells if "".join(cell.split()) not in printed] == []


class TestOnAPhone:
    width = 360

    def test_names_are_whole_and_inside_the_page(self, page):
        page.unfold()
        labels = page.run("""return all(".role-axis-label text").map((label) =>
            [label.textContent, box(label).left - box(label.closest("svg")).left])""")
        assert not [text for text, left in labels if "…" in text or left < -1]
        assert page.run("return document.documentElement.scrollWidth") <= 360

    def test_the_names_of_rows_stay_in_view(self, page):
        page.unfold()
        tables = page.run("""return all(".scroll").map((frame) => {
          frame.scrollLeft = 1e4;
          const name = box(all("td", frame)[0]);
          return [frame.scrollLeft, name.left - box(frame).left, name.width];
        })""")
        scrolled = [table for table in tables if table[0]]
        assert scrolled and all(abs(left) < 1 and width < 200 for _, left, width in scrolled)

    def test_a_tap_near_a_point_is_enough(self, page):
        marker = 'markers(all("[data-name=growth-of-the-normal-equations]")[0]).at(-1)'
        x, y = page.scroll_to(marker)
        page.mouse("mousePressed", x - 12, y - 8)
        page.mouse("mouseReleased", x - 12, y - 8)
        assert page.run("return shown()") == page.run(f"return hover({marker})") != {}
