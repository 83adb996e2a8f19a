// The browser's half of replay.py. It uses native controls only, so Tab, Space and the arrow keys all work.
const FRAME_MS = 100;

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function render({ model, el }) {
  const [frames, heatmaps, predictions, captions] = ["frames", "heatmaps", "predictions", "captions"].map((name) =>
    model.get(name),
  );
  const root = add(el, "div", { className: "labkit-replay" });
  const screen = add(root, "div", { className: "screen" });
  const picture = add(screen, "img", { alt: "The camera's view of the arm, the cube and the basket" });
  const markers = ["cube", "tip"].map((name) => add(screen, "span", { className: `marker ${name}` }));

  const panel = add(root, "div", { className: "panel" });
  const transport = add(panel, "div", { className: "transport" });
  const play = add(transport, "button", { type: "button", textContent: "Play" });
  const slider = add(transport, "input", { type: "range", min: 0, max: frames.length - 1, value: 0 });
  slider.setAttribute("aria-label", "Time");

  function toggle(text, available) {
    const label = add(panel, "label", { hidden: !available });
    const box = add(label, "input", { type: "checkbox", checked: available, onchange: draw });
    label.append(` ${text}`);
    return box;
  }
  const showHeatmaps = toggle("Heatmaps", heatmaps.length > 0);
  const key = add(panel, "div", { className: "key", hidden: heatmaps.length === 0 });
  for (const [name, colour] of Object.entries(model.get("colours"))) {
    add(key, "span", { textContent: name }).style.setProperty("--swatch", colour);
  }
  const showPredictions = toggle("Predicted positions: cube □, tip ○", predictions.length > 0);
  const caption = add(panel, "div", { className: "caption" });
  add(panel, "div", { textContent: model.get("outcome") });

  function draw() {
    const step = slider.valueAsNumber;
    picture.src = (showHeatmaps.checked ? heatmaps : frames)[step];
    markers.forEach((marker, index) => {
      marker.hidden = !showPredictions.checked;
      const [u, v] = predictions[step]?.[index] ?? [0, 0];
      Object.assign(marker.style, { left: `${100 * u}%`, top: `${100 * v}%` });
    });
    caption.textContent = captions[step];
    slider.setAttribute("aria-valuetext", captions[step].split("\n")[0]);
  }

  let timer = null;
  function pause() {
    clearInterval(timer);
    timer = null;
    play.textContent = "Play";
  }
  function advance() {
    slider.stepUp();
    draw();
    if (slider.value === slider.max) pause();
  }
  play.onclick = () => {
    if (timer) return pause();
    if (slider.value === slider.max) slider.value = 0;
    play.textContent = "Pause";
    timer = setInterval(advance, FRAME_MS);
  };
  slider.oninput = () => {
    pause();
    draw();
  };
  // JupyterLab keeps the arrow keys for itself unless the focused element, not its parent, says otherwise.
  for (const control of root.querySelectorAll("input, button")) control.dataset.lmSuppressShortcuts = "true";
  draw();
  return pause;
}

export default { render };
