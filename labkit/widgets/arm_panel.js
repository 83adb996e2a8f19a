// The browser's half of arm_panel.py.
const KEY =
  "Green: the arm and the cube's square, as the training camera sees them. Blue: the basket's two places. " +
  "Move the camera until the picture fits the lines, or click the square's four marked corners for directions.";

export default widget("arm-panel", (parts) => {
  const { model, root, watch, ask } = parts;
  const real = model.get("real");
  const row = add(root, "div", { className: "row top" });
  const screen = panel(row, real ? "The real xArm6, live" : "The xArm6's twin", "camera");
  const image = add(screen, "img", { alt: "The camera's view, under the guides", draggable: false });
  const clicks = shape(screen, "svg", { class: "arrows", viewBox: "0 0 1 1" });
  screen.style.cursor = "crosshair";
  const caption = add(screen.parentElement, "div", { className: "readout" });
  const side = add(row, "div", { className: "stack", style: "flex: 1 1 260px" });

  const promise = add(side, "label", { hidden: !real });
  const clear = add(promise, "input", { type: "checkbox", onchange: () => controls.update() });
  promise.append(" Nobody is within the arm's reach, and my hand is on the emergency stop.");
  function promised() {
    const values = { clear: clear.checked };
    clear.checked = false; // it holds for one run
    return values;
  }
  const tools = add(side, "div", { className: "row" });
  const controls = goControls(parts, tools, side, () => !real || clear.checked, promised);
  controls.idle(Object.assign(button(tools, "Next trial", () => ask("next_trial")), { hidden: real }));
  add(side, "div", { textContent: KEY });
  const advice = add(side, "div", { className: "caption advice", role: "status" });

  let corners = [];
  function forgetCorners() {
    corners = [];
    clicks.replaceChildren();
  }
  screen.onclick = (event) => {
    if (model.get("running")) return;
    const { left, top, width, height } = image.getBoundingClientRect();
    if (corners.length === 4) forgetCorners();
    const [cx, cy] = [(event.clientX - left) / width, (event.clientY - top) / height];
    corners.push([cx, cy]);
    shape(clicks, "circle", { cx, cy, r: 0.016, fill: "none", stroke: "#f0e442", "stroke-width": 0.006 });
    if (corners.length === 4) ask("locate", { corners });
  };

  watch(["status"], forgetCorners);
  watch(["image"], () => (image.src = model.get("image")));
  watch(["caption"], () => (caption.textContent = model.get("caption")));
  watch(["advice"], () => (advice.textContent = model.get("advice")));
});
