// The page's building blocks. Text only ever enters as text nodes, so an id cannot become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function patch(holder, children) {
  const present = [...holder.childNodes];
  children.forEach((wanted, at) => {
    const node = present[at];
    if (!node) return holder.append(wanted);
    if (node.isEqualNode(wanted)) return;
    if (node.nodeName !== wanted.nodeName || !node.attributes) return node.replaceWith(wanted);
    for (const { name } of [...node.attributes]) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
    for (const { name, value } of wanted.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    patch(node, [...wanted.childNodes]);
  });
  present.slice(children.length).forEach((node) => node.remove());
}

/** Changes only what differs, so that a refresh keeps the selection, the focus and a click under way. */
export function show(holder, ...children) {
  patch(typeof holder === "string" ? byId(holder) : holder, children.map((each) => (each instanceof Node ? each : new Text(each))));
}

/** A list whose rows change places stands still while some of it is selected. */
export function showList(id, ...children) {
  const holder = byId(id), selection = getSelection();
  const isHeld = holder.matches(":active") || (!selection.isCollapsed && holder.contains(selection.anchorNode));
  holder.classList.toggle("held", isHeld && !selection.isCollapsed);
  if (!isHeld) show(holder, ...children);
}

export const empty = (text) => element("p", "empty", text);

/** A user's text, whole, and kept from turning the text around it if it runs from right to left. */
export const own = (text) => element("bdi", "", String(text));

/** Text with `code` in it. */
export const prose = (text) => text.split("`").map((part, at) => (at % 2 ? element("code", "", part) : part));

/** A term of `explain`, such as "context.a\.b=c × d", with its names as the user wrote them. */
export function term(name) {
  return name.split(" × ").flatMap((factor, at) => {
    const [, context, path, value] = factor.match(/^(context\.)?((?:\\.|[^=])*)(?:=(.*))?$/s);
    const [, signal, rest] = path.match(/^(\([a-z ]+\) )?(.*)$/s);
    const plain = signal ? rest : rest.replace(/^\[/, context ? "[" : "features[").replace(/\\([\\.=[])/g, "$1");
    return [at ? " × " : "", context ?? "", signal ?? "", own(plain), ...(value === undefined ? [] : ["=", own(value)])];
  }).filter(Boolean);
}

export const figure = (label, value, about = "", tone = "") =>
  element("div", tone, element("p", "", label), element("span", "figure", value), element("small", "", about));

export function showNotices(id, notices) {
  show(id, ...notices.map((each) =>
    element("div", `notice ${each.level}`, element("strong", "", each.title), element("p", "", ...prose(each.text)))));
}

/** Rows of {label, length, value, aside, tone}, with bars in proportion to `length`. A label is a list of nodes. */
export function bars(rows, longest = Math.max(...rows.map((row) => row.length))) {
  return rows.map(({ label, length, value, aside, tone = "" }) => {
    const bar = element("div", `bar ${tone}`, element("span", "", ...label), element("b", "", value));
    if (aside) bar.append(element("small", "", aside));
    bar.style.setProperty("--length", `${Math.round((100 * length) / (longest || 1))}%`);
    return bar;
  });
}

/** The first column names each row, and the others hold figures. A cell is a node, or text. */
export function table(header, rows) {
  const row = (tag, cells) => element("tr", "", ...cells.map((content, at) => {
    const cell = element(tag, "", content);
    cell.dataset.title = header[at]; // on a phone, a row becomes a block
    return cell;
  }));
  const body = element("tbody", "", ...rows.map((cells) => row("td", cells)));
  return element("table", "", element("thead", "", row("th", header)), body);
}
