// The browser's half of gap.py.
export default widget("gap", ({ model, root, watch, ask }) => {
  const menus = model.get("menus");
  const tools = add(root, "div", { className: "row" });
  let look = 0;
  const controls = {};
  for (const [name, text] of [["network", "Network "], ["test", "Test "]]) {
    controls[name] = add(add(tools, "label", { textContent: text }), "select", { name, onchange: choose });
    for (const value of menus[name]) add(controls[name], "option", { value, textContent: value });
  }
  const time = add(tools, "label", { textContent: "Moment " });
  controls.moment = add(time, "input", { type: "range", min: 0, max: menus.moments - 1, onchange: choose });
  button(tools, "Another training look", () => choose((look += 1)));
  const toggle = add(tools, "label");
  const heatmaps = add(toggle, "input", { type: "checkbox", checked: true, onchange: draw });
  toggle.append(" Heatmaps");

  const row = add(root, "div", { className: "row top" });
  const sides = model.get("shown").sides.map(({ title }) => {
    const body = panel(row, title, "side");
    body.parentElement.style.flex = "0 1 340px";
    const image = add(body, "img", { alt: `The arm, the cube and the basket. ${title}` });
    image.style.imageRendering = "pixelated";
    return { image, peaks: add(body, "div") };
  });
  const key = add(root, "div", { className: "row" });
  for (const [name, colour] of Object.entries(menus.colours)) {
    add(key, "span", { textContent: name }).style.cssText = `border-left: 12px solid ${colour}; padding: 0 4px; outline: 1px solid gray`;
  }
  const caption = add(root, "div", { className: "caption", role: "status" });

  async function choose() {
    const choice = { network: controls.network.value, test: controls.test.value, moment: controls.moment.valueAsNumber };
    if (!(await ask("show", { ...choice, look }))) draw();
  }
  function draw() {
    const shown = model.get("shown");
    for (const [name, control] of Object.entries(controls)) control.value = shown.choice[name];
    look = shown.choice.look;
    shown.sides.forEach(({ plain, overlaid, peaks }, n) => {
      sides[n].image.src = heatmaps.checked ? overlaid : plain;
      sides[n].peaks.textContent = `In the four strongest cells: ${peaks}`;
    });
    caption.textContent = shown.caption;
  }
  watch(["shown"], draw);
});
