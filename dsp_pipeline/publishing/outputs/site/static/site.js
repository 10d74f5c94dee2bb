// What every page has: loading data, and the search for a territory.
"use strict";

const dsp = {
  top: document.documentElement.dataset.top,
  received: new Map(),
  loading: new Map(),

  // Data come as scripts that call this, since a page opened from a folder may fetch nothing.
  receive(name, data) {
    dsp.received.set(name, data);
  },

  async load(name, address) {
    if (!dsp.received.has(name) && !dsp.loading.has(name)) {
      const script = dsp.element("script", { src: address });
      const loaded = new Promise((onload, onerror) => Object.assign(script, { onload, onerror }));
      dsp.loading.set(name, loaded.finally(() => dsp.loading.delete(name)));
      document.head.append(script);
    }
    await dsp.loading.get(name);
    return dsp.received.get(name);
  },

  // Each has its level, id, name, state's name and page.
  places: () => dsp.load("places", `${dsp.top}site/places.js`),

  // A child that is a string becomes text, never markup.
  element(tag, properties = {}, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  },

  amount(value, unit = "", digits = 0) {
    const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
    const number = Number(value).toLocaleString(document.documentElement.lang, options);
    return unit && unit !== "%" ? `${number} ${unit}` : number + unit;
  },

  // Without accents, case or punctuation.
  plain: (text) =>
    text.normalize("NFKD").toLowerCase().replace(/[\p{M}'’`]/gu, "").replace(/[^\p{L}\p{N}]+/gu, " ").trim(),
};

(function searchPlaces() {
  const SHOWN = 8;
  const form = document.querySelector(".search");
  const [input, list, status] = form.children;
  let entries, found = [], current = 0;

  // The lower, the better. A state comes before a municipality of its name.
  function rank(entry, typed) {
    if (entry.plainId === typed || entry.plainName === typed) return 0;
    if (entry.plainName.startsWith(typed)) return 1;
    if (entry.plainName.includes(typed) || entry.plainId.startsWith(typed)) return 2;
    const words = ` ${entry.plainName} ${dsp.plain(entry.state ?? "")}`;
    return typed.split(" ").every((word) => words.includes(` ${word}`)) ? 3 : null;
  }

  async function search() {
    entries ??= (await dsp.places()).map(([level, id, name, state, page]) => (
      { level, id, name, state, page, plainId: dsp.plain(id), plainName: dsp.plain(name) }
    ));
    const typed = dsp.plain(input.value);
    found = (typed ? entries : [])
      .map((entry) => ({ ...entry, rank: rank(entry, typed) }))
      .filter((entry) => entry.rank !== null)
      .sort((a, b) => a.rank - b.rank || a.level - b.level || a.name.localeCompare(b.name))
      .slice(0, SHOWN);
    list.replaceChildren(...found.map((entry, index) => {
      const where = dsp.element("small", {}, [entry.state, entry.id].filter(Boolean).join(" · "));
      const option = { id: `place-${index}`, role: "option", onclick: () => open(entry) };
      return dsp.element("li", option, entry.name, " ", where);
    }));
    status.textContent = typed && !found.length ? form.dataset.none : "";
    point(0);
  }

  function point(index) {
    current = (index + found.length) % found.length;
    list.hidden = !found.length;
    input.ariaExpanded = String(!list.hidden);
    input.setAttribute("aria-activedescendant", list.children[current]?.id ?? "");
    [...list.children].forEach((option, i) => { option.ariaSelected = String(i === current); });
  }

  function open(entry) {
    location.href = dsp.top + entry.page;
  }

  function close() {
    found = [];
    status.textContent = "";
    point(0);
  }

  input.oninput = input.onfocus = search;
  input.onblur = close;
  // The list would otherwise close before the click arrives.
  list.onmousedown = (event) => event.preventDefault();
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      point(current + step);
    }
    if (event.key === "Escape") close();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (!found.length) await search();
    if (found.length) open(found[current]);
  };
  form.hidden = false;
})();
