// The pieces that panels are made of.

import { html, svg } from "./dom.js";
import { count } from "./format.js";

export const code = (text) => html("code", {}, text);
export const small = (...text) => html("small", {}, text);
export const note = (...text) => html("p", { class: "note" }, text);
export const badge = (text, tone) => html("span", { class: `badge ${tone}` }, text);
export const alarming = (n) => html("span", { class: n > 0 && "alarm" }, count(n));
export const figure = (value, ...caption) => html("p", { class: "figure" }, html("strong", {}, value), " ", caption);
export const off = (...why) => html("p", { class: "off" }, badge("Off", "plain"), " ", why);

export const facts = (...pairs) =>
  html("dl", { class: "facts" }, pairs.filter(Boolean).map(([name, ...value]) => [html("dt", {}, name), html("dd", {}, value)]));

// A bar only repeats a figure that stands beside it.
export const bar = (share) => svg("svg", { class: "bar", "aria-hidden": true }, svg("rect", { height: 8, width: `${100 * share}%` }));

// table takes columns as [heading, class, cell], and says how many rows the node has left out.
export function table(title, { rows, total = rows.length }, ...columns) {
  return rows.length > 0 && [
    html("div", { class: "scroll", tabindex: 0, role: "group", "aria-label": title },
      html("table", {},
        html("thead", {}, html("tr", {}, columns.map(([heading, kind]) => html("th", { scope: "col", class: kind }, heading)))),
        html("tbody", {}, rows.map((row) => html("tr", {}, columns.map(([heading, kind, cell]) => html("td", { class: kind, "data-heading": heading }, cell(row)))))))),
    total > rows.length && note(`${count(rows.length)} of ${count(total)} are shown.`),
  ];
}
