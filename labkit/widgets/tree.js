// The browser's half of tree.py.
export default widget("tree", ({ model, root, watch }) => {
  const [{ plan, path, states }, names, palette] = ["tree", "names", "palette"].map((name) => model.get(name));
  const slider = stepSlider(add(root, "div", { className: "row" }), "State", model, draw);
  const panels = add(root, "div", { className: "row top" });
  const room = panel(panels, "The episode", "above");
  const near = panel(panels, "Its branches: × crashes, ★ arrives", "above near");
  const values = panel(panels, "Returns", "values");
  const caption = add(root, "div", { className: "caption", role: "status" });

  function draw() {
    const [state, pose] = [states[slider.valueAsNumber], path.poses[slider.valueAsNumber]];
    const [left, bottom, side] = state.window;
    const whole = drawRoom(room, plan);
    drawPath(whole, path);
    drawRobot(whole, pose, plan.radius);
    shape(whole, "rect", { class: "window", x: left, y: -bottom - side, width: side, height: side });

    const svg = drawRoom(near, plan, [left, bottom, side, side]);
    const shares = shades(state.returns);
    const worstFirst = [...names.keys()].sort((a, b) => shares[a] - shares[b]);
    for (const action of worstFirst) {
      const line = { points: points(state.paths[action]) };
      shape(svg, "polyline", { ...line, class: "casing" });
      const branch = shape(svg, "polyline", { ...line, class: "branch", stroke: colour(palette, shares[action]) });
      shape(branch, "title").textContent = `${names[action]}: ${state.returns[action].toFixed(2)}`;
    }
    for (const action of worstFirst) drawEnd(svg, state.paths[action].at(-1), state.ends[action]);
    drawValues(values, names, state.returns, state.best, 2, palette);
    caption.textContent = state.caption;
  }
  watch(["step"], () => slider.follow(states.length - 1));
});
