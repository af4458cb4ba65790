// The panels of what the node refuses.

import { html } from "./dom.js";
import { ago, clock, count, counted, percent, rate } from "./format.js";
import { alarming, badge, code, note, off, small, table } from "./parts.js";

function packetRule(rule) {
  const actions = { drop: ["drop", "bad"], "rate-limit": [`limit to ${rate(rule.limit ?? 0)}/s`, "warn"] };
  return {
    kind: "Packets", where: rule.from_peer ? "from a peer" : "found here", match: rule.fingerprint, since: rule.began,
    action: badge(...(actions[rule.action] ?? ["log only", "plain"])), aside: rule.spare_established && "spares connections",
    rate: `${rate(rule.rate)}/s`, when: "at its peak", matched: rule.matched, collateral: rule.normal_share,
  };
}

function httpRule(rule) {
  const action = rule.action === "limit" ? [`limit to ${rate(rule.limit)}/s`, "warn"] : [rule.action, "bad"];
  return {
    kind: "HTTP", where: rule.site, match: rule.match, since: rule.since, action: badge(...(rule.log_only ? ["log only", "plain"] : action)),
    rate: `${rate(rule.rate)}/s`, when: "now", matched: rule.matched, collateral: rule.collateral_known ? rule.collateral : NaN,
  };
}

function collateral(share) {
  if (Number.isNaN(share)) return [badge("unknown", "warn"), small("no baseline yet")];
  return [badge(percent(share, 2), share < 0.01 ? "good" : "warn"), small("of normal traffic")];
}

export const floods = {
  off: (data) => !data.packets && !data.http_floods && off("No interface is filtered, and no site looks for floods."),
  head({ packets, http_floods: http, now }) {
    const rows = [...(packets?.rules.rows.map(packetRule) ?? []), ...(http?.rules.rows.map(httpRule) ?? [])];
    const total = (packets?.rules.total ?? 0) + (http?.rules.total ?? 0);
    const made = (panel, against) => (panel ? `${count(panel.made)} made against ${against} floods` : `${against} floods are not looked for`);
    return [
      note(`${total > 0 ? count(total) : "None"} in force · ${made(packets, "packet")} · ${made(http, "HTTP")}`),
      table("Flood rules in force", { rows, total },
        ["Flood", "", (r) => [r.kind, small(r.where)]],
        ["Matches", "text", (r) => code(r.match)],
        ["Action", "", (r) => [r.action, r.aside && small(r.aside)]],
        ["Collateral", "", (r) => collateral(r.collateral)],
        ["Rate", "number", (r) => [r.rate, small(r.when)]],
        ["Matched", "number", (r) => count(r.matched)],
        ["Made", "number", (r) => ago(r.since, now)]),
    ];
  },
};

// byRequest joins neighbouring events that one request set off. A rule fires only once for a request.
function byRequest(events) {
  const groups = [];
  for (const event of events) {
    const group = groups.at(-1), other = group?.[0];
    const isSame = other && ["site", "client", "method", "path", "user_agent"].every((key) => event[key] === other[key]) &&
      Date.parse(other.time) - Date.parse(event.time) < 50 && event.action !== "block" && group.every(({ rule }) => rule !== event.rule);
    if (isSame) group.push(event);
    else groups.push([event]);
  }
  return groups;
}

function outcome({ action, simulated }) {
  if (action !== "block") return badge("logged", "plain");
  return simulated ? badge("would block", "warn") : badge("blocked", "bad");
}

const line = (tag, ...text) => html(tag, { class: "cut" }, text);

// The first rule to fire says more than the last, which may only add up the score.
function reasons(group) {
  const [first, ...others] = group.toReversed();
  return [
    line("span", html("b", {}, first.rule), " ", first.message),
    line("small", first.field && code(`${first.field}: ${first.value}`), others.length > 0 && ` · also ${others.map(({ rule }) => rule).join(", ")}`),
  ];
}

export const firewall = {
  off: (data) => !data.firewall && off("No site has a ", code("waf"), " section."),
  head: ({ firewall, now }) => [
    note(`${count(firewall.blocked)} blocked of ${counted(firewall.requests, "request")} inspected`, firewall.events.length === 0 && " · no rule has fired"),
    table("The latest firewall events", { rows: byRequest(firewall.events) },
      ["Time", "", ([e]) => [clock(e.time), small(ago(e.time, now))]],
      ["Client", "", ([e]) => [e.client, small(`to ${e.site}`)]],
      ["Outcome", "", ([e]) => outcome(e)],
      ["Request", "text", ([e]) => [line("code", `${e.method} ${e.path}`), line("small", e.user_agent)]],
      ["Rule", "text", reasons]),
  ],
};

export const crawlers = {
  off: (data) => !data.crawlers && off("No site has a ", code("bots"), " section."),
  head: ({ crawlers }) => [
    note(crawlers.total > 0 ? "Requests that named a crawler" : "No request has named a crawler."),
    table("Crawlers", crawlers,
      ["Crawler", "", (c) => [c.name, small(c.purpose)]],
      ["Verified", "number", (c) => count(c.verified)],
      ["Unverified", "number", (c) => count(c.unverified)],
      ["Impostors", "number", (c) => alarming(c.impostors)]),
  ],
};
