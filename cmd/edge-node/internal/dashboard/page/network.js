// The panels of the node's place among others.

import { html } from "./dom.js";
import { NONE, ago, bytes, count, counted, milliseconds, percent, rate, span, sum } from "./format.js";
import { alarming, badge, bar, code, facts, figure, note, off, small, table } from "./parts.js";
import { perSecond } from "./traffic.js";

const OUTCOME_TONES = { completed: "good", "in progress": "main", "rolled back": "bad", aborted: "warn" };

function nodeState({ silent, acted, reached, rejection }, { stable }) {
  if (silent) return badge("silent", "bad");
  if (!acted) return badge("behind", "warn");
  if (rejection?.version && (reached || rejection.version === stable?.id)) return badge("rejects it", "bad");
  if (reached) return badge("candidate", "main");
  return stable?.id ? badge("stable", "good") : badge("no version", "warn");
}

function stages({ status, reached, nodes }, now) {
  const { latest, stage, paused, holding } = status, soak = Date.parse(status.soak_ends) - now;
  const doing = paused ? "paused" : soak > 0 ? `soaking, ${span(soak + 999)} left` : "holding";
  return [
    html("p", {}, html("b", {}, latest.version.id), ` is on ${reached} of ${counted(nodes.total, "node")}`, latest.version.message && `: ${latest.version.message}`),
    html("ol", { class: "stages" }, Array.from({ length: status.stages }, (_, i) => {
      const [tone, state] = i + 1 < stage ? ["good", "passed"] : i + 1 > stage ? [false, "to come"] : [paused ? "amber" : "main", doing];
      return html("li", { class: tone, "aria-current": i + 1 === stage && "step" }, status.stage_names?.[i] ?? `${i + 1}`, small(state));
    })),
    holding && !(soak > 0) && note(holding),
  ];
}

export const rollout = {
  head({ rollout, configuration, name, now }) {
    const own = configuration.version ? `This node serves ${configuration.version}.` : "This node has no version from the root.";
    if (!rollout) return note("Asking the root…");
    if (rollout.error) return [html("p", { class: "notice warn" }, `The stages are not known: ${rollout.error}`), note(own)];
    const { status } = rollout, failure = status.store_error || status.publish_error;
    return [
      failure && html("p", { class: "notice bad" }, `The root’s store fails: ${failure}`),
      status.stage ? stages(rollout, now) : note(`No rollout is in progress. ${own}`),
      html("div", { class: "pair" },
        html("div", {}, table("Nodes", rollout.nodes,
          ["Node", "", (n) => [n.node.name, n.node.name === name && " (this)", small([n.node.labels?.data_centre, n.node.labels?.stage && `stage ${n.node.labels.stage}`].filter(Boolean).join(" · "))]],
          ["Version", "", (n) => nodeState(n, status)],
          ["Heard", "number", (n) => (n.heard ? ago(n.heard, now) : "never")])),
        html("div", {}, table("The latest changes", { rows: rollout.history ?? [] },
          ["Change", "text", (e) => [
            html("span", { class: "cut" }, e.version.id, " ", e.kind !== "rollback" && e.version.message),
            html("small", { class: "cut" }, [ago(e.started, now), e.kind !== "staged" && e.kind, e.author, e.reason].filter(Boolean).join(" · ")),
          ]],
          ["Outcome", "number", (e) => badge(e.outcome, OUTCOME_TONES[e.outcome] ?? "plain")]))),
    ];
  },
};

export const replication = {
  head({ configuration: c }, recent) {
    if (c.is_root) return figure("Root", "so it has every change");
    if (c.staleness_seconds < 0) return figure(NONE, "it has never been up to date");
    return figure(milliseconds(1000 * (recent?.staleness >= 0 ? recent.staleness : c.staleness_seconds)), "behind the root, at most");
  },
  hasChart: (data) => !data.configuration.is_root,
  chart: {
    title: "Replication lag", least: 1000, height: 110, stacked: true, format: milliseconds, tick: (ms) => (ms > 0 ? milliseconds(ms) : "0"),
    series: [{ name: "lag", tone: "main" }],
    values: (bin) => [bin.staleness < 0 ? NaN : 1000 * bin.staleness],
  },
  foot({ configuration: c, rollout }) {
    return facts(
      !c.is_root && ["Root", c.root, c.upstream ? c.upstream !== c.root && `, through ${c.upstream}` : [" ", badge("not connected", "bad")]],
      ["Position", c.position || NONE],
      rollout?.nodes.total > 1 && ["Nodes", `${count(rollout.nodes.total)}, of which `, alarming(rollout.lagging), " behind or silent"]);
  },
};

