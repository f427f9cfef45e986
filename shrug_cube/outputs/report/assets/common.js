// What the page's other scripts share. Text only ever enters the page as text nodes.

const DATA = JSON.parse(document.getElementById("data").textContent);
const [NO_DATA, ACCEPT, REVIEW, ABSTAIN] = [0, 1, 2, 3];
const UNCERTAIN = 1;
const DECISIONS = [
  { key: "unobserved", word: "Unobserved", exported: "no data" },
  { key: "accept", word: "Accepted", exported: "accept" },
  { key: "review", word: "To review", exported: "review" },
  { key: "abstain", word: "Withheld", exported: "abstain" },
];

const $ = (id) => document.getElementById(id);

function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter((child) => child != null));
  return node;
}

const swatch = (kind, style = "") => element("i", { class: `swatch ${kind}`, style });
const percent = (share) => (share == null ? "–" : `${+(share * 100).toFixed(1)}%`);
const number = (value) => (value == null ? "–" : String(Math.abs(value) >= 100 ? Math.round(value) : +(+value.toPrecision(3)).toFixed(4)));

function blobOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Blob([bytes]);
}

function unpack(base64) {
  return new Response(blobOf(base64).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** A record per tile. If either table was too large for the page, there are none. */
function records(places, values) {
  const columns = Object.entries({ ...places, ...values });
  return (places.row ?? []).map((_, i) => Object.fromEntries(columns.map(([name, cells]) => [name, cells[i]])));
}

/** Give each tile the decision and reasons that it has at this position of the slider. */
function decide(tiles, position) {
  for (const tile of tiles) {
    const movable = tile.decision === ACCEPT || tile.decision === REVIEW;
    tile.now = movable ? (position >= tile.first ? ACCEPT : REVIEW) : tile.decision;
    const bits = tile.now === ACCEPT ? 0 : tile.decision === ACCEPT ? UNCERTAIN : tile.reason;
    tile.reasons = DATA.reasons.filter(([flag]) => bits & flag);
  }
}
