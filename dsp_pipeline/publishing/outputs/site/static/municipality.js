// A municipality's page: finds a property, and shows its attributes and overlaps.
"use strict";

(async function municipality() {
  const LISTED = 20;
  const { scripts, labels, unit, texts, screening } = JSON.parse(document.getElementById("municipality").textContent);
  const { element } = dsp;
  const panel = document.getElementById("property"), input = document.getElementById("property-id");
  const load = (name) => dsp.load(name, scripts[name]);
  const say = (text, ...more) => panel.replaceChildren(element("p", {}, text), ...more);
  const address = (id) => `#property=${encodeURIComponent(id)}`;
  const area = (value) => dsp.amount(value, unit, 2);
  const facts = (pairs) => element("dl", { className: "facts" }, ...pairs.map(([name, value]) => (
    element("div", {}, element("dt", {}, name), element("dd", {}, value))
  )));
  const links = (shapes) => element("ul", {}, ...shapes.slice(0, LISTED).map(({ id }) => (
    element("li", {}, element("a", { href: address(id) }, id))
  )));

  const data = await load("outlines").catch(() => say(texts.failed));
  if (!data) return;
  const reader = new ShapeReader(), border = reader.read(data.border);
  const shapes = data.ids.map((id, i) => ({ id, part: data.parts[i], ...reader.read(data.outlines[i]) }));
  const byId = new Map(shapes.map((shape) => [shape.id, shape]));
  const map = new PropertyMap(document.querySelector("canvas"), border, shapes, ([first, ...others]) => {
    history.replaceState(null, "", first ? address(first.id) : location.pathname);
    if (first) return choose(first, others);
    map.mark(null);
    say(texts.help);
  });

  function spelled(value) {
    if (!/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/.test(value)) return value ?? "–";
    const style = { dateStyle: "medium", timeStyle: "short", timeZone: "UTC" };
    return `${new Date(value).toLocaleString(document.documentElement.lang.replace("en", "en-GB"), style)} UTC`;
  }

  function screened(results) {
    const words = screening.texts;
    const overlap = (name) => {
      const shared = results[`${name}_area`], share = results[`${name}_share`] ?? null;
      if (share === null) return words.unknown;
      return share ? `${area(shared)} · ${dsp.amount(100 * share, "%", 1)} ${texts.of_this}` : words.none;
    };
    const verdict = (name) => ({ true: words.met, false: words.not_met })[results[name]] ?? words.unknown;
    return [
      element("h4", {}, words.heading),
      facts([
        ...Object.entries(screening.references).map(([name, title]) => [title, overlap(name)]),
        ...Object.entries(screening.rules).map(([name, title]) => [title, verdict(name)]),
      ]),
      element("p", { className: "note" }, words.notice),
    ];
  }

  async function overlapsOf([areas, pairs, total, results]) {
    const places = pairs.some((pair) => pair[3]) ? await dsp.places() : [];
    const entries = pairs.map(([id, shared, share, municipality]) => {
      const place = places.find(([level, its]) => level === 3 && its === municipality);
      const href = place ? dsp.top + place[4] + address(id) : byId.has(id) && address(id);
      const size = `${area(shared)} · ${dsp.amount(100 * share, "%", 1)} ${texts.of_this}`;
      const where = municipality ? ` · ${place?.[2] ?? texts.elsewhere}` : "";
      return element("li", {}, href ? element("a", { href }, id) : id, element("small", {}, size + where));
    });
    return [
      facts(areas.flatMap((value, i) => value === null ? [] : [[texts.areas[i], area(value)]])),
      ...(screening && results ? screened(results) : []),
      element("h4", {}, texts.overlaps + (total ? ` (${dsp.amount(total)})` : "")),
      ...(total > pairs.length ? [element("p", {}, texts.largest)] : []),
      pairs.length ? element("ul", {}, ...entries) : element("p", {}, texts.no_overlaps),
    ];
  }

  async function choose(shape, others = []) {
    map.mark(shape);
    try {
      const [{ columns, rows }, statistics] = await Promise.all([
        load(`attributes-${shape.part}`),
        scripts[`overlaps-${shape.part}`] && load(`overlaps-${shape.part}`),
      ]);
      const figures = statistics && Object.hasOwn(statistics, shape.id) && statistics[shape.id];
      const label = (name) => (Object.hasOwn(labels, name) && labels[name]) || name;
      const shown = [
        element("h3", {}, shape.id),
        facts(columns.map((name, i) => [label(name), spelled(rows[shape.id][i])])),
        ...(figures ? await overlapsOf(figures) : []),
        ...(others.length ? [element("h4", {}, texts.also_here), links(others)] : []),
      ];
      // Another may have been chosen while this one was loading.
      if (map.chosen !== shape) return;
      const hadFocus = panel.contains(document.activeElement);
      panel.replaceChildren(...shown);
      panel.scrollTop = 0;
      if (hadFocus) panel.focus({ preventScroll: true });
      map.mark(shape, (figures ? figures[1] : []).map(([id]) => byId.get(id)).filter(Boolean));
    } catch {
      say(texts.failed);
    }
  }

  function find(typed) {
    const bare = (id) => dsp.plain(id).replaceAll(" ", ""), wanted = bare(typed);
    const alike = byId.has(typed) ? [byId.get(typed)] : shapes.filter(({ id }) => wanted && bare(id).includes(wanted));
    const same = alike.filter(({ id }) => bare(id) === wanted);
    const found = same.length === 1 ? same : alike;
    if (found.length !== 1) {
      map.mark(null);
      return found.length ? say(texts.several, links(found)) : say(typed ? texts.not_found : texts.help);
    }
    history.replaceState(null, "", address(found[0].id));
    if (found[0].rings.length) map.fit(found[0].box, 4);
    choose(found[0]);
  }

  function findLinked() {
    const id = new URLSearchParams(location.hash.slice(1)).get("property");
    // A link names one property. If that is gone, a similar id is not it.
    if (id !== null) byId.has(id) ? find(id) : say(texts.not_found);
  }

  input.form.onsubmit = (event) => {
    event.preventDefault();
    find(input.value.trim());
  };
  for (const button of document.querySelectorAll(".zoom button")) {
    const factor = { in: 2, out: 0.5 }[button.value];
    button.onclick = () => factor ? map.zoom(factor) : map.fit(map.whole);
  }
  window.onhashchange = findLinked;
  findLinked();
})();
