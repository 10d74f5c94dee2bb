// Writes a property's report from its details and, if there are statistics, its figures.
"use strict";

const report = (function () {
  const LISTED_AT_FIRST = 10, PRINTED = 6, AREA_DIGITS = 4;
  const settings = dsp.json("report-settings"), { texts } = settings, { element } = dsp;
  const here = document.getElementById("properties").dataset;
  const area = (value) => dsp.amount(value, settings.unit, 2);
  const share = (shared, part) => `${area(shared)} · ${dsp.amount(100 * part, "%", 1)} ${texts.of_this}`;
  const note = (text, className = "") => element("p", { className }, text);
  const section = (heading, ...children) => element("section", {}, element("h3", {}, heading), ...children);
  const facts = (pairs) => element("dl", { className: "facts" }, ...pairs.map(([name, value]) => (
    element("div", {}, element("dt", {}, name), element("dd", {}, value))
  )));

  function spelled(value, { unit, is_real, codes }) {
    if (value === null) return "–";
    if (codes && Object.hasOwn(codes, value)) return value.includes("_") ? codes[value] : `${codes[value]} (${value})`;
    if (/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/.test(value)) {
      return `${new Date(value).toLocaleString(dsp.locale, { dateStyle: "medium", timeStyle: "short", timeZone: "UTC" })} UTC`;
    }
    // A whole number with no unit may be a code or a year, so it stays as it is.
    const number = value.match(/^-?\d+(?:\.(\d{1,20}))?$/);
    if (!number || !(unit || (is_real && number[1]))) return value;
    const digits = number[1]?.length ?? 0;
    return unit ? dsp.amount(value, unit, Math.min(digits, AREA_DIGITS)) : dsp.amount(value, "", digits);
  }

  function actions({ id, attributes, geometry, shape }) {
    const print = element("button", { type: "button", onclick: () => window.print() }, texts.print);
    if (!shape.rings.length) return element("p", { className: "actions" }, print);
    const typed = Object.fromEntries(Object.entries(attributes).map(([name, value]) => (
      [name, settings.columns[name]?.is_real && String(Number(value)) === value ? Number(value) : value]
    )));
    const file = (title) => {
      const format = title.toLowerCase(), href = URL.createObjectURL(outlineFiles[format](id, typed, geometry));
      return element("a", { href, download: `${id}.${format}` }, title);
    };
    const [latitude, longitude] = shape.middle.map((degrees) => degrees.toFixed(5));
    const href = `https://www.openstreetmap.org/?mlat=${latitude}&mlon=${longitude}#map=14/${latitude}/${longitude}`;
    return element("p", { className: "actions" }, print, file("GeoJSON"), file("KML"), element("a", { href, rel: "noreferrer" }, texts.other_map));
  }

  function registry({ attributes, shape, changed, since }) {
    const pairs = Object.entries(attributes).map(([name, value]) => {
      const column = settings.columns[name] ?? { label: name };
      return [column.label, spelled(value, column)];
    });
    if (shape.rings.length) pairs.push([texts.coordinate, dsp.coordinate(shape.middle)]);
    if (changed || since) {
      pairs.push([texts.outline_changed, dsp.fill(changed ? texts.recorded_on : texts.unchanged_since, { day: dsp.day(changed || since) })]);
    }
    return section(texts.registry, facts(pairs));
  }

  function areas(figures) {
    // The two parts add up to the whole as it is printed.
    const [whole, shared] = [figures.area, figures.shared].map((value) => Math.round(value * 100) / 100);
    const pairs = [[texts.area, whole], [texts.shared, shared], [texts.unshared, Math.max(0, whole - shared)]];
    if (figures.outside !== null) pairs.push([texts.outside, figures.outside]);
    return section(texts.areas, facts(pairs.map(([name, value]) => [name, area(value)])), ...(settings.left_out ? [note(settings.left_out)] : []));
  }

  function screening(results) {
    const words = texts.screening;
    const overlap = (name) => {
      const part = results[`${name}_share`] ?? null;
      if (part === null) return words.unknown;
      return part ? share(results[`${name}_area`], part) : words.none;
    };
    const verdict = (name) => ({ true: words.met, false: words.not_met })[results[name]] ?? words.unknown;
    const pairs = [
      ...Object.entries(settings.references).map(([name, title]) => [title, overlap(name)]),
      ...Object.entries(settings.rules).map(([name, title]) => [title, verdict(name)]),
    ];
    return section(words.heading, facts(pairs), note(words.notice));
  }

  function neighbour({ id, area, part, elsewhere, place }, index) {
    const page = elsewhere ? place?.page : here.page;
    const where = elsewhere ? ` · ${place?.name ?? texts.elsewhere}` : "";
    const name = page ? element("a", { href: lookup.reportAddress(page, id) }, id) : id;
    return element("li", { className: index < PRINTED ? "" : "on-screen" }, name, element("small", {}, share(area, part) + where));
  }

  function overlaps(neighbours) {
    if (!neighbours.length) return section(texts.overlaps, note(dsp.fill(texts.no_overlaps, { least: settings.least_overlap.toLocaleString(dsp.locale) })));
    const count = dsp.amount(neighbours.length), list = element("ul", {}, ...neighbours.slice(0, LISTED_AT_FIRST).map(neighbour));
    const shown = section(`${texts.overlaps} (${count})`, list);
    if (neighbours.length > PRINTED) shown.append(note(dsp.fill(texts.more_online, { count }), "in-print"));
    if (neighbours.length > LISTED_AT_FIRST) {
      const onclick = ({ target }) => {
        list.replaceChildren(...neighbours.map(neighbour));
        list.children[LISTED_AT_FIRST].querySelector("a")?.focus();
        target.remove();
      };
      shown.append(element("button", { type: "button", className: "on-screen", onclick }, dsp.fill(texts.show_all, { count })));
    }
    return shown;
  }

  function write(property) {
    const { id, figures, neighbours } = property, isMeasured = figures && figures.area !== null;
    const date = document.getElementById("data-date"), address = lookup.reportAddress(here.page, id);
    const today = new Date().toLocaleDateString(dsp.locale, { dateStyle: "long" });
    const sections = [
      property.awaitsFigures && note(texts.figures_wait, "warning"),
      figures && settings.is_lagging && note(texts.lagging, "warning"),
      figures && !isMeasured && note(texts.no_figures, "warning"),
      registry(property),
      isMeasured && areas(figures),
      figures?.screening && screening(figures.screening),
      isMeasured && overlaps(neighbours),
    ];
    return [
      element("hgroup", {}, note(texts.heading), element("h2", {}, id), note(here.place + (date ? `. ${date.textContent}` : ""))),
      actions(property),
      element("div", { className: "sections" }, ...sections.filter(Boolean)),
      note(`${dsp.fill(texts.consulted, { day: today })} ${address}`, "in-print"),
    ];
  }

  function alsoHere(others) {
    const links = others.map(({ id, page }) => element("li", {}, element("a", { href: lookup.reportAddress(page, id) }, id)));
    return Object.assign(section(`${texts.also_here} (${dsp.amount(others.length)})`, element("ul", {}, ...links)), { className: "on-screen" });
  }

  return { settings, write, alsoHere };
})();
