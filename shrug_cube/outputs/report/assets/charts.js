// An evaluation's charts.

const BINS = 20;
const INKS = { main: "#0b62a8", second: "#d55e00", dashed: "#1b2430", dotted: "#8a939f" };

function chart(id, x_axis_label, y_axis_label) {
  const plot = Bokeh.Plotting.figure({
    name: id, x_axis_label, y_axis_label, sizing_mode: "stretch_both", tools: [], toolbar_location: null, outline_line_color: null,
  });
  for (const axis of [...plot.xaxes, ...plot.yaxes]) {
    axis.setv({ axis_label_text_font_style: "normal", axis_label_text_font_size: "12px", minor_tick_line_color: null, axis_line_color: "#c3cad3", major_tick_line_color: "#c3cad3" });
  }
  plot.y_range.start = 0;
  return plot;
}

function showKey(id, entries) {
  $(`${id}-key`).replaceChildren(...entries.map((entry) => element("span", {}, ...entry)));
}

class Charts {
  constructor() {
    const edges = Array.from({ length: BINS }, (_, i) => i / BINS);
    const histogram = chart("histogram", "F1", "tiles");
    const sides = { left: edges, right: edges.map((edge) => edge + 1 / BINS), bottom: edges.map(() => 0), top: edges.map(() => 0) };
    this.bars = [[ACCEPT, "accept"], [REVIEW, "review"], [ABSTAIN, "abstain"]].map(([decision, key]) => {
      return [decision, histogram.quad({ ...sides, name: key, fill_color: DATA.colours[key], line_color: "#fff" })];
    });
    showKey("histogram", this.bars.map(([decision]) => {
      const { key, word } = DECISIONS[decision];
      return [swatch("", `background: var(--${key})`), word.toLowerCase()];
    }));
    Bokeh.Plotting.show(histogram, $("histogram"));
    this.views = [];
  }

  setSheet(charts) {
    for (const view of this.views) view.then((shown) => shown.remove());
    this.views = Object.entries(charts).map(([id, { x, y, lines }]) => {
      const [plot, key] = [chart(id, x, y), []];
      for (const { label, style, x, y } of lines) {
        const [ink, mark] = style.split(" ");
        const color = INKS[ink];
        const line_dash = ["dashed", "dotted"].includes(ink) ? ink : "solid";
        if (mark === "area") plot.patch({ x, y, color, fill_alpha: 0.25, line_dash: ink === "main" ? "solid" : [4, 2] });
        else plot.line({ x, y, color, line_dash, line_width: 2 });
        if (mark === "dots") plot.scatter({ x, y, color, size: 6, marker: ink === "main" ? "square" : "circle" });
        if (label) key.push([element("i", { class: "stroke", style: `border-top: 3px ${line_dash} ${color}` }), label]);
      }
      if (id === "coverage") {
        this.point = plot.scatter({ x: [], y: [], name: "point", size: 11, fill_color: DATA.colours.accept, line_color: "#1b2430", line_width: 2 });
        key.push([element("i", { class: "swatch point" }), "accepted"]);
      }
      showKey(id, key);
      return Bokeh.Plotting.show(plot, $(id));
    });
  }

  /** Stack the tiles by their present decision, and mark the accepted ones' coverage and failure rate. */
  setThreshold(tiles, point) {
    let bottom = Array(BINS).fill(0);
    for (const [decision, { data_source: source }] of this.bars) {
      const top = [...bottom];
      for (const { now, f1 } of tiles) if (now === decision) top[Math.min(Math.floor(f1 * BINS), BINS - 1)]++;
      source.data = { ...source.data, bottom, top };
      bottom = top;
    }
    this.point.data_source.data = { x: point ? [point[0]] : [], y: point ? [point[1]] : [] };
  }
}
