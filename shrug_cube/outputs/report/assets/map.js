// The map. Its coordinates are metres east and north of the scene's north-west corner, or pixels without a CRS.

async function pixelsOf(base64) {
  const image = await createImageBitmap(blobOf(base64));
  const context = new OffscreenCanvas(image.width, image.height).getContext("2d", { willReadFrequently: true });
  context.drawImage(image, 0, 0);
  const { buffer } = context.getImageData(0, 0, image.width, image.height).data;
  return Bokeh.require("core/util/ndarray").ndarray(new Uint32Array(buffer), { dtype: "uint32", shape: [image.height, image.width] });
}

class SceneMap {
  constructor(host, onTap) {
    this.host = host;
    this.loading = 0;
    this.wanted = {};
    const wheel = new Bokeh.WheelZoomTool({ maintain_focus: false, speed: 1 / 400 });
    const plot = Bokeh.Plotting.figure({
      name: "map", sizing_mode: "stretch_both", min_border: 0, outline_line_color: null, background_fill_color: "#171c22",
      x_range: [0, 1], y_range: [0, 1], x_axis_type: null, y_axis_type: null, tools: ["pan", wheel], toolbar_location: null,
    });
    plot.toolbar.active_scroll = wheel;
    this.plot = plot;
    this.images = { picture: this.addImage(), overlay: this.addImage() };
    this.outlines = {
      [ACCEPT]: this.addBoxes({ line_color: DATA.colours.accept, line_alpha: 0.35 }),
      [REVIEW]: this.addBoxes({ line_color: DATA.colours.review, line_width: 1.5, fill_color: DATA.colours.review, fill_alpha: 0.1 }),
      [ABSTAIN]: this.addBoxes({ line_color: DATA.colours.stripe, line_width: 1.5 }),
    };
    this.chosen = [this.addBoxes({ line_color: "#000", line_width: 5 }), this.addBoxes({ line_color: "#fff", line_width: 2.5 })];
    this.scale = new Bokeh.ScaleBar({ range: plot.x_range, unit: "m", location: "bottom_left", bar_length: 0.15, background_fill_alpha: 0.85, padding: 5, title_standoff: 0, label_standoff: 3, border_line_color: null });
    plot.add_layout(this.scale);
    plot.on_event("tap", ({ x, y }) => onTap(-y / this.down, x / this.across));
    this.shown = Bokeh.Plotting.show(plot, host);
    new ResizeObserver(() => this.zoom(1)).observe(host);
  }

  addImage() {
    const source = new Bokeh.ColumnDataSource({ data: { image: [], dw: [], dh: [] } });
    const [image, dw, dh] = ["image", "dw", "dh"].map((field) => ({ field }));
    return this.plot.image_rgba({ image, x: 0, y: 0, dw, dh, origin: "top_left", anchor: "top_left", source });
  }

  addBoxes(style) {
    const sides = ["left", "right", "top", "bottom"];
    const source = new Bokeh.ColumnDataSource({ data: Object.fromEntries(sides.map((side) => [side, []])) });
    return this.plot.quad({ ...Object.fromEntries(sides.map((field) => [field, { field }])), fill_color: null, ...style, source });
  }

  /** Show a scene's picture. The view stays, so that dates can be compared, unless it is of another place. */
  async setScene(scene, samePlace) {
    this.scene = scene;
    [this.across, this.down] = scene.pixel ?? [1, 1];
    this.scale.visible = scene.pixel != null;
    if (!samePlace) this.fit();
    await this.setImage("picture", "picture");
  }

  async setImage(slot, name) {
    const [renderer, { images, step }] = [this.images[slot], this.scene];
    const wanted = (this.wanted[slot] = images[name]);
    this.host.ariaBusy = ++this.loading > 0;
    const drawn = wanted ? [await pixelsOf(wanted)] : [];
    this.host.ariaBusy = --this.loading > 0;
    if (this.wanted[slot] !== wanted) return; // Another was asked for meanwhile.
    renderer.data_source.data = {
      image: drawn,
      dw: drawn.map(({ shape }) => shape[1] * step * this.across),
      dh: drawn.map(({ shape }) => shape[0] * step * this.down),
    };
  }

  /** The picture dims under an overlay, since orange and green differ only in lightness to some eyes. */
  setOpacity(alpha) {
    this.images.picture.glyph.global_alpha = 1 - 0.35 * alpha;
    this.images.overlay.glyph.global_alpha = alpha;
  }

  setBoxes(renderer, tiles) {
    renderer.data_source.data = {
      left: tiles.map((tile) => tile.left * this.across),
      right: tiles.map((tile) => (tile.left + tile.width) * this.across),
      top: tiles.map((tile) => -tile.top * this.down),
      bottom: tiles.map((tile) => -(tile.top + tile.height) * this.down),
    };
  }

  setOutlines(tiles) {
    for (const [decision, renderer] of Object.entries(this.outlines)) {
      this.setBoxes(renderer, tiles.filter((tile) => tile.now === +decision));
    }
  }

  setChosen(tiles) {
    for (const renderer of this.chosen) this.setBoxes(renderer, tiles);
  }

  /** Centre on a point with this much ground across, and the same scale both ways. */
  look(x, y, width) {
    const height = (width * this.host.clientHeight) / (this.host.clientWidth || 1) || width;
    this.plot.x_range.setv({ start: x - width / 2, end: x + width / 2 });
    this.plot.y_range.setv({ start: y - height / 2, end: y + height / 2 });
  }

  zoom(factor) {
    const { x_range: x, y_range: y } = this.plot;
    this.look((x.start + x.end) / 2, (y.start + y.end) / 2, (x.end - x.start) / factor);
  }

  /** The width of a view that holds so many rows and columns. */
  widthFor(rows, columns) {
    return Math.max(columns * this.across, (rows * this.down * this.host.clientWidth) / (this.host.clientHeight || 1));
  }

  fit() {
    const [rows, columns] = this.scene.shape;
    this.look((columns * this.across) / 2, (-rows * this.down) / 2, 1.02 * this.widthFor(rows, columns));
  }

  goTo({ top, left, height, width }) {
    const around = this.widthFor(...Array(2).fill(Math.max(5 * 192, 200 * this.scene.step)));
    if (around >= this.widthFor(...this.scene.shape)) return this.fit();
    this.look((left + width / 2) * this.across, -(top + height / 2) * this.down, around);
  }
}

function showLegend(legend, outlined) {
  const entries = [];
  if (legend?.ramp.length) {
    const ramp = element("i", { class: "ramp", style: `background: linear-gradient(90deg, ${legend.ramp})` });
    entries.push([`${legend.measure} 0`, ramp, number(legend.maximum)]);
  }
  for (const [i, [word, colour]] of (legend?.classes ?? []).entries()) {
    const clear = i === 0 && !legend.ramp.length;
    entries.push([word === legend.striped ? swatch("abstain") : clear ? swatch("clear") : swatch("", `background: ${colour}`), word]);
  }
  if (outlined) {
    for (const [word, colour] of [["accepted", "accept"], ["to review", "review"], ["withheld", "stripe"]]) {
      entries.push([swatch("outline", `--colour: var(--${colour}); background: #39424d`), `tile ${word}`]);
    }
  }
  $("legend").replaceChildren(...entries.map((entry) => element("span", {}, ...entry)));
}
