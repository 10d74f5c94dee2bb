// A property's exact outline: read from WKB, and written as GeoJSON or KML.
"use strict";

const outlineFiles = {
  // Gives a GeoJSON geometry, or null. The WKB is little-endian, in two dimensions and without arcs.
  geometry(base64) {
    if (!base64) return null;
    const bytes = new DataView(Uint8Array.from(atob(base64), (it) => it.charCodeAt(0)).buffer);
    let at = 0;
    const count = () => bytes.getUint32((at += 4) - 4, true);
    const number = () => bytes.getFloat64((at += 8) - 8, true);
    const several = (read) => Array.from({ length: count() }, read);
    const point = () => [number(), number()], line = () => several(point), parts = () => several(() => read().coordinates);
    const readers = { Point: point, LineString: line, Polygon: () => several(line), MultiPoint: parts, MultiLineString: parts, MultiPolygon: parts };

    function read() {
      // This byte gives the order of the others.
      at += 1;
      const type = Object.keys(readers)[count() - 1];
      return type ? { type, coordinates: readers[type]() } : { type: "GeometryCollection", geometries: several(read) };
    }

    return read();
  },

  // Lists a geometry's points, lines and polygons, each with its rings.
  parts(geometry) {
    if (!geometry) return [];
    const { type, coordinates, geometries } = geometry;
    if (geometries) return geometries.flatMap(outlineFiles.parts);
    if (type.startsWith("Multi")) return coordinates.flatMap((it) => outlineFiles.parts({ type: type.slice(5), coordinates: it }));
    const rings = { Point: [[coordinates]], LineString: [coordinates], Polygon: coordinates }[type];
    return rings.flat(2).some(Number.isFinite) ? [{ type, rings }] : [];
  },

  shape(geometry) {
    const shape = new Shape();
    for (const { type, rings } of outlineFiles.parts(geometry)) {
      shape.hasArea ||= type === "Polygon";
      for (const ring of rings) {
        const points = ring.values();
        shape.addRing(ring.length, () => points.next().value.toReversed());
      }
    }
    return shape;
  },

  geojson(id, attributes, geometry) {
    const features = [{ type: "Feature", id, properties: { id, ...attributes }, geometry }];
    return new Blob([JSON.stringify({ type: "FeatureCollection", features })], { type: "application/geo+json" });
  },

  kml(id, attributes, geometry) {
    const NAMESPACE = "http://www.opengis.net/kml/2.2";
    const file = document.implementation.createDocument(NAMESPACE, "kml");
    // XML cannot hold the control characters.
    const allowed = (child) => typeof child === "string" ? child.replace(/[^\t\n\r\x20-\uFFFD]/g, "\uFFFD") : child;
    const tag = (name, ...children) => {
      const element = file.createElementNS(NAMESPACE, name);
      element.append(...children.map(allowed));
      return element;
    };
    const points = (ring) => tag("coordinates", ring.join(" "));
    const boundary = (ring, i) => tag(i ? "innerBoundaryIs" : "outerBoundaryIs", tag("LinearRing", points(ring)));
    const shapes = outlineFiles.parts(geometry).map(({ type, rings }) => (
      tag(type, ...(type === "Polygon" ? rings.map(boundary) : [points(rings[0])]))
    ));
    const data = Object.entries(attributes).map(([name, value]) => {
      const element = tag("Data", tag("value", String(value ?? "")));
      element.setAttribute("name", name);
      return element;
    });
    const style = tag("Style", tag("LineStyle", tag("color", "ff3fb6f5"), tag("width", "3")), tag("PolyStyle", tag("color", "403fb6f5")));
    const outline = shapes.length > 1 ? [tag("MultiGeometry", ...shapes)] : shapes;
    file.documentElement.append(tag("Document", tag("Placemark", tag("name", id), style, tag("ExtendedData", ...data), ...outline)));
    const text = `<?xml version="1.0" encoding="UTF-8"?>\n${new XMLSerializer().serializeToString(file)}\n`;
    return new Blob([text], { type: "application/vnd.google-earth.kml+xml" });
  },
};
