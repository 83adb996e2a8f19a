// The browser's half of score_map.py. Hovering and scrubbing need no kernel: the maps are already here.
// A recording is the exception: it may be hours long, so the kernel sends one frame at a time.
const PIECE_BYTES = 4e6; // Jupyter drops the connection on a message above 10 MB
const KEY_STEP = 1 / 48; // of the image, for each press of an arrow key
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const HELP = "Drag a box on the image. Keys: arrows move the box, Shift and arrows resize it, Enter sets it.";
const within = (value, least, most) => Math.min(Math.max(value, least), most);

function paint(canvas, cells, palette) {
  [canvas.height, canvas.width] = cells ? [cells.length, cells[0].length] : [1, 1];
  const context = canvas.getContext("2d");
  cells?.forEach((row, y) =>
    row.forEach((value, x) => {
      context.fillStyle = colour(palette, value);
      context.fillRect(x, y, 1, 1);
    }),
  );
}

// From the middle of the lower edge. The overlay's units are hundredths of the image's shorter side.
function drawArrow(svg, name, turn, baseline) {
  if (name === "stop") return (shape(svg, "text", { transform: "translate(0 -5) scale(0.6)" }).textContent = name);
  const [length, shaft, head] = baseline ? [42, 0.7, 3] : [30, 1.8, 5];
  const neck = length - 1.7 * head;
  const half = [[shaft, 0], [shaft, neck], [head, neck]];
  const corners = [...half, [0, length], ...half.map(([x, y]) => [-x, y]).reverse()];
  const transform = `rotate(${(-turn * 180) / Math.PI})`;
  shape(svg, "polygon", { class: baseline ? "baseline" : "action", points: points(corners), transform });
}

// A recorded path, by odometry, in a square that fits it.
function drawOdometry(parent, { poses, pose, radius }) {
  const spans = [0, 1].map((axis) => [Math.min, Math.max].map((end) => end(...poses.map((each) => each[axis]))));
  const side = Math.max(...spans.map(([low, high]) => high - low)) + 4 * radius;
  const [x, y] = spans.map(([low, high]) => (low + high) / 2);
  parent.replaceChildren();
  const viewBox = `${x - side / 2} ${-y - side / 2} ${side} ${side}`;
  const svg = shape(parent, "svg", { class: "room", viewBox, role: "img", "aria-label": "The path, by odometry" });
  svg.unit = side / 100;
  drawPath(svg, { poses });
  drawRobot(svg, pose, radius);
}

