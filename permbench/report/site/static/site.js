"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

// Cells without a number stay last, whichever way the column runs.
function sortBy(button) {
  const heading = button.closest("th");
  const body = heading.closest("table").tBodies[0];
  const opposite = { ascending: "descending", descending: "ascending" };
  const order = opposite[heading.getAttribute("aria-sort")] ?? button.dataset.first ?? "ascending";
  const sign = order === "ascending" ? 1 : -1;
  const compare = (a, b) => {
    if (heading.cellIndex === 0) {
      return sign * a.dataset.method.localeCompare(b.dataset.method, "en", { numeric: true });
    }
    const [x, y] = [a, b].map((row) => Number(row.cells[heading.cellIndex].dataset.value));
    return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : sign * (x - y);
  };
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  body.append(...[...body.rows].sort(compare));
}

function applyControls() {
  const words = byId("method").value.toLowerCase().split(",").map((word) => word.trim()).filter(Boolean);
  for (const item of all("[data-method]")) {
    const name = item.dataset.method.toLowerCase();
    item.hidden = words.length > 0 && !words.some((word) => name.includes(word));
  }
  for (const section of all("section.task")) {
    section.hidden = !["", section.id].includes(byId("task").value);
    const blocks = all("[data-measure]", section);
    for (const block of blocks) {
      block.hidden = !["status", byId("measure").value].includes(block.dataset.measure);
    }
    section.querySelector(".absent").hidden = blocks.some((block) => !block.hidden);
    for (const entry of all(".key li", section)) {
      for (const line of all(`[data-series="${entry.dataset.look}"]`, section)) {
        line.toggleAttribute("hidden", entry.hidden);
      }
    }
  }
}

function highlight(entry, on) {
  for (const line of all("[data-series]", entry.closest("section"))) {
    line.classList.toggle("faded", on && line.dataset.series !== entry.dataset.look);
  }
}

function showProvenance(cell) {
  const line = (tag, texts) => element("tr", ...texts.map((text) => element(tag, text)));
  byId("cell-title").textContent = cell.title;
  byId("cell-command").textContent = cell.command;
  byId("copy").textContent = "Copy";
  byId("cell-seeds").hidden = cell.seeds.length === 0;
  byId("cell-seeds").replaceChildren(
    element("thead", line("th", cell.headings)),
    element("tbody", ...cell.seeds.map((seed) => line("td", seed))),
  );
  byId("cell-facts").replaceChildren(
    ...cell.facts.flatMap(([name, text]) => [element("dt", name), element("dd", text)]),
  );
  document.querySelector("dialog").showModal();
}

for (const button of all(".scores thead button")) button.onclick = () => sortBy(button);

if (byId("provenance")) {
  const cells = JSON.parse(byId("provenance").textContent);
  for (const button of all("[data-row]")) {
    button.onclick = () => showProvenance(cells[button.dataset.row]);
  }
  for (const entry of all(".key li")) {
    entry.onmouseenter = entry.onfocus = () => highlight(entry, true);
    entry.onmouseleave = entry.onblur = () => highlight(entry, false);
  }
  // Browsers offer the clipboard only to files and to pages served over HTTPS.
  byId("copy").hidden = !navigator.clipboard;
  byId("copy").onclick = async () => {
    await navigator.clipboard.writeText(byId("cell-command").textContent);
    byId("copy").textContent = "Copied";
  };
  const controls = document.querySelector(".controls");
  controls.oninput = applyControls;
  controls.onsubmit = (event) => event.preventDefault();
  // Going back to a page restores its controls without an input event.
  window.onpageshow = applyControls;
}
