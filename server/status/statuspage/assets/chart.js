// Rows delivered and lag, over the samples that the server has kept.
import { duration, number, span } from "./parts.js";
import { h } from "./preact.js";

const longest = 1800, shortest = 60, width = 300, height = 40;

export function chart(trend) {
  const end = Date.parse(trend.at(-1)?.time);
  const samples = trend.map((sample) => ({ ...sample, age: (end - Date.parse(sample.time)) / 1000 }));
  const length = Math.min(longest, Math.max(shortest, samples[0]?.age ?? 0));
  const rates = samples.slice(1).flatMap((sample, index) => {
    const before = samples[index];
    // The last interval may be only moments long, and would make a spike of one commit.
    const rate = Math.max(0, sample.rows - before.rows) / Math.max(5, before.age - sample.age);
    return [[before.age, rate], [sample.age, rate]];
  });
  return h("section", { id: "chart" },
    plot("Rows delivered", rates, length, (rate) => `${number(Number(rate.toPrecision(2)))} a second`),
    plot("Lag", samples.map((sample) => [sample.age, sample.lag_seconds]), length, duration));
}

// plot takes points of an age and a value, oldest first.
function plot(title, points, length, spell) {
  const most = Math.max(0, ...points.map(([, value]) => value));
  const line = points.map(([age, value]) => [width * Math.max(0, 1 - age / length), height * (1 - value / (most || 1))]);
  const area = line.length ? [[line[0][0], height], ...line, [width, height]] : [];
  const summary = most ? `up to ${spell(most)}` : "none";
  return h("figure", {},
    h("figcaption", {}, h("h2", {}, title), span("dim", summary)),
    h("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": `${title} in the last ${duration(length)}: ${summary}` },
      h("polygon", { points: area.join(" ") }),
      h("polyline", { points: line.join(" ") })),
    h("div", { class: "axis dim" }, span("", `${duration(length)} ago`), span("", "now")));
}