export default widget("score-map", ({ model, root, watch, ask, fail }) => {
  const [turns, palette] = ["turns", "palette"].map((name) => model.get(name));
  const size = () => model.get("film").size;
  let reading, draft, dragFrom, probe; // on show; a box not yet sent; where a drag began; the point being read

  const tools = add(root, "div", { className: "row" });
  const file = add(tools, "input", { type: "file", hidden: true, onchange: upload });
  const uploader = button(tools, "Upload a photo", () => file.click());
  button(tools, "Rendered room", () => ask("next_room"));
  const finder = add(tools, "label", { textContent: "Category ", hidden: !model.get("categories").length });
  const category = add(finder, "select");
  for (const name of ["", ...model.get("categories")]) add(category, "option", { value: name, textContent: name });
  category.onchange = () => setGoal(category.value || null);
  let playing = false;
  let seeking = false;
  const player = button(tools, "Play", play);
  const slider = stepSlider(tools, "Time", model, () => (model.get("film").steps ? seek() : draw()));
  const sendStep = slider.onchange;
  slider.onchange = () => model.get("film").steps || sendStep();

  // Fetch the frame under the slider, then the one that it has moved on to meanwhile.
  async function seek() {
    if (seeking) return;
    seeking = true;
    let going = true;
    while (going && model.get("film").steps && !model.get("film").frames[slider.valueAsNumber]) {
      going = await ask("seek", { step: slider.valueAsNumber });
    }
    seeking = false;
    draw();
  }

  async function play() {
    playing = !playing;
    if (!playing) return;
    player.textContent = "Pause";
    if (slider.value === slider.max) slider.value = 0;
    await seek();
    while (playing && root.isConnected && model.get("film").steps && slider.value !== slider.max) {
      const [began, from] = [performance.now(), model.get("film").time_s];
      slider.valueAsNumber += 1;
      await seek();
      const wait = Math.min(1000 * (model.get("film").time_s - from), 1000) - (performance.now() - began);
      await new Promise((resolve) => setTimeout(resolve, wait));
    }
    [playing, player.textContent] = [false, "Play"];
  }

  const panels = add(root, "div", { className: "row top" });
  const screens = model.get("labels").titles.slice(0, 3).map((title, index) => {
    const screen = panel(panels, title, index ? "map" : "photo");
    Object.assign(screen, { tabIndex: 0, role: "application" });
    screen.setAttribute("aria-label", index ? `${title}. The arrow keys read its cells.` : HELP);
    const [image, canvas] = [add(screen, "img", { alt: "", draggable: false }), index && add(screen, "canvas")];
    return Object.assign(screen, { image, canvas, cell: add(screen, "span", { className: "box cell", hidden: true }) });
  });
  const [photo, ...maps] = screens;
  const [arrows, box] = [shape(photo, "svg", { class: "arrows" }), add(photo, "span", { className: "box goal-box" })];
  for (const map of maps) {
    const scale = add(map.parentElement, "div", { className: "scale" });
    scale.append("0", add(scale, "i", { style: `background: linear-gradient(90deg, ${palette})` }), "1");
  }
  const values = panel(panels, "Q-values", "values");
  const above = panel(panels, "From above", "above");
  const caption = add(root, "div", { className: "caption", role: "status" });
  const readout = add(root, "div", { className: "readout", role: "status" });

  function draw() {
    const [film, answer, step] = [model.get("film"), model.get("answer"), slider.valueAsNumber];
    if (answer.step !== step && !film.readings[step]) return;
    reading = answer.step === step ? answer : film.readings[step];
    const { titles, names } = model.get("labels");
    [...screens, values].forEach((body, index) => (body.previousSibling.textContent = titles[index]));
    player.hidden = !(film.steps > 1);
    const [width, height] = film.size;
    panels.style.setProperty("--aspect", width / height);
    for (const { image } of screens) if (image.src !== film.frames[step]) image.src = film.frames[step];
    [reading.collision, reading.goal].forEach((cells, index) => paint(maps[index].canvas, cells, palette));
    placeBox(box, (draft = reading.box), film.size);
    category.value = reading.category ?? "";
    const [across, down] = film.size.map((side) => (100 * side) / Math.min(width, height));
    arrows.setAttribute("viewBox", `${-across / 2} ${-0.95 * down} ${across} ${down}`);
    arrows.replaceChildren();
    [reading.baseline, reading.action].forEach((action, index) => {
      const turn = reading.turn_rad ?? turns[action];
      if (action !== null) drawArrow(arrows, reading.turn_rad ? "turn" : names[action], turn, index === 0);
    });
    drawValues(values, names, reading.q, reading.action, 3);
    above.parentElement.hidden = !film.plan && !film.odometry;
    if (film.odometry) drawOdometry(above, film.odometry);
    if (film.plan) {
      const svg = drawRoom(above, film.plan);
      drawPath(svg, film.path);
      drawRobot(svg, film.path.poses[step], film.plan.radius);
    }
    caption.textContent = reading.caption;
    read(probe);
  }

  // Show the values at a point given as shares of the image's width and height, or the help if there is none.
  function read(point) {
    probe = point;
    const grid = [reading.collision[0].length, reading.collision.length];
    const [x, y] = point?.map((share, axis) => within(Math.floor(share * grid[axis]), 0, grid[axis] - 1)) ?? [];
    for (const { cell } of maps) placeBox(cell, point && [x, y, x + 1, y + 1], grid);
    const { titles } = model.get("labels");
    const navigating = titles[2] === "Goal";
    if (!point) return (readout.textContent = navigating ? HELP : "");
    const known = ["collision", "goal", "distance"].filter((name) => reading[name]);
    const called = (name) => (navigating ? name : titles[name === "goal" ? 2 : 1].toLowerCase());
    const parts = known.map((name) => `${called(name)} ${reading[name][y][x].toFixed(2)}${name === "distance" ? " m" : ""}`);
    readout.textContent = `Row ${y}, column ${x}: ${parts.join(", ")}`;
  }

  async function setGoal(goal) {
    if (!(await ask("set_goal", { goal, step: slider.valueAsNumber }))) draw();
  }

  async function upload() {
    const [chosen] = file.files;
    if (!chosen) return;
    uploader.textContent = "Uploading…";
    try {
      let offset = 0;
      let going;
      do {
        const piece = await chosen.slice(offset, offset + PIECE_BYTES).arrayBuffer();
        going = await ask("upload", { offset, total: chosen.size }, [piece]);
        offset += PIECE_BYTES;
      } while (going && offset < chosen.size);
    } catch (error) {
      fail(`${chosen.name} cannot be read: ${error.message}`);
    }
    [uploader.textContent, file.value] = ["Upload a photo", ""]; // so that the same file can be chosen again
  }

  function shares(event) {
    const { left, top, width, height } = event.currentTarget.getBoundingClientRect();
    return [within((event.clientX - left) / width, 0, 1), within((event.clientY - top) / height, 0, 1)];
  }
  const pixels = (event) => shares(event).map((share, axis) => Math.round(share * size()[axis]));
  for (const screen of screens) {
    screen.onpointerleave = screen.onblur = () => read(null);
    screen.onpointermove = (event) => {
      read(shares(event));
      if (dragFrom) placeBox(box, [...dragFrom, ...pixels(event)], size());
    };
  }
  photo.onpointerdown = (event) => {
    if (event.button !== 0) return;
    photo.setPointerCapture(event.pointerId);
    dragFrom = pixels(event);
  };
  photo.onpointerup = (event) => {
    const corners = dragFrom && [...dragFrom, ...pixels(event)];
    dragFrom = null;
    if (corners && (corners[0] !== corners[2] || corners[1] !== corners[3])) setGoal(corners); // a click only focuses
  };
  photo.onpointercancel = () => {
    dragFrom = null;
    draw();
  };

  photo.onkeydown = (event) => {
    if (!(event.key in ARROWS || event.key === "Enter")) return;
    event.preventDefault();
    event.stopPropagation();
    draft = [...(draft ?? [0.4, 0.4, 0.6, 0.6].map((share, index) => Math.round(share * size()[index % 2])))];
    if (event.key === "Enter") return setGoal(draft);
    ARROWS[event.key].forEach((sign, axis) => {
      const [side, low, high] = [size()[axis], draft[axis], draft[axis + 2]];
      const shift = within(sign * Math.ceil(KEY_STEP * side), event.shiftKey ? low + 1 - high : -low, side - high);
      [draft[axis], draft[axis + 2]] = [event.shiftKey ? low : low + shift, high + shift];
    });
    placeBox(box, draft, size());
    readout.textContent = `Box (${draft.join(", ")}): press Enter to set it.`;
  };
  for (const map of maps) {
    map.onkeydown = (event) => {
      if (!(event.key in ARROWS)) return;
      event.preventDefault();
      const grid = [reading.collision[0].length, reading.collision.length];
      const moved = grid.map((cells, axis) => Math.floor((probe?.[axis] ?? 0.5) * cells) + ARROWS[event.key][axis]);
      read(moved.map((cell, axis) => (within(cell, 0, grid[axis] - 1) + 0.5) / grid[axis]));
    };
  }

  watch(["film", "answer", "step"], () => {
    const { steps, frames } = model.get("film");
    if (!seeking) return slider.follow((steps ?? frames.length) - 1);
    draw(); // and leave the slider in the hand that drags it
  });
});
