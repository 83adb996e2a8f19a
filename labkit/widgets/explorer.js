// The browser's half of explorer.py.
export default widget("explorer", ({ model, root, watch, ask }) => {
  const tools = add(root, "div", { className: "row" });
  const switches = Object.entries(model.get("groups")).map(([group, rows]) => {
    const label = add(tools, "label", { title: rows.join("\n") });
    const box = add(label, "input", { type: "checkbox", name: group });
    box.onchange = async () => (await ask("switch", { group, on: box.checked })) || draw();
    label.append(` ${group}`);
    return box;
  });
  button(tools, "Another room", () => ask("another_room"));
  button(tools, "Another draw", () => ask("another_draw"));
  const looks = add(root, "div", { className: "looks" });
  const images = model.get("shown").images.map((_, n) => add(looks, "img", { alt: `The room in look ${n + 1}` }));
  const caption = add(root, "div", { className: "caption", role: "status" });

  function draw() {
    const shown = model.get("shown");
    images.forEach((image, n) => (image.src = shown.images[n]));
    for (const box of switches) box.checked = !shown.off.includes(box.name);
    caption.textContent = shown.caption;
  }
  watch(["shown"], draw);
});
