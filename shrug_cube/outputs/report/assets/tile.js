// The panel that explains one tile.

function signalRow([label, worse], value, range) {
  const track = element("span", { class: "track" });
  let outside = false;
  if (range) {
    const [low, , high] = range;
    const [from, to] = [Math.min(0, low, value), Math.max(high + (high - low) / 2, value)];
    const at = (x) => (100 * (x - from)) / (to - from || 1);
    const rounding = 0.005 * Math.abs(value) + 1e-6;
    outside = worse === "lower" ? value < low - rounding : worse === "higher" && value > high + rounding;
    track.title = `Familiar: ${number(low)} to ${number(high)}`;
    track.append(
      element("i", { style: `left: ${at(low)}%; width: ${at(high) - at(low)}%` }),
      element("b", { style: `left: ${at(value)}%` }),
    );
  }
  return element("div", { class: `signal ${outside ? "outside" : ""}` }, element("span", {}, label), track, element("span", {}, number(value)));
}

function showTile(tile, ranges) {
  if (!tile) {
    return $("tile").replaceChildren(element("h2", {}, "Tile"), element("p", { class: "quiet" }, "Click a tile on the map or in the queue to see its risk, reasons and signals."));
  }
  const facts = [
    tile.scene,
    tile.lon != null && `${tile.lat.toFixed(4)}, ${tile.lon.toFixed(4)}`,
    tile.now !== ABSTAIN && tile.now !== NO_DATA && tile.event_ha != null && `${number(tile.event_ha)} ha mapped`,
    tile.f1 != null && `F1 ${tile.f1.toFixed(2)}`,
  ];
  const decision = DECISIONS[tile.now];
  const signals = Object.entries(DATA.signals).filter(([name]) => tile[name] != null && !(name.endsWith("_event") && tile.event_fraction === 0));
  const key = Object.keys(ranges).length
    ? "Bars span the familiar range: the middle 90% of well-mapped held-out tiles. A diamond lies beyond it, on the side that counts against the tile."
    : "This result does not record the model's familiar ranges.";
  $("tile").replaceChildren(
    element("div", {}, element("h2", {}, `Tile at row ${tile.row}, column ${tile.col}`), element("p", { class: "quiet" }, facts.filter(Boolean).join(" · "))),
    element("p", { class: "verdict" },
      element("strong", {}, decision ? swatch(decision.key) : null, decision?.word ?? "No decision"),
      element("span", {}, "risk ", element("strong", {}, percent(tile.risk)))),
    element("ul", tile.reasons.length ? {} : { hidden: "" }, ...tile.reasons.map(([, , sentence]) => element("li", {}, sentence))),
    element("div", {}, ...signals.map(([name, signal]) => signalRow(signal, tile[name], ranges[name]))),
    element("p", { class: "quiet small" }, signals.length ? key : "Signals that are not shown here are in the tile table."),
  );
}
