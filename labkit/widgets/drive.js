// The browser's half of drive.py.
const HELP = "Click the view. ↑ drives ahead, ← and → turn 15° (45° with Shift), 1 to 7 are the buttons, N is next.";

function actionOf({ key, shiftKey }) {
  if (/^[1-7]$/.test(key)) return key - 1;
  return { ArrowLeft: shiftKey ? 0 : 2, ArrowUp: 3, ArrowRight: shiftKey ? 6 : 4 }[key];
}

export default widget("drive", ({ model, root, watch, ask }) => {
  const panels = add(root, "div", { className: "row top" });
  const camera = Object.assign(panel(panels, "Your camera", "camera"), { tabIndex: 0, role: "application" });
  camera.setAttribute("aria-label", HELP);
  const view = add(camera, "img", { alt: "What the robot sees now", draggable: false });
  const goal = panel(panels, "", "task");
  const first = add(goal, "img", { alt: "The first frame, with a box around the goal" });
  const box = add(goal, "span", { className: "box" });
  const above = panel(panels, "From above", "above");
  const tools = add(root, "div", { className: "row" });
  const turns = model.get("names").map((name, number) => button(tools, name, () => ask("act", { number })));
  button(tools, "Next scenario", () => ask("next_scenario"));
  const caption = add(root, "div", { className: "caption", role: "status" });
  const score = add(root, "div", { className: "score", role: "status" });
  add(root, "div", { className: "readout", textContent: HELP });

  let busy = false;
  root.onkeydown = async (event) => {
    const [number, next] = [actionOf(event), event.key.toLowerCase() === "n"];
    if ((number === undefined && !next) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.repeat && (busy || next)) return; // a held key must not queue up steps that you cannot see
    busy = true;
    await (next ? ask("next_scenario") : ask("act", { number }));
    busy = false;
  };

  watch(["task"], () => {
    const task = model.get("task");
    first.src = task.image;
    goal.previousSibling.textContent = `Reach this ${task.goal}, and touch nothing else`;
    placeBox(box, task.box, task.size);
  });
  watch(["now"], () => {
    const now = model.get("now");
    [view.src, caption.textContent, score.textContent] = [now.image, now.caption, now.score];
    // Not `disabled`, which would drop the focus and hand the next key to the notebook.
    for (const turn of turns) turn.setAttribute("aria-disabled", Boolean(now.plan));
    [above.parentElement.hidden, goal.parentElement.hidden] = [!now.plan, Boolean(now.plan)];
    if (!now.plan) return;
    const svg = drawRoom(above, now.plan);
    for (const who of ["policy", "you"]) drawPath(svg, now[who], who);
  });
});
