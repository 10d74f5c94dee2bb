// The front page and a state's: colours the map and ranks the list by the figure that is chosen.
"use strict";

(function overview() {
  const CLASSES = 5;
  const BLANKS = new Map([[0, "none"], [null, "unknown"]]);
  const figures = dsp.json("figures");
  const part = (selector) => document.querySelector(`#overview ${selector}`);
  const [select, ranking, legend, tip, stage, pointed] =
    ["select", ".ranking ol", ".legend", ".tip", ".stage", ".pointed"].map(part);
  const rows = [...ranking.children];
  const shapes = rows.map(() => null);
  for (const shape of stage.querySelectorAll("[data-index]")) shapes[shape.dataset.index] = shape;

  // Runs of about equally many territories. Equal values share a class, and zero is in none.
  function classes(values) {
    const sorted = values.filter(Boolean).sort((a, b) => a - b);
    const starts = Array.from({ length: CLASSES }, (_, i) => sorted[Math.floor(i * sorted.length / CLASSES)]);
    const lows = sorted.length ? [...new Set(starts)] : [];
    return lows.map((low, i) => ({
      low,
      high: sorted.findLast((value) => !(value >= lows[i + 1])),
      colour: lows.length > 1 ? Math.round(i * (CLASSES - 1) / (lows.length - 1)) : 2,
    }));
  }

  function show() {
    const { values, unit, digits } = figures[select.value];
    const spelled = (value) => value === null ? legend.dataset.none : dsp.amount(value, unit, digits);
    const ranges = classes(values);
    values.forEach((value, i) => {
      const colour = value ? ranges.findLast((range) => value >= range.low).colour : BLANKS.get(value);
      for (const element of [rows[i], shapes[i]]) element?.setAttribute("data-class", colour);
      rows[i].querySelector("b").textContent = spelled(value);
    });
    ranking.append(...[...rows.keys()].sort((a, b) => (values[b] ?? -1) - (values[a] ?? -1)).map((i) => rows[i]));
    ranking.parentElement.scrollTop = 0;
    const entries = ranges.map(({ low, high, colour }) => (
      [colour, low === high ? spelled(low) : `${dsp.amount(low, "", digits)} – ${spelled(high)}`]
    ));
    for (const [value, colour] of BLANKS) {
      if (values.includes(value)) entries.unshift([colour, spelled(value)]);
    }
    legend.replaceChildren(...entries.map(([colour, text]) => {
      const entry = dsp.element("li", {}, dsp.element("i"), text);
      entry.dataset.class = colour;
      return entry;
    }));
  }

  function point(index) {
    const path = shapes[index]?.firstChild;
    for (const name of ["d", "transform"]) pointed?.setAttribute(name, path?.getAttribute(name) ?? "");
  }

  rows.forEach((row, index) => {
    for (const name of ["pointerenter", "focusin"]) row.addEventListener(name, () => point(index));
    for (const name of ["pointerleave", "focusout"]) row.addEventListener(name, () => point(null));
  });
  stage.onpointermove = stage.onpointerleave = (event) => {
    const index = event.type === "pointermove" ? event.target.closest("[data-index]")?.dataset.index : null;
    point(index);
    tip.hidden = !index;
    if (!index) return;
    tip.textContent = [...rows[index].querySelectorAll("span, b")].map((it) => it.textContent).join("\n");
    const box = stage.getBoundingClientRect();
    tip.style.left = `${Math.max(0, Math.min(event.clientX - box.left + 14, box.width - tip.offsetWidth))}px`;
    tip.style.top = `${event.clientY - box.top + 14}px`;
  };

  function showLinked() {
    if (Object.hasOwn(figures, dsp.linked("figure"))) select.value = dsp.linked("figure");
    show();
  }

  select.onchange = () => {
    history.replaceState(null, "", `#figure=${encodeURIComponent(select.value)}`);
    show();
  };
  window.onhashchange = showLinked;
  select.parentElement.hidden = false;
  showLinked();
})();
