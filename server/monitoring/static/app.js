// Fetches the data of the view in the address, shows it, and does so again every few seconds.

import { call, isLocked, storedKey } from "./api.js";
import { byId, showNotices } from "./elements.js";
import { ago } from "./figures.js";
import { leaveModel, showModel } from "./model.js";
import { showOverview } from "./overview.js";

const REFRESH_MS = 2500;
const REST = 10; // times as long as a reply took, so that a page with a thousand models does not load the server
let timer, latest = 0, page = 0;
let shown = null; // {name, at}: the model whose figures are on screen, or "" for the overview, and since when

function showView(id) {
  for (const view of document.querySelectorAll(".view")) view.hidden = view.id !== id;
}

function showStatus(words, tone, notices = []) {
  Object.assign(byId("status"), { textContent: words, className: `badge ${tone}` });
  showNotices("trouble", notices);
}

function showFigures(name, body) {
  const outage = body.notices.find((notice) => ["redis_full", "redis_read_only"].includes(notice.code));
  // A model's page leaves out the notes on the server, unless they may explain why nothing has come.
  const matters = (notice) => !name || notice.level === "problem" || (notice.code === "strays" && !body.card.decisions);
  showStatus(outage ? "Not learning" : "Live", outage ? "problem" : "good", body.notices.filter(matters));
  showView(name ? "model" : "overview");
  page = body.page ?? page;
  shown = { name, at: new Date() };
  (name ? showModel : showOverview)(body);
}

function showFailure(words, title, text) {
  const age = shown && ` The figures below are from ${shown.at.toLocaleTimeString()}, ${ago((new Date() - shown.at) / 1000)}.`;
  showStatus(words, "problem", [{ level: "problem", title, text: text + (age ?? "") }]);
}

function askForKey() {
  showStatus("Locked", "");
  showView("login");
  byId("refusal").textContent = storedKey() ? "That key does not open the dashboard." : "";
  sessionStorage.removeItem("key");
  clearTimeout(timer);
  byId("key").focus();
}

function forgetView() {
  shown = null;
  showView(null);
}

function showReply(name, { status, body }) {
  document.body.classList.toggle("stale", status !== 200 && !isLocked(status));
  if (status === 200) return showFigures(name, body);
  if (isLocked(status) || status === 404 || status === 422) forgetView();
  if (isLocked(status)) askForKey();
  else if (status === 404 || status === 422) showFailure("Not found", "No such model", `${body.detail}.`);
  else if (body?.code === "unavailable") showFailure("No Redis", "Redis is not answering", `${body.detail}.`);
  else if (body?.detail) showFailure("Failing", "The server cannot show this", `${body.detail}.`);
  else showFailure("Offline", "The server is not answering", "This page keeps trying.");
}

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return;
  const name = location.hash.slice(1), turn = ++latest, began = performance.now();
  const asked = name ? { link: byId("link").value } : { match: byId("match").value, page };
  const query = new URLSearchParams({ span: byId("span").value, ...asked });
  const reply = await call(`dashboard/models${name && `/${encodeURIComponent(name)}`}?${query}`);
  if (turn !== latest) return;
  const rest_ms = Math.min(REST * (performance.now() - began), 4 * REFRESH_MS);
  timer = setTimeout(refresh, Math.max(REFRESH_MS, rest_ms));
  document.title = name ? `${name} · c3bandit` : "c3bandit";
  showReply(name, reply);
}

function turnTo(number) {
  page = number;
  scrollTo(0, 0);
  refresh();
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("key", byId("key").value.trim());
  byId("key").value = "";
  refresh();
});
byId("span").value = sessionStorage.getItem("span") ?? "15m";
byId("span").addEventListener("change", () => {
  sessionStorage.setItem("span", byId("span").value);
  refresh();
});
byId("match").addEventListener("input", () => turnTo(0));
byId("previous").addEventListener("click", () => turnTo(page - 1));
byId("next").addEventListener("click", () => turnTo(page + 1));
byId("link").addEventListener("input", refresh);
history.scrollRestoration = "manual";
addEventListener("hashchange", () => {
  forgetView();
  leaveModel();
  showStatus("Loading", "");
  turnTo(page);
});
document.addEventListener("visibilitychange", refresh);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", refresh);
refresh();
