// What every page has: its language, the loading of data, and the spelling of values.
"use strict";

const dsp = {
  top: new URL(document.documentElement.dataset.top, location.href),
  loaded: new Map(),

  // Data come as scripts that call this, since a page opened from a folder may fetch nothing.
  receive(name, data) {
    document.currentScript.received[name] = data;
  },

  // Gives what a script has handed over, by name. One that has failed is tried again next time.
  load(address) {
    const { href } = new URL(address, location.href), key = href.split("?")[0];
    if (!dsp.loaded.has(key)) {
      dsp.loaded.set(key, new Promise((resolve, reject) => {
        const script = dsp.element("script", { src: href, received: {} });
        script.onload = script.onerror = () => {
          if (Object.keys(script.received).length) return resolve(script.received);
          dsp.loaded.delete(key);
          reject(new Error(`${href} could not be loaded`));
        };
        document.head.append(script);
      }));
    }
    return dsp.loaded.get(key);
  },

  address: (key) => new URL(key, dsp.top).href,
  json: (id) => JSON.parse(document.getElementById(id).textContent),
  linked: (name) => new URLSearchParams(location.hash.slice(1)).get(name),
  fill: (text, values) => text.replace(/\{(\w+)\}/g, (_, name) => values[name]),

  // A child that is a string becomes text, never markup.
  element(tag, properties = {}, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  },

  get locale() {
    return document.documentElement.lang.replace(/^en$/, "en-GB");
  },

  amount(value, unit = "", digits = 0) {
    const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
    const number = new Intl.NumberFormat(dsp.locale, options).format(value);
    return unit && unit !== "%" ? `${number} ${unit}` : number + unit;
  },

  day: (day) => new Date(day).toLocaleDateString(dsp.locale, { dateStyle: "long", timeZone: "UTC" }),

  // It has points in every language, so that it can be pasted into any map.
  coordinate: ([latitude, longitude]) => `${latitude.toFixed(5)}, ${longitude.toFixed(5)}`,

  // Without accents, case or punctuation.
  plain: (text) =>
    text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "").replace(/[^\p{L}\p{N}]+/gu, " ").trim(),
  bare: (text) => dsp.plain(text).replaceAll(" ", ""),
};

// The page has a body for each other language. A link's choice comes first, then an earlier one,
// and then the browser's.
(function chooseLanguage() {
  const root = document.documentElement;
  const translations = [...document.querySelectorAll("template[data-language]")];
  const offered = [root.lang, ...translations.map((it) => it.dataset.language)];
  let chosen = new URLSearchParams(location.search).get("lang");
  try {
    if (offered.includes(chosen)) localStorage.setItem("dsp-language", chosen);
    chosen = localStorage.getItem("dsp-language");
  } catch {
    // A browser that stores nothing keeps the choice for this page alone.
  }
  const language = [chosen, ...navigator.languages.map((tag) => tag.split("-")[0])].find((it) => offered.includes(it));
  const translation = translations.find((it) => it.dataset.language === language);
  if (translation) {
    const body = translation.content;
    for (const empty of body.querySelectorAll("[data-shared]")) empty.replaceWith(document.getElementById(empty.id));
    document.body.replaceChildren(body);
    document.title = translation.dataset.title;
    root.lang = language;
  }
  const switches = document.querySelector(".languages");
  for (const link of switches.children) link.onclick = () => { link.hash = location.hash; };
  switches.hidden = false;
})();

// A jump within the page leaves the address alone, since that may name a property.
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.onclick = (event) => {
    event.preventDefault();
    const target = document.querySelector(link.hash);
    target.focus({ preventScroll: true });
    target.scrollIntoView();
  };
}

// DuckDB cannot list a web server's folders, so the query names each file at this site's address.
for (const query of document.querySelectorAll(".query")) {
  const files = [...query.parentElement.querySelectorAll(".files a")].map((link) => {
    const address = link.protocol === "file:" ? decodeURIComponent(link.pathname) : link.href;
    return `'${address.replaceAll("'", "''")}'`;
  });
  query.querySelector("code").textContent =
    `SELECT * FROM read_parquet([${files.join(", ")}], hive_types = {'level_2': VARCHAR});`;
  query.hidden = false;
}
