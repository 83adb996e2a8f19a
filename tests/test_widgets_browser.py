"""Every widget in real JupyterLab, in headless Chromium. One server, kernel and page serve all the tests.

Set LABKIT_SCREENSHOTS to a folder to keep a picture of each widget in each theme.
"""

import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from labkit.core.files import write_text

CELLS = [
    """from labkit import ArmController, Navigator
from labkit.arm.trials import run_trial
from labkit.nav.evaluation import evaluate
from labkit.nav.scenarios import benchmark
from labkit.widgets.drive import Drive
from labkit.widgets.explorer import RandomizationExplorer
from labkit.widgets.score_map import ScoreMap
from labkit.widgets.tree import RolloutTree
navigator = Navigator.pretrained()
(episode,) = evaluate(navigator.policy, benchmark("dev", episodes=1), navigator.eyes)""",
    "scores = ScoreMap(); display(scores); scores.picture()",
    "ScoreMap.of_episode(episode)",
    "RandomizationExplorer()",
    "RolloutTree(episode)",
    "Drive()",
    "broken = RandomizationExplorer(); broken.another_room = lambda: int('<b>x</b>'); broken",
    """import numpy as np
from labkit.robots.recording import Recorder
from labkit.widgets.drawing import VIEW_PX, camera_frames
frames, box = camera_frames(episode.scenario, episode.poses[:6]), episode.scenario.goal_box(VIEW_PX)
navigator.reset(frames[0], box)
with Recorder(None, "turtlebot2", goal=box) as recorder:
    for number, frame in enumerate(frames):
        recorder.add(frame, number / 10, navigator.act(frame), pose=episode.poses[number])
ScoreMap.of_recording(recorder.path, navigator)""",
    """from labkit.arm.workcell import Command
from labkit.robots import connect
from labkit.widgets.arm_panel import ArmPanel
def sway(arm, controller, watch):  # until it is stopped
    while True:
        seen, command = (arm.look(), arm.joints()), Command(np.array([0.3 * np.cos(arm.now()), 0, 0, 0, 0, 0]))
        controller.act(*seen), watch(*seen, command), arm.move(command)
ArmPanel(connect("xarm6", trial=2, textures="dev"), loop=sway, seconds=1800)""",
    "from labkit.widgets.gap import GapViewer; GapViewer()",
    "from labkit.widgets.replay import Replay; Replay(run_trial(ArmController.pretrained()))",
]
NAMES = ("setup", "photo", "episode", "explorer", "tree", "drive", "broken", "recording", "arm", "gap", "replay")
SETTINGS = {
    "notebook-extension/tracker": '{"windowingMode": "none"}',  # keep all cells in the page
    "apputils-extension/notification": '{"fetchNews": "false"}',
}
START_MS, ANSWER_MS = 240_000, 30_000  # limits for a hang, far above the usual times


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        found = [shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome")]
        path = next(filter(None, [*found, shutil.which(playwright.chromium.executable_path)]), None)
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("No browser: run `playwright install chromium`.")
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def address(browser, tmp_path_factory):
    """A JupyterLab of its own on loopback, which reads and writes none of the user's settings."""
    folder, token = tmp_path_factory.mktemp("jupyter"), secrets.token_hex()
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in CELLS])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / "widgets.ipynb")
    homes = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    variables = os.environ | {name: str(folder / name) for name in homes} | {"JUPYTER_TOKEN": token}
    for name, text in SETTINGS.items():
        write_text(folder / f"JUPYTER_CONFIG_DIR/lab/user-settings/@jupyterlab/{name}.jupyterlab-settings", text)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"""--no-browser --allow-root --ip=127.0.0.1 --port={port} --ServerApp.port_retries=0
        --expose-app-in-browser --LabApp.news_url= --LabApp.extension_manager=readonly
        --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"""
    log = folder / "server.log"
    with log.open("w") as output:
        command = [sys.executable, "-m", "jupyterlab", *options.split()]
        server = subprocess.Popen(command, cwd=folder, env=variables, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + START_MS / 1000
        while "is running at" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/lab/tree/widgets.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait()


@pytest.fixture(scope="module")
def page(browser, address):
    page = browser.new_page(viewport={"width": 1300, "height": 800})
    page.set_default_timeout(ANSWER_MS)
    expect.set_options(timeout=ANSWER_MS)
    page.sent, page.errors = [], []
    page.on("websocket", lambda link: link.on("framesent", lambda frame: page.sent.append(len(frame))))
    page.goto(address, timeout=START_MS)
    ready = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
    page.wait_for_function(ready, timeout=START_MS, polling=200)
    page.on("pageerror", lambda error: page.errors.append(error.stack))
    page.evaluate("jupyterapp.shell.collapseLeft(); void jupyterapp.commands.execute('notebook:run-all-cells')")
    raised = page.locator("[data-mime-type='application/vnd.jupyter.stderr']", has_text="Traceback")
    page.locator(".labkit-replay").or_(raised).wait_for(timeout=START_MS)
    assert not raised.all_inner_texts()
    yield page
    page.close()


def cell(page, name):
    return page.locator(".jp-Cell").nth(NAMES.index(name))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def hover(page, element, x, y):
    element.scroll_into_view_if_needed()
    place = element.bounding_box()
    page.mouse.move(place["x"] + x * place["width"], place["y"] + y * place["height"])


def drag(page, element, start, end):
    hover(page, element, *start)
    page.mouse.down()
    hover(page, element, *end)
    page.mouse.up()


def box_in(widget):
    return [int(number) for number in re.findall(r"\d+", widget.locator(".caption").inner_text())[:4]]


def test_a_static_picture_shows_exactly_once(page):
    assert cell(page, "photo").locator(".jp-RenderedImage").count() == 1


def test_a_box_dragged_backwards_becomes_the_goal_and_hovering_needs_no_kernel(page):
    widget = cell(page, "photo")
    before = widget.locator(".caption").inner_text()
    drag(page, widget.locator(".photo .body"), (0.42, 0.85), (0.15, 0.45))
    expect(widget.locator(".caption")).not_to_have_text(before)
    assert box_in(widget) == pytest.approx([0.15 * 741, 0.45 * 500, 0.42 * 741, 0.85 * 500], abs=4)
    assert widget.locator(".value").count() == 8
    sent, goal = len(page.sent), []
    for point in ((0.28, 0.65), (0.9, 0.1)):
        hover(page, widget.locator(".map .body").last, *point)
        goal.append(float(re.search(r"collision \S+ goal (\S+), distance", widget.locator(".readout").inner_text())[1]))
    assert goal[0] > goal[1] + 0.1
    assert len(page.sent) == sent


def test_the_keyboard_moves_resizes_and_sets_a_box_and_reads_cells(page):
    widget = cell(page, "photo")
    x0, y0, x1, y1 = box_in(widget)
    widget.locator(".photo .body").focus()
    press(page, "ArrowRight", "ArrowUp", "Shift+ArrowLeft", "Shift+ArrowDown", "Enter")
    expect(widget.locator(".caption")).to_contain_text(f"box ({x0 + 16}, {y0 - 11}, {x1}, {y1})")
    press(page, "Tab", "ArrowRight")
    column = int(re.search(r"column (\d+)", widget.locator(".readout").inner_text())[1])
    press(page, "ArrowRight")
    expect(widget.locator(".readout")).to_contain_text(f"column {column + 1}:")


def test_a_category_replaces_the_box(page):
    widget = cell(page, "photo")
    widget.get_by_label("Category").select_option("chair")
    expect(widget.locator(".caption")).to_contain_text("Goal: chair.")
    expect(widget.locator(".goal-box")).to_be_hidden()


def test_uploads_refuse_bad_files_and_pass_the_servers_message_limit(page, tmp_path):
    widget, file = cell(page, "photo"), tmp_path / "pièce.jpg"
    noise = np.random.default_rng(0).integers(256, size=(2400, 1600, 3), dtype=np.uint8)
    for content in (b"", b"<b>no photo</b>"):
        file.write_bytes(content)
        widget.locator("[type=file]").set_input_files(file)
        expect(widget.locator("[type=file]")).to_have_value("")
        expect(widget.get_by_role("alert")).to_contain_text("is not an image")
    Image.fromarray(noise).save(file, "BMP")
    assert file.stat().st_size > 10 * 2**20
    widget.locator("[type=file]").set_input_files(file)
    expect(widget.locator(".caption")).to_have_text("No goal yet.")
    expect(widget.locator(".error")).to_be_hidden()
    drag(page, widget.locator(".photo .body"), (0.5, 0.5), (1.2, 1.05))
    expect(widget.locator(".caption")).to_contain_text("1600, 2400)")
    widget.get_by_role("button", name="Rendered room").click()
    expect(widget.locator(".caption")).not_to_contain_text("2400")


def test_an_episode_scrubs_and_takes_a_box_on_any_frame(page):
    widget = cell(page, "episode")
    first, place = widget.locator(".photo img").get_attribute("src"), widget.locator("circle.robot").get_attribute("cy")
    widget.get_by_label("Time").focus()
    press(page, "ArrowRight", "ArrowRight")
    expect(widget.locator(".caption")).to_contain_text("Step 2.")
    assert widget.locator(".photo img").get_attribute("src") != first
    assert widget.locator("circle.robot").get_attribute("cy") != place
    assert widget.locator(".arrows .baseline").count() == 1
    drag(page, widget.locator(".photo .body"), (0.3, 0.3), (0.6, 0.6))
    expect(widget.locator(".caption")).to_contain_text("Goal: box")
    widget.get_by_label("Time").press("ArrowLeft")
    expect(widget.locator(".caption")).to_contain_text("Step 1.")


def test_the_explorer_works_by_keyboard(page):
    widget = cell(page, "explorer")
    before = widget.locator(".looks img").first.get_attribute("src")
    widget.get_by_label("colours").press("Space")
    expect(widget.locator(".caption")).to_have_text("Room 0, draw 0. Switched off: colours.")
    assert widget.locator(".looks img").first.get_attribute("src") != before
    widget.get_by_role("button", name="Another room").press("Enter")
    press(page, "Tab", "Space")
    expect(widget.locator(".caption")).to_have_text("Room 1, draw 1. Switched off: colours.")


def test_the_gap_viewer_changes_one_side_at_a_time(page):
    widget = cell(page, "gap")
    training, standin = (widget.locator("img").nth(side) for side in (0, 1))
    widget.locator("select[name=test]").select_option("person")
    expect(widget.locator(".caption")).to_contain_text("a person behind the table")
    before = training.get_attribute("src"), standin.get_attribute("src")
    widget.get_by_role("button", name="Another training look").press("Enter")
    expect(training).not_to_have_attribute("src", before[0])
    expect(standin).to_have_attribute("src", before[1])
    widget.get_by_label("Heatmaps").press("Space")
    expect(standin).not_to_have_attribute("src", before[1])


def test_the_tree_follows_its_slider(page):
    widget = cell(page, "tree")
    before = widget.locator(".values").inner_text()
    widget.get_by_label("State").focus()
    press(page, "End", "ArrowLeft")
    assert widget.locator(".values").inner_text() != before
    assert widget.locator(".branch").count() == 8
    assert len({line.get_attribute("stroke") for line in widget.locator(".branch").all()}) > 1


def test_driving_by_keys_and_buttons_ends_in_a_score(page):
    widget = cell(page, "drive")
    expect(widget.locator("figure.above")).to_be_hidden()
    widget.get_by_role("button", name="ahead").click()
    widget.locator(".camera .body").click()
    press(page, "ArrowLeft", "5")
    expect(widget.locator(".caption")).to_contain_text("Step 3 of")
    press(page, "n")
    expect(widget.locator(".score")).to_contain_text("you 0 of 1")
    press(page, *["ArrowUp"] * 40)
    expect(widget.locator(".score")).to_contain_text(re.compile(r"you \d of 2"))
    assert widget.locator("figure.above .path").count() == 2


def test_an_error_in_a_callback_is_shown_as_text(page):
    widget = cell(page, "broken")
    widget.get_by_role("button", name="Another room").click()
    expect(widget.get_by_role("alert")).to_contain_text(re.compile("ValueError.*<b>x</b>"))
    expect(widget.locator("details pre")).to_contain_text("<lambda>")


def test_the_arms_replay_plays_and_steps(page):
    widget = cell(page, "replay")
    widget.get_by_role("button", name="Play").press("Space")
    expect(widget.get_by_label("Time")).not_to_have_value("0")
    press(page, "Tab", "Home", "ArrowRight", "ArrowRight")
    expect(widget.get_by_label("Time")).to_have_value("2")
    expect(widget.locator(".caption")).to_contain_text("stage")


def test_a_recording_seeks_and_plays_to_its_end(page):
    widget = cell(page, "recording")
    widget.get_by_label("Time").focus()
    press(page, "ArrowRight", "ArrowRight")
    expect(widget.locator(".caption")).to_contain_text("Frame 2, 0.20 s")
    widget.get_by_role("button", name="Play").click()
    expect(widget.locator(".caption")).to_contain_text("End of the run: finished")
    expect(widget.get_by_role("img", name="The path, by odometry")).to_be_visible()
    drag(page, widget.locator(".photo .body"), (0.3, 0.3), (0.6, 0.6))
    expect(widget.locator(".caption")).to_contain_text("Goal: box")


def test_the_arms_panel_advises_goes_and_stops_while_it_moves(page):
    widget = cell(page, "arm")
    view, status = widget.locator(".camera img"), widget.locator(".status")
    expect(widget.locator(".readout")).to_contain_text("Predicted cube")
    widget.get_by_role("button", name="Go").click()
    expect(status).to_contain_text("Moving")
    for _ in range(2):
        expect(view).not_to_have_attribute("src", view.get_attribute("src"))
    widget.get_by_role("button", name="Stop").click()
    expect(status).to_contain_text("Stop was pressed. Recorded as")
    expect(widget.get_by_role("button", name="Go")).to_be_enabled()
    for corner in ((0.385, 0.477), (0.668, 0.488), (0.328, 0.737), (0.698, 0.757)):
        hover(page, view, *corner)
        page.mouse.down()
        page.mouse.up()
    expect(widget.locator(".advice")).to_contain_text(re.compile("well placed|Standing behind"))


def luminance(css_colour, behind=0.0):
    *rgb, alpha = [*map(float, re.findall(r"[\d.]+", css_colour)), 1][:4]
    return (alpha * np.array(rgb) / 255 + (1 - alpha) * behind ** (1 / 2.2)) ** 2.2 @ (0.2126, 0.7152, 0.0722)


@pytest.mark.parametrize("theme", ["Light", "Dark"])
def test_text_is_legible_in_both_themes_and_no_script_failed(page, theme):
    page.evaluate(f"jupyterapp.commands.execute('apputils:change-theme', {{theme: 'JupyterLab {theme}'}})")
    expect(page.locator("body")).to_have_attribute("data-jp-theme-name", f"JupyterLab {theme}")
    expect(page.locator("#jupyterlab-splash")).to_be_hidden()
    paper = luminance(page.locator(".jp-Notebook").evaluate("e => getComputedStyle(e).backgroundColor"))
    assert (paper > 0.5) == (theme == "Light")
    texts = page.locator(".jp-OutputArea :is(.caption, .readout, .error, figcaption, label, button)")
    styles = texts.evaluate_all("all => all.map(e => getComputedStyle(e)).map(s => [s.color, s.backgroundColor])")
    for colour, background in styles:
        behind = luminance(background, paper)  # Stop is white on its own red
        darker, lighter = sorted((luminance(colour, behind), behind))
        assert (lighter + 0.05) / (darker + 0.05) > 4.5
    assert page.locator(".jp-Cell").count() == len(CELLS), "a key reached the notebook"
    assert not page.errors
    if folder := os.environ.get("LABKIT_SCREENSHOTS"):
        for name in NAMES[1:]:
            cell(page, name).locator(".labkit, .labkit-replay").screenshot(path=Path(folder, f"{name}-{theme}.png"))
