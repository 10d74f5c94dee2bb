// Finds where a property, a coordinate or a territory is. A municipality is known by its page's name.
"use strict";

const lookup = {
  // These numbers and the cells of the grid are those of fingerprints.py.
  fingerprint(text) {
    const whole = new TextEncoder().encode(text).reduce((sum, byte) => sum * 256n + BigInt(byte), 0n);
    return Number(whole * 149_785_388_427_391n % 242_357_849_513_189n);
  },

  fingerprintOfId: (id) => lookup.fingerprint(dsp.bare(id)),

  async pagesWith(fingerprint) {
    const { index: parts } = await dsp.load(dsp.address("site/index.js"));
    const { entries } = await dsp.load(dsp.address(`site/index/${fingerprint % parts}-of-${parts}.js`));
    return entries.filter(([its]) => its === fingerprint).map(([, page]) => page);
  },

  reportAddress(page, id, coordinate) {
    const at = coordinate ? `&at=${coordinate}` : "";
    return `${dsp.address(`site/level-3/${page}.html`)}#property=${encodeURIComponent(id)}${at}`;
  },

  // Gives a municipality's border and its properties.
  async outlines(address) {
    const received = await dsp.load(address), { border, ids, outlines } = received.outlines;
    received.shapes ??= {
      border: Shape.fromTwkb(border),
      properties: ids.map((id, i) => Object.assign(Shape.fromTwkb(outlines[i]), { id })),
    };
    return received.shapes;
  },

  // Gives each property there with its page, the smallest first. It may belong to a neighbouring municipality.
  async propertiesAt(coordinate) {
    const cell = coordinate.map((degrees) => Math.floor(degrees * 10));
    const listed = await Promise.all([`@${cell}`, "@"].map((text) => lookup.pagesWith(lookup.fingerprint(text))));
    const found = await Promise.all([...new Set(listed.flat())].map(async (page) => {
      const { properties } = await lookup.outlines(dsp.address(`site/level-3/${page}.outlines.js`));
      const spot = mercator.project(coordinate);
      return properties.filter((it) => it.contains(...spot)).map(({ id, size }) => ({ id, size, page }));
    }));
    return found.flat().sort((a, b) => a.size - b.size);
  },

  // Gives the states and then the municipalities.
  async places() {
    const received = await dsp.load(dsp.address("site/places.js"));
    if (!received.all) {
      const { states, municipalities } = received.places, byId = new Map();
      const place = (level, id, name, page) => ({ level, id, name, page, words: dsp.plain(name), bare: dsp.bare(name) });
      for (const [id, name, page, abbreviation] of states) byId.set(id, { ...place(2, id, name, page), abbreviation });
      const within = municipalities.map(([id, name, page, state]) => ({ ...place(3, id, name, page), state: byId.get(state) }));
      received.all = [...byId.values(), ...within];
    }
    return received.all;
  },

  // Takes a name, with or without its state after it, or a code. The best come first.
  matchingPlaces(places, text) {
    const words = dsp.plain(text).split(" "), whole = words.join("");
    const readings = words.map((_, i) => ({ name: words.slice(0, i + 1).join(""), state: words.slice(i + 1).join("") }));
    const isCalled = (state, typed) => state.abbreviation === typed || dsp.bare(state.id) === typed;

    function rank(place) {
      const { state } = place;
      const names = (fits) => readings.filter((it) => !it.state || (state && fits(it.state))).map((it) => it.name);
      const sure = names((typed) => isCalled(state, typed) || state.bare === typed);
      const likely = names((typed) => isCalled(state, typed) || state.bare.startsWith(typed));
      if (isCalled(place, whole) || sure.includes(place.bare)) return 0;
      if (likely.some((name) => place.bare.startsWith(name))) return 1;
      const its = ` ${place.words} ${state?.words ?? ""} ${state?.abbreviation ?? ""} ${dsp.bare(place.id)}`;
      return words.every((word) => its.includes(` ${word}`)) ? 2 : null;
    }

    return (whole ? places : [])
      .map((place) => ({ place, rank: rank(place) }))
      .filter((it) => it.rank !== null)
      .sort((a, b) => a.rank - b.rank || a.place.level - b.place.level || !a.place.page - !b.place.page
        || a.place.bare.length - b.place.bare.length)
      .map((it) => it.place);
  },

  // Reads a latitude and a longitude as people type them, and as maps copy them. Gives null for any other text.
  coordinateIn(text) {
    const typed = text.replace(/[−–—]/g, "-").replace(/%2C/gi, ",").replaceAll("%20", "").trim();
    const pair = lookup.coordinateInLink(typed) ?? lookup.coordinateInWords(typed);
    return pair && Math.abs(pair[0]) <= 90 && Math.abs(pair[1]) <= 180 ? pair : null;
  },

  coordinateInLink(link) {
    if (!/^(https?|geo):/i.test(link)) return null;
    // A marker's place comes before that of the view.
    const patterns = ["!3dN!4dN", "mlat=N&mlon=N", "[?&](?:q|query|ll|coordinate)=N,\\+?N", "/N,\\+?N", "[@:]N,N", "map=\\d+/N/N"];
    const match = patterns.map((it) => link.match(it.replaceAll("N", "(-?\\d+(?:\\.\\d+)?)"))).find(Boolean);
    return match ? match.slice(1).map(Number) : null;
  },

  coordinateInWords(text) {
    // A comma is a decimal mark only if something else parts the two numbers, as in "-15,5 -44,3".
    const hasDecimalCommas = !text.includes(".") && /\d,\d.*\d,\d|[°º]/.test(text);
    const spelled = (hasDecimalCommas ? text.replace(/(\d),(\d+)/g, "$1.$2") : text)
      .replace(/[()]|\b(lat(itude)?|lo?ng?(itude)?)\b[.:=\s]*/gi, "").trim();
    const number = "\\d+(?:\\.\\d+)?";
    const angle = `([-+]?)(${number})\\s*(?:[°º]\\s*(?:(${number})\\s*['′’]\\s*(?:(${number})\\s*(?:["″”]|''))?)?)?`;
    // Portuguese writes L for east and O for west.
    const match = spelled.match(new RegExp(`^${angle}\\s*([NS]?)[\\s,;]+${angle}\\s*([EWLO]?)$`, "i"));
    if (!match) return null;
    return [match.slice(1, 6), match.slice(6)].map(([sign, degrees, minutes = 0, seconds = 0, side]) => (
      (sign === "-" || /[SWO]/i.test(side) ? -1 : 1) * (Number(degrees) + minutes / 60 + seconds / 3600)
    ));
  },
};
