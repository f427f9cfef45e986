// The tiles that are not accepted, as a table to sort and export.

const PAGE = 100;

/** A spreadsheet runs text that starts like a formula, unless an apostrophe comes first. */
function csvCell(value) {
  return typeof value === "string" ? `"${value.replace(/^\s*[=+\-@]/, "'$&").replaceAll('"', '""')}"` : (value ?? "");
}

function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

const reasonWords = (tile) => tile.reasons.map(([, words]) => words).join(", ");

const COLUMNS = [
  { needs: "scene", title: "Scene", value: (tile) => tile.scene },
  { needs: "row", title: "Row, column", value: (tile) => tile.row * 1e6 + tile.col, show: (tile) => [`${tile.row}, ${tile.col}`] },
  { needs: "decision", title: "Decision", value: (tile) => tile.now, show: ({ now }) => [swatch(DECISIONS[now].key), DECISIONS[now].word] },
  { needs: "risk", title: "Risk", value: (tile) => tile.risk, show: (tile) => [percent(tile.risk)], numeric: true },
  { needs: "f1", title: "F1", value: (tile) => tile.f1, show: (tile) => [tile.f1?.toFixed(2) ?? "–"], numeric: true },
  ...[["event_ha", "Mapped, ha"], ["event_px", "Mapped, pixels"]].map(([needs, title]) => {
    const value = (tile) => (tile.now === ABSTAIN && !tile[needs] ? null : tile[needs]);
    return { needs, title, value, show: (tile) => [number(value(tile))], numeric: true };
  }),
  { needs: "reason", title: "Reasons", value: reasonWords },
];

class Queue {
  constructor(onChoose) {
    Object.assign(this, { onChoose, by: COLUMNS.find(({ needs }) => needs === "decision"), descending: false, length: PAGE });
    $("queue-more").onclick = () => {
      this.length += PAGE;
      this.draw();
    };
    $("export-csv").onclick = () => {
      const rows = this.tiles.map((tile) => this.exported(tile));
      const lines = [Object.keys(rows[0]), ...rows.map(Object.values)].map((cells) => cells.map(csvCell).join(","));
      download("review-queue.csv", "text/csv", `\ufeff${lines.join("\r\n")}\r\n`);
    };
    $("export-geojson").onclick = () => {
      const features = this.tiles.map((tile) => ({
        type: "Feature",
        properties: this.exported(tile),
        geometry: tile.corners?.[0][0] == null ? null : { type: "Polygon", coordinates: [[...tile.corners, tile.corners[0]]] },
      }));
      download("review-queue.geojson", "application/geo+json", JSON.stringify({ type: "FeatureCollection", features }));
    };
  }

  /** `context` is the date or model, for exports. */
  set(tiles, context) {
    this.context = context;
    this.decided = tiles[0]?.decision != null;
    this.columns = COLUMNS.filter(({ needs }) => needs in (tiles[0] ?? {}));
    this.tiles = tiles.filter((tile) => tile.now >= REVIEW);
    this.draw();
  }

  exported(tile) {
    const numbers = ["lon", "lat", ...Object.keys(DATA.signals)].filter((name) => name in tile).map((name) => [name, tile[name]]);
    const listed = this.columns.map(({ needs, value }) => [needs, value(tile) ?? null]).filter(([name]) => !["row", "reason"].includes(name));
    return {
      ...this.context, row: tile.row, col: tile.col, ...Object.fromEntries(listed),
      decision: DECISIONS[tile.now].exported, reasons: reasonWords(tile), ...Object.fromEntries(numbers),
    };
  }

  heading(column) {
    const button = element("button", {}, column.title);
    button.onclick = () => {
      this.descending = column === this.by ? !this.descending : Boolean(column.numeric);
      this.by = column;
      this.draw();
      $("queue").querySelector("[aria-sort] button").focus();
    };
    const sorted = column === this.by ? { "aria-sort": this.descending ? "descending" : "ascending" } : {};
    return element("th", { ...sorted, class: column.numeric ? "number" : "" }, button);
  }

  row(tile) {
    const cells = this.columns.map(({ value, show, numeric }) => element("td", { class: numeric ? "number" : "" }, ...(show?.(tile) ?? [value(tile)])));
    const row = element("tr", { tabindex: 0 }, ...cells);
    row.tile = tile;
    row.onclick = () => this.onChoose(tile);
    row.onkeydown = ({ key }) => key === "Enter" && this.onChoose(tile);
    return row;
  }

  mark(tile) {
    this.marked = tile;
    for (const row of $("queue").tBodies[0].rows) row.setAttribute("aria-current", row.tile === tile);
  }

  draw() {
    const { tiles, by, descending } = this;
    tiles.sort((a, b) => {
      const [x, y] = [by.value(a) ?? -Infinity, by.value(b) ?? -Infinity];
      return ((x > y) - (x < y)) * (descending ? -1 : 1) || b.risk - a.risk;
    });
    const count = `${tiles.length} ${tiles.length === 1 ? "tile" : "tiles"} not accepted`;
    $("queue-count").textContent = this.decided ? count : "This page holds no decisions by tile.";
    $("queue").hidden = $("export-csv").disabled = !tiles.length;
    $("export-geojson").disabled = !tiles.some((tile) => tile.corners);
    $("queue-more").hidden = tiles.length <= this.length;
    $("queue").tHead.replaceChildren(element("tr", {}, ...this.columns.map((column) => this.heading(column))));
    $("queue").tBodies[0].replaceChildren(...tiles.slice(0, this.length).map((tile) => this.row(tile)));
    this.mark(this.marked);
  }
}
