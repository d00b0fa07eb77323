// The busiest sessions, addresses and paths of all members, and the slowest requests.

import { get } from "./api.js";
import { html } from "./dom.js";
import { bytes, compact, duration, moment } from "./format.js";
import { literal } from "./literal.js";
import { card, choice, code, muted, notice, pageHeading, sessionLink, skipped, stack, table, terms, znodeLink } from "./parts.js";

/**
 * @import {Column} from "./parts.js"
 * @import {Client, Load, Place} from "./shapes.js"
 */

/** @type {Column<Load>[]} */
const LOAD = [
	["Requests/s", (load) => compact(load.requests), "number"],
	["Bytes/s", (load) => bytes(load.bytes), "number"],
	["Server time/s", (load) => duration(load.serverMs), "number"],
];

/** @type {Column<Load>} */
const SLOWED = ["Slowed/s", (load) => duration(load.slowedMs), "number"];

/** @type {Column<Client>[]} */
const CLIENT = [
	["Session", ({ session }) => sessionLink(session)],
	["Member", ({ member }) => String(member ?? "–")],
	["Address", ({ address }) => code(address)],
];

/** @type {Column<Client>} */
const IDENTITIES = ["Identities", ({ identities = [] }) => html("span", {}, ...identities.flatMap((id) => [literal(id), " "])), "wide"];

/** @type {Column<Place>} */
const PATH = ["Path", ({ path, below }) => (path ? html("span", {}, below && muted("below "), znodeLink(path)) : "–"), "wide"];

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} layout
 */
function recent(rows, layout) {
	return rows.length > 0 ? table(rows, layout) : notice("No recent requests");
}

/** @type {import("./main.js").Page} */
export async function topPage({ sort = "requests", depth = "2" }) {
	const top = await get("top", { sort, depth });
	const answered = top.members.filter(({ problem }) => !problem).length;
	return stack(
		pageHeading("Top", choice("Sort by", "sort", sort, ["requests", "bytes", "time"])),
		card(
			"All clients",
			[muted(`Over the last ten seconds, on ${answered} of ${top.members.length} servers`)],
			terms("tiles", Object.fromEntries(LOAD.map(([name, cell]) => [name, cell(top.total)]))),
			...top.members.map(skipped),
		),
		card("Sessions", [], recent(top.sessions, [...CLIENT, ...LOAD, SLOWED, IDENTITIES])),
		card("Addresses", [], recent(top.addresses, [["Address", ({ address }) => code(address), "wide"], ...LOAD, SLOWED])),
		card("Paths", [choice("Depth", "depth", depth, ["1", "2", "3", "4"])], recent(top.paths, [PATH, ...LOAD])),
		card(
			"Slowest requests",
			[muted("In the last minute")],
			recent(top.slowest, [
				["Latency", ({ latencyMs }) => duration(latencyMs), "number"],
				["Answered", ({ time }) => moment(time)],
				...CLIENT,
				["Bytes", (request) => bytes(request.bytes), "number"],
				["Operation", ({ operation }) => operation],
				PATH,
			]),
		),
	);
}
