// The browser's half of robot_panel.py.

export default widget("robot-panel", (parts) => {
  const { model, root, watch, ask } = parts;
  const { title, categories, plan } = model.get("about");
  const now = () => model.get("now");

  const tools = add(root, "div", { className: "row" });
  const finder = add(tools, "label", { textContent: "Category ", hidden: !categories.length });
  const category = add(finder, "select", { onchange: () => ask("set_goal", { goal: category.value || null }) });
  for (const name of ["", ...categories]) add(category, "option", { value: name, textContent: name });

  const row = add(root, "div", { className: "row top" });
  const screen = panel(row, title, "camera");
  screen.style.cssText = "cursor: crosshair; touch-action: none";
  const image = add(screen, "img", { alt: "What the robot sees now", draggable: false });
  const box = add(screen, "span", { className: "box goal-box", hidden: true });
  const note = add(screen, "div", { className: "caption" });
  const above = plan && panel(row, "From above, which the robot does not know", "above");
  const side = add(row, "div", { className: "stack", style: "flex: 1 1 240px" });
  const controls = goControls(parts, tools, side, () => now().goal);
  controls.idle(category);
  controls.idle(Object.assign(button(tools, "Back to the start", () => ask("reset")), { hidden: model.get("real") }));

  let dragFrom;
  function pixels({ clientX, clientY }) {
    const { left, top, width, height } = image.getBoundingClientRect();
    const shares = [(clientX - left) / width, (clientY - top) / height];
    return shares.map((share, axis) => Math.round(Math.min(Math.max(share, 0), 1) * now().size[axis]));
  }
  screen.onpointerdown = (event) => {
    if (event.button !== 0 || model.get("running") || !now().image) return;
    screen.setPointerCapture(event.pointerId);
    dragFrom = pixels(event);
  };
  screen.onpointermove = (event) => dragFrom && now().image && placeBox(box, [...dragFrom, ...pixels(event)], now().size);
  screen.onpointerup = screen.onpointercancel = (event) => {
    const goal = dragFrom && now().image && event.type === "pointerup" && [...dragFrom, ...pixels(event)];
    dragFrom = null;
    if (goal && goal[0] !== goal[2] && goal[1] !== goal[3]) ask("set_goal", { goal });
    else draw();
  };

  let shownGoal;
  function draw() {
    const { goal, size, trail } = now();
    image.hidden = !now().image;
    if (now().image) image.src = now().image;
    note.textContent = now().note;
    if (!dragFrom) placeBox(box, Array.isArray(goal) && size && goal, size ?? [1, 1]);
    if (String(goal) !== shownGoal) category.value = typeof goal === "string" ? goal : ""; // not while it is open
    shownGoal = String(goal);
    controls.update();
    if (!plan) return;
    const svg = drawRoom(above, plan);
    drawPath(svg, { poses: trail });
    drawRobot(svg, trail.at(-1), plan.radius);
  }
  watch(["now"], draw);
});
