// Shapes to draw. Their points are in Web Mercator's metres, east and south.
"use strict";

const mercator = {
  RADIUS: 6378137,
  // The first longitude that it sees. Others go the short way from there, for a place across 180 degrees.
  origin: null,

  project([latitude, longitude]) {
    this.origin ??= longitude;
    const east = this.origin + (longitude - this.origin + 900) % 360 - 180;
    const north = Math.max(-85, Math.min(latitude, 85));
    return [this.RADIUS * east * Math.PI / 180, -this.RADIUS * Math.asinh(Math.tan(north * Math.PI / 180))];
  },

  coordinate(x, y) {
    const degrees = (radians) => radians * 180 / Math.PI;
    return [degrees(Math.atan(Math.sinh(-y / this.RADIUS))), (degrees(x / this.RADIUS) + 900) % 360 - 180];
  },
};

class Shape {
  // Each is a ring, a line or a point, as x, y, x, y and so on.
  rings = [];
  box = [Infinity, Infinity, -Infinity, -Infinity];
  hasArea = false;

  static fromTwkb(base64) {
    const shape = new Shape();
    if (base64) new TwkbReader(base64).readInto(shape);
    return shape;
  }

  // `next` gives one latitude and longitude at each call.
  addRing(points, next) {
    const ring = new Float64Array(2 * points), { box } = this;
    for (let i = 0; i < ring.length; i += 2) {
      const [x, y] = mercator.project(next());
      ring[i] = x;
      ring[i + 1] = y;
      box[0] = Math.min(box[0], x);
      box[1] = Math.min(box[1], y);
      box[2] = Math.max(box[2], x);
      box[3] = Math.max(box[3], y);
    }
    this.rings.push(ring);
  }

  get size() {
    return this.box[2] - this.box[0] + this.box[3] - this.box[1];
  }

  isNear(x, y, reach) {
    const { box } = this;
    return x >= box[0] - reach && x <= box[2] + reach && y >= box[1] - reach && y <= box[3] + reach;
  }

  contains(x, y) {
    return this.hasArea && this.isNear(x, y, 0) && this.#crossings(y).filter((it) => it > x).length % 2 === 1;
  }

  // A coordinate that lies inside: the middle of its widest stretch at half its height.
  get middle() {
    const y = (this.box[1] + this.box[3]) / 2, edges = this.hasArea ? this.#crossings(y).sort((a, b) => a - b) : [];
    let widest = { width: -1, x: (this.box[0] + this.box[2]) / 2 };
    for (let i = 1; i < edges.length; i += 2) {
      const width = edges[i] - edges[i - 1];
      if (width > widest.width) widest = { width, x: edges[i] - width / 2 };
    }
    // Parts that lie far apart may have nothing at that height.
    return edges.length ? mercator.coordinate(widest.x, y) : mercator.coordinate(...this.rings[0].slice(0, 2));
  }

  // Where the rings cross the line at this height.
  #crossings(y) {
    const found = [];
    for (const ring of this.rings) {
      for (let i = 0, j = ring.length - 2; i < ring.length; j = i, i += 2) {
        const [ax, ay, bx, by] = [ring[i], ring[i + 1], ring[j], ring[j + 1]];
        if (ay > y !== by > y) found.push(ax + (bx - ax) * (y - ay) / (by - ay));
      }
    }
    return found;
  }
}

class TwkbReader {
  at = 0;

  constructor(base64) {
    this.bytes = atob(base64);
  }

  readInto(shape) {
    const header = this.bytes.charCodeAt(this.at++);
    const isEmpty = this.bytes.charCodeAt(this.at++) & 16;
    if (isEmpty) return;
    // The types are point, line and polygon, then several of each, and then a collection.
    const type = header & 15, unit = 10 ** -(header >> 5);
    let x = 0, y = 0;
    const next = () => {
      x += this.#step();
      y += this.#step();
      return [y * unit, x * unit];
    };
    shape.hasArea ||= type === 3 || type === 6;
    for (let parts = type > 3 ? this.#count() : 1; parts--;) {
      if (type === 7) this.readInto(shape);
      else if (type % 3 === 1) shape.addRing(1, next);
      else for (let rings = type % 3 ? 1 : this.#count(); rings--;) shape.addRing(this.#count(), next);
    }
  }

  #count() {
    let value = 0, byte;
    for (let factor = 1; byte === undefined || byte & 128; factor *= 128) {
      byte = this.bytes.charCodeAt(this.at++);
      value += (byte & 127) * factor;
    }
    return value;
  }

  #step() {
    const folded = this.#count();
    return folded % 2 ? -(folded + 1) / 2 : folded / 2;
  }
}
