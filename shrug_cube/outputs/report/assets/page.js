// The page's state, and the controls that change it.

const state = { sheet: null, facts: null, tiles: [], scene: null, tile: null, layer: null };
const sharedPlaces = DATA.places && unpack(DATA.places);
const charts = $("charts") && new Charts();

const inScene = () => state.tiles.filter((tile) => tile.scene === state.scene.name);

const map = new SceneMap($("map"), (y, x) => {
  choose(inScene().find(({ top, left, height, width }) => y >= top && y < top + height && x >= left && x < left + width));
});

const queue = new Queue(async (tile) => {
  if (tile.scene !== state.scene.name) await showScene(sceneNamed(tile.scene));
  map.goTo(tile);
  choose(tile);
  $("map").scrollIntoView({ block: "nearest", behavior: "smooth" });
});

function choose(tile) {
  state.tile = tile;
  map.setChosen(tile && tile.scene === state.scene.name ? [tile] : []);
  queue.mark(tile);
  showTile(tile, state.facts.ranges);
}

function showTotals(totals) {
  for (const id of ["figure", "caption", "detail", "warning"]) $(id).textContent = totals[id];
  for (const [i, { key, share, percent, amount }] of totals.parts.entries()) {
    $("bar").children[i].style.flexGrow = share;
    $(key).querySelector("strong").textContent = percent;
    $(key).querySelector("span").textContent = amount;
  }
}

function showOutlines() {
  const outlined = $("outlines").checked && state.tiles[0]?.decision != null;
  map.setOutlines(outlined ? inScene() : []);
  showLegend(DATA.legends[state.layer], outlined);
}

function showThreshold() {
  const { thresholds, start, notes, totals } = state.facts;
  const position = $("risk").valueAsNumber;
  const words = thresholds.length > 1 ? percent(Math.max(thresholds[position], 0)) : "–";
  $("risk-value").textContent = words;
  $("risk").setAttribute("aria-valuetext", words);
  $("risk-reset").disabled = position === start;
  $("note").textContent = notes[position];
  decide(state.tiles, position);
  showTotals(totals[position]);
  showOutlines();
  queue.set(state.tiles, { [charts ? "model" : "date"]: state.sheet.label });
  charts?.setThreshold(state.tiles, totals[position].point);
  choose(state.tile);
}

function showOpacity() {
  map.setOpacity(state.layer === "none" ? 0 : $("opacity").value / 100);
}

function showLayer(name) {
  state.layer = name;
  showOutlines();
  showOpacity();
  return map.setImage("overlay", name);
}

function layerSwitch(name, layer) {
  const input = element("input", { type: "radio", name: "layer", value: name });
  input.checked = name === layer;
  input.onchange = () => showLayer(name);
  return element("label", {}, input, DATA.legends[name]?.title ?? "Image");
}

async function showScene(scene) {
  const samePlace = state.scene != null && state.scene.name === scene.name;
  state.scene = scene;
  $("scene").selectedIndex = state.sheet.scenes.indexOf(scene);
  const names = [...Object.keys(DATA.legends).filter((name) => name in scene.images), "none"];
  const layer = names.includes(state.layer) && names.length > 1 && !state.bare ? state.layer : names[0];
  state.bare = names.length === 1;
  $("layers").replaceChildren(...names.map((name) => layerSwitch(name, layer)));
  $("sampling").textContent = state.bare
    ? "This page holds no pictures of this scene."
    : scene.step > 1 ? `Drawn from one pixel in ${scene.step} each way, so thin features may not show. Totals count every pixel.` : "";
  await Promise.all([map.setScene(scene, samePlace), showLayer(layer)]);
}

/** An evaluation keeps pictures of only some scenes. The others are drawn as their tiles. */
function sceneNamed(name) {
  const reach = (end) => Math.max(1, ...state.tiles.filter((tile) => tile.scene === name).map(end));
  const bare = () => ({ name, shape: [reach((t) => t.top + t.height), reach((t) => t.left + t.width)], step: 1, images: {} });
  return state.sheet.scenes.find((scene) => scene.name === name) ?? bare();
}

/** The tile to open with: the riskiest, preferring one to review, and then one with an event to look at. */
function mostPressing(tiles) {
  const urgency = (tile) => 2 * (tile.now === REVIEW) + ((tile.event_ha ?? tile.event_px) > 0) + (tile.risk ?? -1);
  return tiles.reduce((best, tile) => (urgency(tile) > urgency(best) ? tile : best), tiles[0]);
}

async function showSheet() {
  const sheet = DATA.sheets[$("sheet").selectedIndex];
  const [facts, places, values] = await Promise.all([unpack(sheet.facts), sharedPlaces ?? unpack(sheet.places), unpack(sheet.tiles)]);
  if (sheet !== DATA.sheets[$("sheet").selectedIndex]) return;
  const moved = state.facts && $("risk").valueAsNumber !== state.facts.start ? state.facts.thresholds[$("risk").valueAsNumber] : null;
  const { tile: before, scene: previous } = state;
  Object.assign(state, { sheet, facts, tiles: records(places, values) });
  state.tile = before && state.tiles.find(({ scene, row, col }) => scene === before.scene && row === before.row && col === before.col);
  Object.assign($("risk"), { max: facts.thresholds.length - 1, disabled: facts.thresholds.length < 2 });
  $("risk").value = facts.thresholds.includes(moved) ? facts.thresholds.indexOf(moved) : facts.start;
  $("scene").replaceChildren(...sheet.scenes.map(({ label }) => element("option", {}, label)));
  charts?.setSheet(facts.charts);
  const drawn = showScene(sheet.scenes.find(({ name }) => name === previous?.name) ?? sheet.scenes[0] ?? sceneNamed(state.tiles[0]?.scene));
  showThreshold();
  if (previous == null || previous.name !== state.scene.name) choose(mostPressing(inScene()));
  await drawn;
  document.body.dataset.showing = $("sheet").selectedIndex;
}

$("sheet").onchange = showSheet;
$("scene").onchange = async () => {
  await showScene(state.sheet.scenes[$("scene").selectedIndex]);
  choose(mostPressing(inScene()));
};
$("risk").oninput = showThreshold;
$("risk-reset").onclick = () => {
  $("risk").value = state.facts.start;
  showThreshold();
};
$("outlines").onchange = showOutlines;
$("opacity").oninput = showOpacity;
$("zoom-in").onclick = () => map.zoom(2);
$("zoom-out").onclick = () => map.zoom(0.5);
$("zoom-fit").onclick = () => map.fit();

await map.shown;
await showSheet();
