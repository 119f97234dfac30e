// What the page adds to paper: sorting, folding, copying and stacking. It reads fully without this.
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const textOf = (node) => node.textContent.replace(/\s+/g, " ").trim();

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Sorting

function sortBy(table, head) {
  const was = head.getAttribute("aria-sort");
  const descending = was ? was === "ascending" : head.hasAttribute("data-higher-is-better");
  const sign = descending ? -1 : 1;
  for (const other of head.parentNode.cells) other.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", descending ? "descending" : "ascending");
  const numeric = head.classList.contains("number");
  const compare = (a, b) => {
    if (!numeric) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    const [x, y] = [a, b].map((cell) => parseFloat(cell.dataset.order?.replace("inf", "Infinity")));
    // Gaps go last, whichever way the numbers run.
    return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : sign * ((x > y) - (x < y));
  };
  const body = table.tBodies[0];
  const column = head.cellIndex;
  body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column])));
}

for (const head of all("table.sortable th[scope=col]:not(.upright)")) {
  head.append(make("button", {}, ...head.childNodes));
  head.addEventListener("click", () => sortBy(head.closest("table"), head));
}

// Copying and saving

// A table's rows as text, under one row of headings: "CI Low". Spreadsheets have no spans.
function cellsOf(table) {
  const spread = (row) => [...row.cells].flatMap((cell) => Array(cell.colSpan).fill(textOf(cell)));
  const heads = [...(table.tHead?.rows ?? [])].map(spread);
  const joined = heads.at(-1)?.map((_, i) => inert(heads.map((row) => row[i]).join(" ").trim()));
  const rows = all("tbody tr", table).map((row) => [...row.cells].map(valueOf));
  return joined ? [joined, ...rows] : rows;
}

// A spreadsheet would run text that starts like a formula.
const inert = (text) => text.replace(/^[=+\-@]/, "'$&");

function valueOf(cell) {
  // Normalising lowers the raised digits of a power of ten.
  const plain = textOf(cell).normalize("NFKC").replace(" × 10", "e").replaceAll("−", "-").replaceAll(",", "");
  const isNumber = /^[-+]?[\d.]+(e-?\d+)?%?$/.test(plain) && (cell.matches(".number") || /^[-−]?[\d.]+$/.test(textOf(cell)));
  return isNumber ? plain : inert(textOf(cell));
}

function plainTable(table) {
  const tag = (i) => (i || !table.tHead ? "td" : "th");
  const rows = cellsOf(table).map((row, i) => make("tr", {}, ...row.map((text) => make(tag(i), {}, text))));
  return make("table", { border: 1, cellPadding: 4, style: "border-collapse: collapse" }, ...rows);
}

// Word and mail programs take no SVG from the clipboard.
function canvasOf(image) {
  const canvas = make("canvas", { width: 2 * image.naturalWidth, height: 2 * image.naturalHeight });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas;
}

const pngOf = (image) => new Promise((done) => canvasOf(image).toBlob(done));
const blob = (text, type) => new Blob([text], { type });

