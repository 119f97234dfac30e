// Sorting, and unfolding what a link points to. The page reads fully without it.
function sortBy(table, head) {
  const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of head.parentNode.cells) other.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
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

for (const table of document.querySelectorAll("table.sortable")) {
  for (const head of table.querySelectorAll("th[scope=col]:not(.upright)")) {
    const button = document.createElement("button");
    button.append(...head.childNodes);
    head.append(button);
    head.addEventListener("click", () => sortBy(table, head));
  }
}

function unfold(hash) {
  const target = document.getElementById(decodeURIComponent(hash.slice(1)));
  if (!target) return;
  target.querySelector(".appendix > details")?.setAttribute("open", "");
  for (let fold = target; (fold = fold.parentElement.closest("details")); ) fold.open = true;
}

addEventListener("click", (event) => unfold(event.target.closest("a[href^='#']")?.hash ?? ""));
addEventListener("beforeprint", () => {
  for (const fold of document.querySelectorAll("details")) fold.open = true;
});
unfold(location.hash);
