// The browser's half of go_panel.py. It asks for frames, and a real robot halts if it ceases to ask.

// Puts Go, Stop and "Check again" in `tools`, and the status and the preflight in `side`. `ready()` says whether Go
// may be pressed, and `values()` gives its arguments. Call `update` when `ready` changes; `idle` adds an element
// that is switched off during a run.
function goControls({ model, root, watch, ask }, tools, side, ready, values = () => ({})) {
  root.parentElement.style.cursor = "auto"; // it is always waiting for the next frame
  const go = button(tools, "Go", async () => {
    stop.focus(); // so that Space, Enter and Esc stop the robot
    await ask("go", values());
    poll();
  });
  const stop = button(tools, "Stop", () => ask("stop"));
  stop.style.cssText = "background: #b3261e; color: white; font-weight: bold; padding: 8px 28px";
  go.style.padding = "8px 20px";
  const resting = [go, button(tools, "Check again", () => ask("check"))];
  root.onkeydown = (event) => event.key === "Escape" && ask("stop");

  let polling = false;
  async function poll() {
    if (polling) return;
    polling = true;
    do {
      await new Promise((resolve) => setTimeout(resolve, 80));
      await ask("refresh");
    } while (root.isConnected && ((model.get("real") && !document.hidden) || model.get("running")));
    polling = false;
  }
  // JupyterLab takes a cell that is scrolled far away out of the page.
  new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && poll()).observe(root);
  document.addEventListener("visibilitychange", () => root.isConnected && poll());

  function update() {
    for (const each of resting) {
      each.disabled = model.get("running") || (each === go && !ready());
      each.setAttribute("aria-disabled", each.disabled);
    }
  }
  const status = add(side, "div", { className: "caption status", role: "status" });
  const findings = add(side, "div", { className: "findings" });
  watch(["running"], update);
  watch(["status"], () => (status.textContent = model.get("status")));
  watch(["findings"], () => {
    findings.replaceChildren();
    for (const [ok, name, detail] of model.get("findings")) {
      add(findings, "div", { className: ok ? "" : "caption", textContent: `${ok ? "✓" : "✗"} ${name}: ${detail}` });
    }
  });
  return { update, idle: (element) => resting.push(element) };
}
