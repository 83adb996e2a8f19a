// Helpers that base.py puts in front of each widget's own script. Text only ever enters the page as text.

function add(parent, tag, properties = {}) {
  const element = parent.appendChild(Object.assign(document.createElement(tag), properties));
  // JupyterLab keeps the keys for itself unless the focused element, not its parent, says otherwise.
  element.dataset.lmSuppressShortcuts = "true";
  return element;
}

function shape(parent, tag, attributes = {}) {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function button(parent, textContent, onclick) {
  return add(parent, "button", { type: "button", textContent, onclick });
}

// A titled column; returns the element to draw in.
function panel(parent, title, className) {
  const figure = add(parent, "figure", { className });
  add(figure, "figcaption", { textContent: title });
  return add(figure, "div", { className: "body" });
}

// Makes a widget from build({model, root, watch, ask, fail}), and adds the line on which its errors appear.
function widget(name, build) {
  function render({ model, el }) {
    const outer = add(el, "div", { className: `labkit labkit-${name}` });
    const root = add(outer, "div", { className: "stack" });
    const error = add(outer, "div", { className: "error", role: "alert" });
    const details = add(outer, "details");
    add(details, "summary", { textContent: "Traceback" });
    const traceback = add(details, "pre");
    const listeners = [];
    const waiting = [];

    function fail(reason, lines = "") {
      [error.textContent, traceback.textContent] = [reason, lines];
      [error.hidden, details.hidden] = [!reason, !lines];
    }
    function listen(event, listener) {
      model.on(event, listener);
      listeners.push([event, listener]);
    }
    // Calls draw now, and whenever one of these traits changes.
    function watch(traits, draw) {
      for (const trait of traits) listen(`change:${trait}`, draw);
      draw();
    }
    // Calls a method of the Python widget, and resolves to whether it went well.
    function ask(action, values = {}, buffers = []) {
      outer.setAttribute("aria-busy", "true");
      model.send({ action, ...values }, undefined, buffers);
      return new Promise((resolve) => waiting.push(resolve));
    }
    const showError = () => fail(model.get("error"), model.get("details"));
    listen("msg:custom", ({ failed }) => {
      waiting.shift()?.(!failed);
      outer.setAttribute("aria-busy", String(waiting.length > 0));
      showError();
    });
    watch(["error", "details"], showError);
    build({ model, root, watch, ask, fail });
    return () => listeners.forEach(([event, listener]) => model.off(event, listener));
  }
  return { render };
}

// A slider for the trait "step". It redraws at once, and tells the kernel only when it is let go.
function stepSlider(parent, text, model, draw) {
  const label = add(parent, "label", { className: "slider", textContent: text });
  const slider = add(label, "input", { type: "range", min: 0, oninput: draw });
  slider.onchange = () => {
    model.set("step", slider.valueAsNumber);
    model.save_changes();
  };
  slider.follow = (last) => {
    [slider.max, label.hidden] = [last, last < 1];
    slider.value = model.get("step");
    draw();
  };
  return slider;
}

function colour(palette, share) {
  return palette[Math.round(Math.min(Math.max(share, 0), 1) * (palette.length - 1))];
}

function shades(values) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  return values.map((value) => (value - least) / Math.max(most - least, 1e-9));
}

// A dot for each action, placed from the least value to the greatest; coloured too, if there is a palette.
function drawValues(parent, names, values, chosen, digits, palette) {
  parent.replaceChildren();
  shades(values ?? []).forEach((share, action) => {
    const row = add(parent, "div", { className: action === chosen ? "value chosen" : "value" });
    add(row, "span", { textContent: names[action] });
    const dot = add(add(row, "span", { className: "track" }), "i");
    Object.assign(dot.style, { left: `${100 * share}%`, background: palette ? colour(palette, share) : "" });
    add(row, "span", { textContent: values[action].toFixed(digits) });
  });
}

// A rectangle over an image, given in the pixels of that image; hidden if there is none.
function placeBox(element, box, [width, height]) {
  element.hidden = !box;
  if (!box) return;
  const [x0, y0, x1, y1] = box.map((value, index) => (100 * value) / (index % 2 ? height : width));
  const [left, top] = [Math.min(x0, x1), Math.min(y0, y1)];
  element.style.cssText = `left:${left}%; top:${top}%; width:${Math.abs(x1 - x0)}%; height:${Math.abs(y1 - y0)}%`;
}

// Rooms from above, in metres. SVG's y points down and the room's up, hence the minus signs.
const points = (poses) => poses.map(([x, y]) => `${x},${-y}`).join(" ");

function drawRoom(parent, plan, [x, y, width, height] = [-0.1, -0.1, plan.size[0] + 0.2, plan.size[1] + 0.2]) {
  parent.replaceChildren();
  const viewBox = `${x} ${-y - height} ${width} ${height}`;
  const svg = shape(parent, "svg", { class: "room", viewBox, role: "img", "aria-label": "The room from above" });
  for (const kind of ["above", "goal-above", "obstacle", "goal"]) {
    for (const outline of plan.shapes[kind]) shape(svg, "polygon", { class: kind, points: points(outline) });
  }
  svg.unit = width / 100;
  write(svg, plan.label, "goal", 5);
  return svg;
}

function write(svg, [x, y], text, size) {
  const transform = `translate(${x} ${-y}) scale(${(size * svg.unit) / 16})`;
  shape(svg, "text", { transform }).textContent = text;
}

function drawPath(svg, { poses, result }, kind = "policy") {
  shape(svg, "polyline", { class: `path ${kind}`, points: points(poses) });
  shape(svg, "circle", { class: "start", cx: poses[0][0], cy: -poses[0][1], r: svg.unit });
  drawEnd(svg, poses.at(-1), result);
}

function drawEnd(svg, pose, result) {
  const mark = { arrived: "★", crashed: "×" }[result];
  if (mark) write(svg, pose, mark, 7);
}

function drawRobot(svg, [x, y, heading], radius) {
  const nose = [x + radius * Math.cos(heading), y + radius * Math.sin(heading)];
  shape(svg, "circle", { class: "robot", cx: x, cy: -y, r: radius });
  shape(svg, "polyline", { class: "robot", points: points([[x, y], nose]) });
}