export const sites = {
  head: ({ sites }) => table("Sites, the busiest first", sites,
    ["Site", "", (s) => s.name || "(no site)"],
    ["Requests", "number", (s) => count(s.requests)],
    ["Cache hits", "number", (s) => percent(s.hits / s.cacheable)],
    ["Rate limited", "number", (s) => count(s.limited)],
    ["5xx", "number", (s) => alarming(s.server_errors)],
    ["Sent", "number", (s) => bytes(s.bytes)]) || note("The node has no site."),
};

function balancerState(b) {
  if (b.safe_to_stop) return [badge("drained", "good"), " This node is safe to stop."];
  if (b.draining) return [badge("draining", "warn"), ` This node still has ${counted(sum((b.sets ?? []).map((set) => set.connections)), "connection")}.`];
  if (b.behind) return [badge("behind", "bad"), " This node lacks the latest tables."];
  return b.routable ? [badge("routable", "good"), " This node takes packets from the router."] : [badge("not routable", "bad"), " This node is not in every table."];
}

// A table does not say why another server takes no new connections.
function serverState({ id, first, second }, b) {
  const isToldTo = id === b.id && b.draining;
  if (first > 0 && !isToldTo) return badge("active", "good");
  return first + second > 0 ? badge("draining", "warn") : badge(isToldTo ? "drained" : "no buckets", "plain");
}

function shares(set, b) {
  const notes = [
    counted(set.buckets, "bucket"), `generation ${set.generation}`, `${counted(set.connections, "connection")} here`,
    set.unmoved > 0 && `${count(set.unmoved)} still to move`, set.blocked > 0 && `${count(set.blocked)} blocked`,
    set.sick && "this node is sick", set.evicted && "this node is evicted", set.overloaded && "overloaded",
  ];
  return [
    html("h4", {}, set.name.toUpperCase(), " ", html("span", { class: "note" }, notes.filter(Boolean).join(" · "))),
    table(`Shares of ${set.name}`, b.shares[set.name] ?? { rows: [] },
      ["Server", "", (s) => [s.address, s.id === b.id && " (this)"]],
      ["State", "", (s) => serverState(s, b)],
      ["Share of new connections", "fill", (s) => bar(s.first / set.buckets)],
      ["Buckets", "number", (s) => `${count(s.first)} (${percent(s.first / set.buckets)})`],
      ["Second hop", "number", (s) => count(s.second)]),
  ];
}

export const buckets = {
  off: (data) => !data.balancing && off("Set ", code("node.cluster.balancing"), " to share connections between servers."),
  head: ({ balancing: b }) => [
    html("p", {}, balancerState(b), b.conductor && ` The conductor is ${b.conductor}.`),
    (b.sets ?? []).map((set) => shares(set, b)),
  ],
};

function commonest(counts) {
  const total = sum(Object.values(counts)), ranked = Object.entries(counts).sort((a, b) => b[1] - a[1]);
  return ranked.slice(0, 4).map(([name, n]) => `${name}\u00a0${percent(n / total, 0)}`).join(" · ") || NONE;
}

export const dns = {
  off: (data) => !data.dns && off("Set ", code("node.dns"), " to answer for zones."),
  head: (_, recent) => figure(recent ? rate(recent.queries / recent.seconds) : NONE, "queries a second"),
  chart: {
    ...perSecond, height: 110, title: "DNS queries a second", series: [{ name: "queries", tone: "main" }],
    values: (bin) => [bin.queries / bin.seconds],
  },
  foot: ({ dns }) => [
    facts(["Types", commonest(dns.types)], ["Answers", commonest(dns.codes)], dns.limited > 0 && ["Over the rate", alarming(dns.limited)]),
    table("Zones", dns.zones, ["Zone", "", (z) => z.name], ["Serial", "number", (z) => `${z.serial}`], ["Records", "number", (z) => count(z.records)]),
  ],
};