function save(content, name) {
  const link = make("a", { href: URL.createObjectURL(content), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

function tool(label, what, action) {
  const button = make("button", { type: "button", ariaLabel: `${label} ${what}`, ariaLive: "polite" }, label);
  button.addEventListener("click", async () => {
    button.textContent = await action().then((said) => said ?? label, () => "Not allowed here");
    setTimeout(() => (button.textContent = label), 2000);
  });
  return button;
}

const copy = async (parts) => navigator.clipboard.write([new ClipboardItem(parts)]).then(() => "Copied");

function addTableTools(holder, name, what) {
  const table = holder.querySelector("table");
  const lines = (separator, quote) => cellsOf(table).map((row) => row.map(quote).join(separator) + "\r\n").join("");
  const quoted = (text) => (/[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const copied = () => ({
    "text/html": blob(plainTable(table).outerHTML, "text/html"),
    "text/plain": blob(lines("\t", (text) => (text.startsWith('"') ? quoted(text) : text)), "text/plain"),
  });
  holder.append(make("p", { className: "tools" },
    tool("Copy", what, () => copy(copied())),
    // Without the byte order mark, Excel misreads UTF-8.
    tool("Download CSV", what, async () => save(blob("\ufeff" + lines(",", quoted), "text/csv"), `${name}.csv`)),
  ));
}

for (const holder of all(".table")) {
  const label = holder.querySelector(".caption strong");
  addTableTools(holder, holder.querySelector("[id]")?.id ?? "table", label ? textOf(label) : "the table");
}

// A narrow screen shows a table's main columns, and a button brings back the rest.
for (const table of all(".table table:has(col[data-minor])")) {
  const minor = all("col", table).map((column) => column.hasAttribute("data-minor"));
  for (const row of table.rows) {
    let end = 0;
    for (const cell of row.cells) cell.classList.toggle("minor", minor.slice(end, (end += cell.colSpan)).every(Boolean));
  }
  const button = make("button", { type: "button", className: "columns" });
  const toggle = () => (button.textContent = table.classList.toggle("fewer") ? "All columns" : "Fewer columns");
  button.addEventListener("click", toggle);
  toggle();
  table.closest(".table").querySelector(".tools").append(button);
}

for (const figure of all("figure[id]:has(.chart)")) {
  const [image, what] = [figure.querySelector(".chart"), textOf(figure.querySelector("figcaption strong"))];
  const svg = () => Uint8Array.from(atob(image.src.split(",")[1]), (byte) => byte.charCodeAt(0));
  figure.append(make("p", { className: "tools" },
    tool("Copy", what, () => copy({ "image/png": pngOf(image) })),
    tool("Download PNG", what, async () => save(await pngOf(image), `${figure.id}.png`)),
    tool("Download SVG", what, async () => save(blob(svg(), "image/svg+xml"), `${figure.id}.svg`)),
  ));
}

// A selection that holds a table's headings or a chart is copied in the same forms as by the buttons.
addEventListener("copy", (event) => {
  if (getSelection().isCollapsed) return;
  const range = getSelection().getRangeAt(0).cloneRange();
  const around = (node, selector) => (node.closest ? node : node.parentElement).closest(selector);
  const head = around(range.startContainer, ".table thead");
  if (head?.contains(range.endContainer)) return;
  if (head) range.setStartBefore(head.parentNode);
  const charts = all(".chart").filter((image) => range.intersectsNode(image));
  const part = make("div", {}, range.cloneContents());
  if (!part.querySelector("thead, .chart")) return;
  for (const extra of all(".tools, .stacked, .float, script", part)) extra.remove();
  for (const table of all("table:has(thead)", part)) table.replaceWith(plainTable(table));
  for (const fold of all("details", part)) fold.replaceWith(...(fold.open ? fold.childNodes : all(":scope > summary > *", fold)));
  for (const image of all(".chart", part)) {
    const own = charts.find((chart) => chart.src === image.src);
    const size = { width: own.naturalWidth, height: own.naturalHeight };
    image.replaceWith(make("img", { src: canvasOf(own).toDataURL(), alt: own.alt, ...size }));
  }
  event.clipboardData.setData("text/html", part.innerHTML);
  document.body.append(part); // Only text that is on the page has its tabs and line breaks.
  event.clipboardData.setData("text/plain", part.innerText.trim());
  part.remove();
  event.preventDefault();
});

// Stacking: on a phone, each panel and each entry of the legend is cut out of the one image.

function cutOut(image, [x, y, width, height], whole) {
  const element = (tag, attributes) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };
  const piece = element("svg", { viewBox: `${x} ${y} ${width} ${height}`, style: `width: ${(100 * width) / whole}%` });
  piece.append(element("image", { href: image.src, width: image.getAttribute("width"), height: image.getAttribute("height") }));
  return piece;
}

function stack(image) {
  const tiles = JSON.parse(image.dataset.tiles);
  const widthOf = (boxes) => boxes.reduce((sum, box) => sum + box[2], 0);
  const widest = Math.max(210, ...tiles.map(widthOf)); // Type is then about the size of a caption's.
  const parts = tiles.map((boxes) => make("div", { style: `width: ${(100 * widthOf(boxes)) / widest}%` },
    ...boxes.map((box) => cutOut(image, box, widthOf(boxes)))));
  image.after(make("div", { className: "stacked", role: "img", ariaLabel: image.alt }, ...parts));
  delete image.dataset.tiles;
}

const phone = matchMedia("screen and (max-width: 40rem)");
phone.onchange = () => phone.matches && all("img[data-tiles]").forEach(stack);
phone.onchange();

// Folding, and rows that lead to their model

// Hundreds of laid-out tables would make the page slow, so these come as lines of text.
function tabulate(fold) {
  const lines = fold.querySelector(":scope > pre.cells");
  if (!lines) return;
  const cell = (tag) => (text, i) => make(tag, { className: i ? "number" : tag === "td" ? "code" : "" }, text);
  const [head, ...rows] = lines.textContent.split("\n").map((line, i) => make("tr", {}, ...line.split("\t").map(cell(i ? "td" : "th"))));
  const table = make("table", { className: "names-1" }, make("thead", {}, head), make("tbody", {}, ...rows));
  const holder = make("div", { className: "table long" }, make("div", { className: "scroll" }, table));
  lines.replaceWith(holder);
  addTableTools(holder, fold.id, textOf(fold.querySelector("summary")));
}

function unfold(hash) {
  const target = document.getElementById(decodeURIComponent(hash.slice(1)));
  if (!target) return;
  target.querySelector(".appendix > details")?.setAttribute("open", "");
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) {
    fold.open = true;
    tabulate(fold);
  }
}

const back = document.querySelector(".float .back");
for (const row of all("tr[data-target]")) {
  const name = row.querySelector(".text");
  if (!document.getElementById(row.dataset.target)) continue;
  const link = make("a", { href: `#${row.dataset.target}` }, ...name.childNodes);
  name.append(link);
  row.classList.add("leads");
  row.id = `${row.closest("table").getAttribute("aria-labelledby")}-row-${row.rowIndex}`;
  link.addEventListener("click", () => back && Object.assign(back, { href: `#${row.id}`, hidden: false }));
  row.addEventListener("click", (event) => event.target.closest("a") || !getSelection().isCollapsed || link.click());
}
back?.addEventListener("click", () => (back.hidden = true));

addEventListener("click", (event) => unfold(event.target.closest("a[href^='#']")?.hash ?? ""));
addEventListener("hashchange", () => unfold(location.hash));
addEventListener("toggle", (event) => tabulate(event.target), true);
addEventListener("beforeprint", () => {
  const closed = all("details:not([open], .further, .further *)");
  for (const fold of closed) fold.open = true;
  addEventListener("afterprint", () => closed.forEach((fold) => (fold.open = false)), { once: true });
});
unfold(location.hash);
