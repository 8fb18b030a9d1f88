// A route model's links: the lists of those that matter, and a map with search and zoom.

import { byId, element, empty, own, show, showList, table } from "./elements.js";
import { ago, count, many, percent } from "./figures.js";

const SVG = "http://www.w3.org/2000/svg";
const MOST_NAMED_NODES = 40, STEP = 1.6;
const map = byId("network"), [quietLayer, nodeLayer, loudLayer, nameLayer] = map.children;
let drawn = null, now_s = 0;
let chosen = null; // the id of the link that was clicked
let view = null; // {x, y, scale}: the centre, and pixels a unit. Null fits the whole map.
let lastSearch = "";

function shape(tag, attributes, ...children) {
  const made = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function ends({ source, target }, { nodes, directed }) {
  return [own(nodes[source][0]), directed ? " → " : " – ", own(nodes[target][0])];
}

/** An item's id, or a link's with its ends. */
export function linkLabel(id, network) {
  const link = network?.links.find((each) => each.id === id);
  return link ? [own(id), element("small", "ends", " ", ...ends(link, network))] : [own(id)];
}

function fitted(nodes) {
  const [xs, ys] = [1, 2].map((axis) => nodes.map((node) => node[axis]));
  const [left, right, top, bottom] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
  const scale = Math.min((map.clientWidth - 70) / Math.max(right - left, 1), (map.clientHeight - 50) / Math.max(bottom - top, 1));
  return { x: (left + right) / 2, y: (top + bottom) / 2, scale };
}

const currentView = () => view ?? fitted(drawn.nodes);

/** Parallel links bow apart, and a link from a node to itself is a loop. */
function path({ source, target }, [x, y], [toX, toY], turn, twins) {
  if (source === target) return `M${x} ${y}c${-30 - 8 * turn} ${-40 - 8 * turn} ${30 + 8 * turn} ${-40 - 8 * turn} 0 0`;
  const length = Math.hypot(toX - x, toY - y) || 1;
  const bow = ((turn - (twins - 1) / 2) * Math.min(Math.max(length / 3, 14), 44) * (source < target ? 1 : -1)) / length;
  return `M${x} ${y}Q${(x + toX) / 2 + bow * (y - toY)} ${(y + toY) / 2 + bow * (toX - x)} ${toX} ${toY}`;
}

const LAYERS = ["untried", "sound", "lossy", "bad"]; // the later lie on top

const markedLinks = () => (chosen === null ? drawn.found.map((at) => drawn.links[at]) : drawn.links.filter((link) => link.id === chosen));

function draw() {
  const { nodes, links } = drawn, { x, y, scale } = currentView(), [width, height] = [map.clientWidth, map.clientHeight];
  const places = nodes.map((node) => [Math.round((node[1] - x) * scale + width / 2), Math.round((node[2] - y) * scale + height / 2)]);
  map.classList.toggle("zoomed", view !== null);
  const marked = new Set(markedLinks().map((link) => link.id));
  const pairs = Map.groupBy(links, ({ source, target }) => `${Math.min(source, target)} ${Math.max(source, target)}`);
  const lines = [...pairs.values()].flatMap((twins) => twins.map((link, turn) => {
    const d = path(link, places[link.source], places[link.target], turn, twins.length), isMarked = marked.has(link.id);
    const breadth = Math.max({ bad: 4.5, lossy: 2 }[link.state] ?? 1, 1 + 2.5 * Math.sqrt(link.share)).toFixed(1);
    const line = shape("path", { d, class: link.state, "stroke-width": breadth, "data-link": link.id });
    const halo = isMarked ? "halo" : link.state === "bad" && "halo bad"; // which shows even where a link is a speck
    return { order: LAYERS.indexOf(link.state) + 4 * isMarked, shapes: halo ? [shape("path", { d, class: halo }), line] : [line] };
  })).sort((a, b) => a.order - b.order);
  const isLoud = (line) => line.order >= LAYERS.indexOf("lossy");
  quietLayer.replaceChildren(...lines.filter((line) => !isLoud(line)).flatMap((line) => line.shapes));
  loudLayer.replaceChildren(...lines.filter(isLoud).flatMap((line) => line.shapes));

  const inSight = nodes.map((_, at) => at).filter((at) => places[at].every((place, axis) => place >= 0 && place <= [width, height][axis]));
  const urgent = links.filter((link) => marked.has(link.id)).concat(links.filter((link) => link.state === "bad")).slice(0, 8);
  const named = new Set([...urgent.flatMap((link) => [link.source, link.target]), ...(inSight.length > MOST_NAMED_NODES ? [] : inSight)]);
  const dots = (inSight.length > 150 ? [...named] : inSight).map((at) => `M${places[at].join(" ")}h0`).join("");
  nodeLayer.replaceChildren(shape("path", { d: dots, class: "dots" }));
  nameLayer.replaceChildren();
  const taken = [];
  for (const at of named) {
    const name = [...nodes[at][0]], brief = name.length > 20 ? `${name.slice(0, 8).join("")}…${name.slice(-10).join("")}` : nodes[at][0];
    const half = 3.5 * [...brief].length, [left, top] = places[at];
    const isFree = (line) => taken.every((box) => Math.abs(box.left - left) > box.half + half || Math.abs(box.line - line) > 12);
    const line = [top - 12, top + 21].find(isFree);
    if (line === undefined || !inSight.includes(at)) continue;
    taken.push({ left, line, half });
    nameLayer.append(shape("text", { x: Math.min(Math.max(left, half), width - half), y: line }, brief));
  }
}

function facts(link) {
  const failed = link.last_failed_s === null ? "never" : ago(now_s - link.last_failed_s);
  return [percent(link.estimate), `${count(link.failures)} of ${count(link.trials)}`, failed];
}

const streak = (link) => (link.streak > 1.5 ? `Failed its last ${count(link.streak)} tries` : "");

function showCaption(link = drawn.links.find((each) => each.id === chosen)) {
  const [holds, failures, failed] = link ? facts(link) : [];
  const about = link && `: estimate ${holds}, failed ${failures}${link.last_failed_s ? `, last ${failed}` : ""}. ${streak(link)}`;
  show("link-caption", ...(link ? [...linkLabel(link.id, drawn), about] : ["Point at a link, or pick one from a list. Drag to move, and Ctrl + scroll to zoom."]));
}

function showLinks(id, places, whenEmpty) {
  const rows = places.map((at) => drawn.links[at]).map((link) => {
    const pin = element("button", `pin ${link.state}`);
    Object.assign(pin, { title: "Show on the map", ariaLabel: `Show ${link.id} on the map` }).dataset.link = link.id;
    return [element("div", "link", pin, element("span", "", ...linkLabel(link.id, drawn), element("small", "streak", streak(link)))), ...facts(link)];
  });
  showList(id, rows.length ? table(["Link", "Estimate", "Failed", "Last"], rows) : empty(whenEmpty));
}

function zoomTo(links) {
  view = null;
  if (!links.length) return;
  const near = fitted(links.flatMap((link) => [drawn.nodes[link.source], drawn.nodes[link.target]]));
  view = { ...near, scale: Math.max(Math.min(near.scale, map.clientHeight / 4), fitted(drawn.nodes).scale) };
}

export function showNetwork(network, time_s) {
  const { links, size, search, found, matching } = network, isMoved = drawn && String(drawn.nodes) !== String(network.nodes);
  [drawn, now_s] = [network, time_s];
  if (search !== lastSearch) chosen = null;
  if (isMoved || search !== lastSearch) zoomTo(markedLinks());
  lastSearch = search;
  show("network-about", links.length < size ? `${count(links.length)} of ${many(size, "link")}: those listed here, and their surroundings` : many(size, "link"));
  show("found-title", `${many(matching, "link")} found${matching > found.length ? `; the ${found.length} weakest` : ""}`);
  byId("found-part").hidden = !search;
  showLinks("found", found, "No link or node has such an id.");
  showLinks("weakest", network.weakest, "No link has failed.");
  showLinks("failing", network.failing, "No link has failed in the last hour.");
  showCaption();
  draw();
}

export function clearNetwork() {
  drawn = chosen = view = null;
  byId("link").value = lastSearch = "";
}

/** Keeps in place the point that lies so many pixels from the centre. */
function zoom(factor, right = 0, down = 0) {
  const { x, y, scale } = currentView(), whole = fitted(drawn.nodes).scale;
  const next = Math.min(Math.max(scale * factor, whole), Math.max(4 * whole, 2000)), shift = 1 / scale - 1 / next;
  view = next > whole ? { x: x + right * shift, y: y + down * shift, scale: next } : null;
  draw();
}

function zoomAt(event, factor) {
  const { left, top, width, height } = map.getBoundingClientRect();
  event.preventDefault();
  zoom(factor, event.clientX - left - width / 2, event.clientY - top - height / 2);
}

const linkAt = (event) => drawn?.links.find((link) => link.id === event.target.dataset?.link);

byId("zoom-in").addEventListener("click", () => zoom(STEP));
byId("zoom-out").addEventListener("click", () => zoom(1 / STEP));
byId("zoom-fit").addEventListener("click", () => zoom(0));
map.addEventListener("dblclick", (event) => zoomAt(event, STEP));
map.addEventListener("wheel", (event) => (event.ctrlKey || event.metaKey) && zoomAt(event, STEP ** -Math.sign(event.deltaY / 2)));
map.addEventListener("pointerover", (event) => drawn && showCaption(linkAt(event)));
map.addEventListener("pointerdown", (down) => {
  const from = currentView(), link = linkAt(down), dragging = new AbortController(), { signal } = dragging;
  map.setPointerCapture(down.pointerId);
  if (link) chosen = link.id;
  map.addEventListener("pointermove", ({ clientX, clientY }) => {
    view = { ...from, x: from.x - (clientX - down.clientX) / from.scale, y: from.y - (clientY - down.clientY) / from.scale };
    draw();
  }, { signal });
  map.addEventListener("lostpointercapture", () => {
    dragging.abort();
    showCaption();
    draw();
  }, { signal });
});
byId("link-lists").addEventListener("click", (event) => {
  const link = linkAt(event);
  if (!link) return;
  chosen = link.id;
  zoomTo([link]);
  showCaption();
  draw();
  map.scrollIntoView({ block: "nearest" });
});
new ResizeObserver(() => drawn && map.clientWidth && draw()).observe(map);
