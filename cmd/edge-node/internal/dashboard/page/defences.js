// The panels of what the node refuses.

import { html } from "./dom.js";
import { ago, clock, count, counted, percent, rate } from "./format.js";
import { alarming, badge, code, note, off, small, table } from "./parts.js";

function packetRule(rule) {
  const actions = { drop: ["drop", "bad"], "rate-limit": [`limit to ${rate(rule.limit ?? 0)}/s`, "warn"] };
  return {
    kind: "Packets", where: rule.from_peer ? "from a peer" : "found here", match: rule.fingerprint, matched: rule.matched,
    action: actions[rule.action] ?? ["log only", "plain"], aside: rule.spare_established && "spares connections", collateral: rule.normal_share,
  };
}

function httpRule(rule) {
  const action = rule.action === "limit" ? [`limit to ${rate(rule.limit)}/s`, "warn"] : [rule.action, "bad"];
  return {
    kind: "HTTP", where: rule.site, match: rule.match, matched: rule.matched,
    action: rule.log_only ? ["log only", "plain"] : action, collateral: rule.collateral_known ? rule.collateral : NaN,
  };
}

function collateral(share) {
  if (Number.isNaN(share)) return [badge("unknown", "warn"), small("no baseline yet")];
  return [badge(percent(share, 2), share < 0.01 ? "good" : "warn"), small("of normal traffic")];
}

export const floods = {
  off: (data) => !data.packets && !data.http_floods && off("No interface is filtered, and no site looks for floods."),
  head({ floods, packets, http_floods: http, now }) {
    const rows = floods.rules.map((r) => ({ ...r, ...(r.packets ? packetRule(r.packets) : httpRule(r.http)) }));
    const ended = rows.filter((r) => !r.in_force).length;
    return [
      note([
        `${floods.in_force > 0 ? count(floods.in_force) : "None"} in force`, ended > 0 && `${ended} ended in the last 15 minutes`,
        !packets && "packet floods are not looked for", !http && "HTTP floods are not looked for",
      ].filter(Boolean).join(" · ")),
      table("Flood rules", { rows, total: floods.in_force },
        ["Made", "", (r) => [clock(r.made), small(r.in_force ? html("b", { class: "alarm" }, "in force") : `ended ${ago(r.seen, now)}`)]],
        ["Flood", "", (r) => [r.kind, small(r.where)]],
        ["Matches", "text", (r) => code(r.match)],
        ["Action", "", (r) => [badge(r.action[0], r.in_force ? r.action[1] : "plain"), r.aside && small(r.aside)]],
        ["Collateral", "", (r) => collateral(r.collateral)],
        ["Peak", "number", (r) => `${rate(r.peak)}/s`],
        ["Matched", "number", (r) => count(r.matched)]),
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

// The rule with the highest score says more than the one that blocks, which may only add scores up.
function reasons(group) {
  const [first, ...others] = group.toReversed().sort((a, b) => b.score - a.score);
  return [
    line("span", html("b", {}, first.rule), " ", first.message),
    line("small", first.field && code([first.field, first.value].filter(Boolean).join(": ")), others.length > 0 && ` · also ${others.map(({ rule }) => rule).join(", ")}`),
  ];
}

export const firewall = {
  off: (data) => !data.firewall && off("No site has a ", code("waf"), " section."),
  head: ({ firewall, now }) => [
    note(`${counted(firewall.blocked, "request")} blocked since the node started`, firewall.events.length === 0 && " · no rule has fired"),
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
      ["Crawler", "", (c) => [c.name, small(c.purpose.replace("_", " "))]],
      ["Verified", "number", (c) => count(c.verified)],
      ["Unverified", "number", (c) => count(c.unverified)],
      ["Impostors", "number", (c) => alarming(c.impostors)]),
  ],
};
