"""The mobile robots' panel in real JupyterLab: on a twin, and over the real link. LABKIT_SCREENSHOTS keeps pictures."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect
from test_widgets_browser import ANSWER_MS, START_MS, address, browser, drag  # noqa: F401
from twin_bridge import Bridge

SETUP = """import itertools
from labkit.robots import connect
from labkit.widgets.robot_panel import RobotPanel
def spin(look, act, move):
    for _ in itertools.count():
        move(3.0, 0)
"""


@pytest.fixture(scope="module")
def bridge():
    with Bridge(encoding="jpeg") as bridge:
        yield bridge


@pytest.fixture(scope="module")
def page(browser, address, bridge):  # noqa: F811
    page = browser.new_page(viewport={"width": 1300, "height": 1200})
    page.set_default_timeout(ANSWER_MS)
    expect.set_options(timeout=ANSWER_MS)
    page.goto(address, timeout=START_MS)
    page.wait_for_function(f"{KERNEL}?.status === 'idle'", timeout=START_MS, polling=200)
    errors = []
    page.on("pageerror", lambda error: errors.append(error.stack))
    cells = [
        SETUP + "RobotPanel(connect('turtlebot2'))",
        f"RobotPanel(connect('turtlebot3', '{bridge.url}'), loop=spin)",
    ]
    page.evaluate(
        """(cells) => {
            const notebook = jupyterapp.shell.currentWidget.model.sharedModel;
            notebook.insertCells(0, cells.map((source) => ({ cell_type: "code", source })));
            notebook.deleteCellRange(cells.length, notebook.cells.length);
            jupyterapp.shell.collapseLeft();
            jupyterapp.commands.execute("notebook:run-all-cells");
        }""",
        cells,
    )
    raised = page.locator("[data-mime-type='application/vnd.jupyter.stderr']", has_text="Traceback")
    page.locator(".labkit-robot-panel").nth(1).or_(raised).first.wait_for(timeout=START_MS)
    assert not raised.all_inner_texts()
    yield page
    page.close()
    assert not errors


KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"


def keep(panel, name):
    if folder := os.environ.get("LABKIT_SCREENSHOTS"):
        panel.screenshot(path=Path(folder, f"{name}.png"))


def test_a_box_go_and_stop_on_the_twin(page):
    panel = page.locator(".labkit-robot-panel").first
    go, status, path = panel.get_by_role("button", name="Go"), panel.locator(".status"), panel.locator("polyline.path")
    expect(go).to_be_disabled()
    start = path.get_attribute("points")
    drag(page, panel.locator(".camera img"), (0.3, 0.2), (0.7, 0.6))
    expect(status).to_have_text("Ready: press Go.")
    keep(panel, "robot-ready")
    go.click()
    expect(path).not_to_have_attribute("points", start)
    panel.get_by_role("button", name="Stop").click()
    expect(status).to_contain_text("Stop was pressed. Recorded as")
    keep(panel, "robot-stopped")
    panel.get_by_role("button", name="Back to the start").click()
    expect(path).to_have_attribute("points", start)


@pytest.mark.parametrize(
    ("how", "words"),
    [("Stop", "Stop was pressed"), ("interrupt", "interrupted"), ("silence", "could not have been heard")],
)
def test_a_real_robot_moves_only_on_go_and_stops(page, bridge, how, words):
    panel = page.locator(".labkit-robot-panel").nth(1)
    assert how != "Stop" or not bridge.commands()  # "Run All" sent nothing
    panel.get_by_label("Category").select_option("chair")
    panel.get_by_role("button", name="Go").click()
    bridge.until(lambda: bridge.twin.speeds == (0, 1))
    if how == "Stop":
        keep(panel, "robot-real")
        panel.get_by_role("button", name="Stop").click()
    elif how == "interrupt":
        page.evaluate(f"{KERNEL}.interrupt()")
    else:  # the page hangs
        page.evaluate("() => { for (const until = Date.now() + 3000; Date.now() < until; ); }")
    expect(panel.locator(".status")).to_contain_text(words)
    bridge.until(lambda: bridge.twin.speeds == (0, 0))
