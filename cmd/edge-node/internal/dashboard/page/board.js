// Puts each panel in the section that has its name.

import { Chart } from "./chart.js";
import { crawlers, firewall, floods } from "./defences.js";
import { html, update } from "./dom.js";
import { counted, span } from "./format.js";
import { buckets, dns, replication, rollout, sites } from "./network.js";
import { cache, latency, packets, requests } from "./traffic.js";
import { workers } from "./workers.js";

// A panel has head(data, recent), and may have off(data), a chart, hasChart(data) and foot(data).
const panels = Object.entries({ requests, cache, latency, packets, floods, firewall, crawlers, rollout, replication, sites, workers, buckets, dns })
  .map(([id, panel]) => {
    const add = () => document.getElementById(id).appendChild(html("div", { class: "panel" }));
    return { panel, head: add(), chart: panel.chart && new Chart(add(), panel.chart), foot: add() };
  });

export function draw(data, view) {
  document.title = `${data.name} · Foreshore`;
  update(document.getElementById("name"), data.name);
  update(document.getElementById("about"),
    [data.data_centre, `up ${span(data.now - Date.parse(data.started))}`, counted(data.connections, "connection"), data.configuration.version]
      .filter(Boolean).map((fact, i) => [i > 0 && " · ", html("span", {}, fact)]));
  update(document.getElementById("problems"), data.problems.total > 0 && html("section", { class: "notice warn" },
    html("h2", {}, `${counted(data.problems.total, "thing")} to look at`),
    html("ul", { tabindex: 0 }, data.problems.rows.map((problem) => html("li", {}, problem)))));

  for (const { panel, head, chart, foot } of panels) {
    const off = panel.off?.(data);
    update(head, off || panel.head(data, view.recent));
    chart?.show(!off && (panel.hasChart?.(data) ?? true) ? view : null);
    update(foot, !off && panel.foot?.(data));
  }
}
