// A municipality's page: its map, and the report of the property that the address or a click names.
"use strict";

(function municipality() {
  const THEME_COLOURS = ["#00868b", "#a87a35", "#8a5a1c", "#0a6fc2", "#7d3fc0", "#0b6b2a", "#555f66", "#6b9a0c", "#a3367d"];
  const REFERENCE_COLOURS = ["#d0121f", "#c2187a", "#c25100"];
  const scripts = dsp.json("map-scripts"), { settings } = report, { texts } = settings, { element } = dsp;
  const { page } = document.getElementById("properties").dataset, pageTitle = document.title;
  const [panel, legend, mapStatus] = ["#property", "#properties .legend", ".map-status"].map((it) => document.querySelector(it));
  const parts = Object.keys(scripts).filter((name) => name.startsWith("details-")).length || 1;
  const hasStatistics = "overlaps-0" in scripts;
  const switchedOff = new Set();
  let turn = 0;

  const map = new PropertyMap(document.querySelector("canvas"), settings.base_map, {
    onPick([first, ...others]) {
      history.pushState(null, "", first ? lookup.reportAddress(page, first.id) : "#");
      if (first) open(first.id, { others: async () => others.map(({ id }) => ({ id, page })), isPicked: true });
      else close(texts.help);
    },
    onMissingTile: () => { mapStatus.textContent ||= texts.tiles_failed; },
  });

  async function outlines() {
    const shapes = await lookup.outlines(scripts.outlines);
    map.setOutlines(shapes);
    return shapes.properties;
  }

  async function loadOutlines() {
    if (!map.hasOutlines) mapStatus.textContent = texts.loading;
    const properties = await outlines().catch(() => null);
    if (mapStatus.textContent !== texts.tiles_failed) mapStatus.textContent = properties ? "" : texts.map_failed;
    return properties ?? [];
  }

  // Gives the ids that the text may mean, whatever its case and punctuation, and the property if that is one.
  async function read(typed) {
    const part = lookup.fingerprintOfId(typed) % parts;
    const [{ details }, statistics] = await Promise.all([
      // A small municipality's details come with its outlines.
      dsp.load(scripts[`details-${part}`] ?? scripts.outlines),
      hasStatistics && dsp.load(scripts[`overlaps-${part}`]),
    ]);
    const alike = Object.keys(details.properties).filter((it) => dsp.bare(it) === dsp.bare(typed));
    const ids = alike.includes(typed) ? [typed] : alike;
    if (ids.length !== 1) return { ids };
    const [id] = ids, own = details.properties[id], geometry = outlineFiles.geometry(own.outline);
    const { properties: measured = {}, lists } = statistics.overlaps ?? {};
    const figures = Object.hasOwn(measured, id) && measured[id].digest === own.digest ? measured[id] : null;
    const listed = figures && Object.hasOwn(lists, figures.list) ? lists[figures.list] : [];
    const places = listed.some((it) => it[3]) ? await lookup.places() : [];
    const property = {
      id,
      geometry,
      figures,
      shape: outlineFiles.shape(geometry),
      attributes: Object.fromEntries(details.columns.map((name, i) => [name, own.values[i]])),
      themes: own.themes,
      changed: own.changed,
      since: details.history_since,
      awaitsFigures: hasStatistics && !figures,
      neighbours: listed.filter(([other]) => other !== id).map(([id, area, part, elsewhere, ground]) => (
        { id, area, part, elsewhere, ground, place: elsewhere && places.find((it) => it.level === 3 && it.id === elsewhere) }
      )),
    };
    return { ids, property };
  }

  // Lists what is drawn over the municipality's properties, from the bottom up.
  function layersOf({ shape, themes, figures, neighbours }, properties) {
    const ids = new Set(neighbours.map((it) => it.id));
    const overlapping = [
      ...properties.filter((it) => ids.has(it.id)),
      ...neighbours.filter((it) => it.elsewhere).map((it) => Shape.fromTwkb(it.ground)),
    ];
    const themeLayers = Object.entries(settings.themes).map(([code, title], i) => {
      // Themes often cover the same ground, so each is hatched at an angle of its own.
      const stroke = THEME_COLOURS[i % THEME_COLOURS.length];
      return { title, shapes: (Object.hasOwn(themes, code) ? themes[code] : []).map(Shape.fromTwkb), stroke, hatching: 45 + 70 * i };
    });
    const referenceLayers = Object.entries(settings.references).map(([name, title], i) => {
      const stroke = REFERENCE_COLOURS[i % REFERENCE_COLOURS.length], ground = figures?.screening?.[`${name} ground`];
      return { title: dsp.fill(texts.covered, { title }), shapes: ground ? [Shape.fromTwkb(ground)] : [], stroke, fill: `${stroke}59` };
    });
    return [
      { title: texts.chosen, shapes: [shape], fill: "#ffe08ae0", stroke: "#16262e", isChosen: true },
      { title: texts.overlapping, shapes: overlapping, fill: overlapping.length > 5 ? "transparent" : "#5b47c722", stroke: "#3b2a96", dashes: [5, 3] },
      ...themeLayers,
      ...referenceLayers,
    ].filter((layer) => layer.shapes.length);
  }

  function draw(layers) {
    const all = [{ title: texts.properties, fill: "#a9d0c4", stroke: "#17574b" }, ...layers];
    const apply = () => map.setLayers(layers.filter((it) => !switchedOff.has(it.title)), !switchedOff.has(texts.properties));
    legend.replaceChildren(...all.map(({ title, fill, stroke, dashes, hatching, isChosen }) => {
      const swatch = element("i");
      const background = fill ?? `repeating-linear-gradient(${hatching}deg, ${stroke} 0 2px, white 0 5px)`;
      Object.assign(swatch.style, { background, border: `2px ${dashes ? "dashed" : "solid"} ${stroke}` });
      if (isChosen) return element("li", {}, swatch, title);
      const onchange = ({ target }) => {
        switchedOff[target.checked ? "delete" : "add"](title);
        apply();
      };
      const box = element("input", { type: "checkbox", checked: !switchedOff.has(title), onchange });
      return element("li", {}, element("label", {}, box, swatch, title));
    }));
    apply();
  }

  function close(message, ...more) {
    turn++;
    panel.replaceChildren(element("p", { role: "status" }, message), ...more);
    document.body.classList.remove("has-report");
    document.title = pageTitle;
    draw([]);
  }

  function reveal(takesFocus) {
    panel.scrollTop = 0;
    if (takesFocus) panel.focus({ preventScroll: true });
    const { top } = panel.getBoundingClientRect();
    if (top < 0 || top > innerHeight * 0.6) panel.scrollIntoView();
  }

  // The report comes before the municipality's outlines, which may be many times its size.
  async function open(typed, { others = async () => [], isPicked = false }) {
    close(texts.loading);
    const mine = turn, found = await read(typed).catch(() => null);
    if (mine !== turn) return;
    if (!found?.property) {
      if (found?.ids.length) close("", report.alsoHere(found.ids.map((id) => ({ id, page }))));
      else close(found ? texts.not_found : texts.failed);
      reveal(!isPicked);
      return loadOutlines();
    }
    const { property } = found;
    history.replaceState(null, "", lookup.reportAddress(page, property.id, dsp.linked("at")));
    document.title = `${property.id} · ${pageTitle}`;
    document.body.classList.add("has-report");
    panel.replaceChildren(...report.write(property));
    draw(layersOf(property, []));
    if (!isPicked && property.shape.rings.length) map.fit(property.shape.box, 1.8);
    reveal(!isPicked);

    const properties = await loadOutlines();
    if (mine !== turn) return;
    draw(layersOf(property, properties));
    const further = await others().catch(() => { mapStatus.textContent = texts.map_failed; });
    const shown = (further ?? []).filter(({ id }) => id !== property.id);
    if (mine === turn && shown.length) panel.querySelector(".sections").prepend(report.alsoHere(shown));
  }

  function openLinked() {
    const id = dsp.linked("property"), at = lookup.coordinateIn(dsp.linked("at") ?? "");
    if (id !== null) return open(id, at ? { others: () => lookup.propertiesAt(at) } : {});
    close(texts.help);
    return loadOutlines();
  }

  search.partlyMatching = async (text) => {
    const wanted = dsp.bare(text), alike = (await outlines()).filter(({ id }) => wanted && dsp.bare(id).includes(wanted));
    return alike.map(({ id }) => ({ id, address: lookup.reportAddress(page, id) }));
  };
  for (const button of document.querySelectorAll(".zoom button")) {
    const factor = { in: 2, out: 0.5 }[button.value];
    button.onclick = () => factor ? map.zoom(factor) : map.fitWhole();
  }
  window.onhashchange = openLinked;
  openLinked();
})();
