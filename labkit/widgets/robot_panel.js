// The browser's half of robot_panel.py. It asks for frames, and a real robot halts if it ceases to ask.

export default widget("robot-panel", ({ model, root, watch, ask }) => {
  const { title, real, categories, plan } = model.get("about");
  const now = () => model.get("now");
  root.parentElement.style.cursor = "auto"; // it is always waiting for the next frame

  const tools = add(root, "div", { className: "row" });
  const finder = add(tools, "label", { textContent: "Category ", hidden: !categories.length });
  const category = add(finder, "select", { onchange: () => ask("set_goal", { goal: category.value || null }) });
  for (const name of ["", ...categories]) add(category, "option", { value: name, textContent: name });
  const go = button(tools, "Go", async () => {
    stop.focus(); // so that Space, Enter and Esc stop the robot
    await ask("go");
    poll();
  });
  const stop = button(tools, "Stop", () => ask("stop"));
  stop.style.cssText = "background: #b3261e; color: white; font-weight: bold; padding: 8px 28px";
  go.style.padding = "8px 20px";
  const check = button(tools, "Check again", () => ask("check"));
  const reset = Object.assign(button(tools, "Back to the start", () => ask("reset")), { hidden: real });
  root.onkeydown = (event) => event.key === "Escape" && ask("stop");

  const row = add(root, "div", { className: "row top" });
  const screen = panel(row, title, "camera");
  screen.style.cssText = "cursor: crosshair; touch-action: none";
  const image = add(screen, "img", { alt: "What the robot sees now", draggable: false });
  const box = add(screen, "span", { className: "box goal-box", hidden: true });
  const note = add(screen, "div", { className: "caption" });
  const above = plan && panel(row, "From above, which the robot does not know", "above");
  const findings = add(row, "div", { className: "findings", style: "flex: 1 1 240px" });
  const status = add(root, "div", { className: "caption status", role: "status" });

  let dragFrom;
  function pixels({ clientX, clientY }) {
    const { left, top, width, height } = image.getBoundingClientRect();
    const shares = [(clientX - left) / width, (clientY - top) / height];
    return shares.map((share, axis) => Math.round(Math.min(Math.max(share, 0), 1) * now().size[axis]));
  }
  screen.onpointerdown = (event) => {
    if (event.button !== 0 || now().running || !now().image) return;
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

  let polling = false;
  async function poll() {
    if (polling) return;
    polling = true;
    do {
      await new Promise((resolve) => setTimeout(resolve, 80));
      await ask("refresh");
    } while (root.isConnected && ((real && !document.hidden) || now().running));
    polling = false;
  }
  // JupyterLab takes a cell that is scrolled far away out of the page.
  new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && poll()).observe(root);
  document.addEventListener("visibilitychange", () => root.isConnected && poll());

  let shownGoal;
  function draw() {
    const { running, goal, size, trail } = now();
    image.hidden = !now().image;
    if (now().image) image.src = now().image;
    note.textContent = now().note;
    if (status.textContent !== now().status) status.textContent = now().status;
    if (!dragFrom) placeBox(box, Array.isArray(goal) && size && goal, size ?? [1, 1]);
    if (String(goal) !== shownGoal) category.value = typeof goal === "string" ? goal : ""; // not while it is open
    shownGoal = String(goal);
    go.disabled = running || !goal;
    category.disabled = check.disabled = reset.disabled = running;
    for (const each of [go, category, check, reset]) each.setAttribute("aria-disabled", each.disabled);
    if (!plan) return;
    const svg = drawRoom(above, plan);
    drawPath(svg, { poses: trail });
    drawRobot(svg, trail.at(-1), plan.radius);
  }
  watch(["now"], draw);
  watch(["findings"], () => {
    findings.replaceChildren();
    for (const [ok, name, detail] of model.get("findings")) {
      add(findings, "div", { className: ok ? "" : "caption", textContent: `${ok ? "✓" : "✗"} ${name}: ${detail}` });
    }
  });
});
