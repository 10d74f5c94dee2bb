// The search box of every page. It finds a property's id, a coordinate, a state or a municipality.
"use strict";

const search = {
  // A municipality's page sets this. It gives the ids and addresses of those of its properties that have a text in their id.
  partlyMatching: async () => [],
};

(function searchBox() {
  const SHOWN = 8, LONGEST_TEXT = 2000, ROUGHEST_METRES = 100;
  const texts = dsp.json("search-texts");
  const form = document.querySelector(".search");
  const [input, locate, list, status] = form.children;
  // An option has a title, a note, and what choosing it does. `turn` counts what the visitor has asked for.
  let options = [], current = 0, turn = 0;

  function show(found, message = "") {
    options = found;
    status.textContent = message;
    list.replaceChildren(...options.map((option, index) => dsp.element(
      "li",
      { id: `found-${index}`, role: "option", onclick: () => act(option.choose) },
      option.title, " ", dsp.element("small", {}, option.note),
    )));
    point(0);
  }

  function point(index) {
    current = (index + options.length) % options.length;
    list.hidden = !options.length;
    input.ariaExpanded = String(!list.hidden);
    input.setAttribute("aria-activedescendant", list.children[current]?.id ?? "");
    [...list.children].forEach((option, i) => { option.ariaSelected = String(i === current); });
  }

  // A step gives an address to go to, options to choose from, or a message. A later step overtakes it.
  async function act(step, waiting = texts.searching) {
    const mine = ++turn;
    if (waiting) show([], waiting);
    const outcome = await step().catch(() => ({ message: texts.failed }));
    if (mine !== turn) return;
    show(outcome.options ?? [], outcome.message);
    if (outcome.address === location.href) dispatchEvent(new HashChangeEvent("hashchange"));
    else if (outcome.address) location.href = outcome.address;
  }

  const link = (title, note, address) => ({ title, note, choose: async () => ({ address }) });

  function placeOption({ level, id, name, page, state }) {
    const note = [state?.name, id, !page && texts.no_data].filter(Boolean).join(" · ");
    if (page) return link(name, note, dsp.address(`site/level-${level}/${page}.html`));
    return { title: name, note, choose: async () => ({ message: dsp.fill(texts.no_place_data, { name }) }) };
  }

  async function placeOptions(text) {
    return lookup.matchingPlaces(await lookup.places(), text).slice(0, SHOWN).map(placeOption);
  }

  async function findProperty(text) {
    const pages = await lookup.pagesWith(lookup.fingerprintOfId(text));
    if (pages.length === 1) return { address: lookup.reportAddress(pages[0], text) };
    if (pages.length) {
      const places = (await lookup.places()).filter((it) => it.level === 3 && pages.includes(it.page));
      return { options: places.map((it) => link(text, it.name, lookup.reportAddress(it.page, text))) };
    }
    const here = (await search.partlyMatching(text)).slice(0, SHOWN);
    if (here.length === 1) return { address: here[0].address };
    const found = [...here.map((it) => link(it.id, "", it.address)), ...await placeOptions(text)];
    return found.length ? { options: found } : { message: texts.none };
  }

  async function findCoordinate(coordinate) {
    const [first] = await lookup.propertiesAt(coordinate);
    if (first) return { address: lookup.reportAddress(first.page, first.id, coordinate) };
    return { message: dsp.fill(texts.nothing_there, { coordinate: dsp.coordinate(coordinate) }) };
  }

  async function suggest() {
    const text = input.value.trim(), coordinate = lookup.coordinateIn(text);
    if (!text) return {};
    if (coordinate) return { options: [{ title: dsp.coordinate(coordinate), note: texts.coordinate, choose: () => findCoordinate(coordinate) }] };
    if (/^https?:/i.test(text)) return { message: texts.short_link };
    const property = { title: text, note: texts.property, choose: () => findProperty(text) };
    // A long code is seldom a territory's, so their names are loaded only if no property has it.
    const isLongCode = /\d/.test(text) && dsp.bare(text).length > 12;
    return { options: isLongCode ? [property] : [...await placeOptions(text), property] };
  }

  async function chooseFirst() {
    const outcome = await suggest();
    return outcome.options ? outcome.options[0].choose() : outcome;
  }

  async function findVisitor() {
    const position = await new Promise((resolve) => {
      navigator.geolocation.getCurrentPosition(resolve, () => resolve(null), { enableHighAccuracy: true, timeout: 30000 });
    });
    if (!position) return { message: texts.not_located };
    const coordinate = [position.coords.latitude, position.coords.longitude];
    input.value = dsp.coordinate(coordinate);
    if (position.coords.accuracy <= ROUGHEST_METRES) return findCoordinate(coordinate);
    const note = dsp.fill(texts.rough_location, { distance: dsp.amount(position.coords.accuracy, "m") });
    input.focus();
    return { options: [{ title: input.value, note, choose: () => findCoordinate(coordinate) }] };
  }

  // The options that are shown may be for fewer letters than have been typed since.
  let isChosenFrom = false;
  input.maxLength = LONGEST_TEXT;
  input.oninput = () => {
    isChosenFrom = false;
    act(suggest, "");
  };
  // The list would otherwise close before the click arrives.
  list.onmousedown = (event) => event.preventDefault();
  input.onblur = () => options.length && show([]);
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      isChosenFrom = true;
      point(current + step);
    }
    if (event.key === "Escape") show([]);
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    act(isChosenFrom && options.length ? options[current].choose : chooseFirst);
    isChosenFrom = true;
  };
  locate.onclick = () => act(findVisitor);
  document.addEventListener("pointerdown", (event) => form.contains(event.target) || show([]));
  form.hidden = false;
})();
