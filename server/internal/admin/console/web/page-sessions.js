// The sessions that are connected to this server, and any one session in full.

import { get, repeat } from "./api.js";
import { html, update } from "./dom.js";
import { consoleLink } from "./ensemble.js";
import { count, duration, moment } from "./format.js";
import { listFooter, searchField } from "./lists.js";
import { ensemble } from "./live.js";
import { watchedPaths } from "./page-watches.js";
import {
	card,
	code,
	columns,
	footer,
	muted,
	notice,
	pageHeading,
	refusedCard,
	sessionLink,
	skipped,
	stack,
	table,
	terms,
	znodeLink,
} from "./parts.js";

/** @import {Connection, Session} from "./shapes.js" */

const PAUSE_MS = 2000;

/** @param {{search: string, after: string, upTo: string}} query */
async function allSessions(query) {
	const list = await get("sessions", query);
	const id = query.search.trim();
	const elsewhere = /^(0x[0-9a-f]+|-?\d{10,})$/i.test(id)
		? html("span", {}, "Look for ", sessionLink(id), " on all members.")
		: "A client of another member is on that member's console.";
	const sessions = table(list.items, [
		["Session", ({ id }) => sessionLink(id)],
		["Client", ({ connection }) => code(connection.client)],
		["Connected", ({ connection }) => moment(connection.established)],
		["Timeout", ({ connection }) => duration(connection.timeoutMs), "number"],
		["Requests", ({ connection }) => count(connection.received), "number"],
		["Latency", ({ connection }) => duration(connection.meanLatencyMs), "number"],
		["Watched paths", ({ watchedCount }) => count(watchedCount), "number"],
		["Ephemerals", ({ ephemeralCount }) => count(ephemeralCount), "number"],
	]);
	return stack(
		pageHeading("Sessions", searchField("Search ids and addresses")),
		card("Connected to this server", [], list.items.length > 0 ? sessions : notice("No sessions to show", elsewhere), listFooter(list, "")),
	);
}

/**
 * @param {Connection} connection
 * @param {import("./dom.js").Content} [remark]
 */
function connectionCard(connection, remark) {
	return card(
		"Connection",
		[muted(code(connection.client), `, since ${moment(connection.established)}`)],
		terms("tiles", {
			Timeout: duration(connection.timeoutMs),
			Received: count(connection.received),
			Sent: count(connection.sent),
			Queued: count(connection.queued),
			"Mean latency": duration(connection.meanLatencyMs),
			"Last operation": connection.lastOperation,
		}),
		footer(remark),
	);
}

/** @param {Session} session */
function whereabouts({ connection, elsewhere, expiresInMs, skipped: unasked = [] }) {
	if (connection) {
		return connectionCard(connection);
	}
	if (elsewhere) {
		const member = ensemble?.members.find(({ id }) => id === elsewhere.member) ?? { id: elsewhere.member, role: "" };
		return connectionCard(elsewhere, html("span", {}, "It is connected to ", consoleLink(member), ", whose console has its watches."));
	}
	if (unasked.length > 0) {
		return card("Connection", [], notice("It is not connected to a member that answered"), ...unasked.map(skipped));
	}
	const expiry = expiresInMs === undefined ? "" : `, expires in ${Math.ceil(expiresInMs / 1000)} s`;
	return card("Connection", [], notice(`Disconnected${expiry}`, "It keeps its ephemerals until it expires.", "warn"));
}

/** @param {Session} session */
function sessionCards(session) {
	const { connection, ephemerals, watched } = session;
	const paths = table(ephemerals.items, [["Path", (path) => znodeLink(path), "wide"]]);
	return stack(
		whereabouts(session),
		columns(
			card(
				"Ephemerals",
				[],
				ephemerals.items.length > 0 ? paths : notice("No ephemerals to show"),
				listFooter(ephemerals, "you may not read the znode, or one above it"),
			),
			connection && card("Watches", [], ...watchedPaths(watched, ["watchedAfter", "watchedUpTo"])),
		),
	);
}

/**
 * It is live, or it would show a lock as held for ever.
 * @param {string} id
 * @param {Record<string, string>} query
 * @param {AbortSignal} signal
 * @returns {Promise<Node>}
 */
function oneSession(id, query, signal) {
	const frame = html("div");
	const page = stack(pageHeading(`Session ${id}`, searchField("Search the paths")), frame);
	return new Promise((resolve) => {
		repeat(PAUSE_MS, signal, async () => {
			update(frame, await get(`sessions/${encodeURIComponent(id)}`, query).then(sessionCards, refusedCard));
			resolve(page);
		});
	});
}

/** @type {import("./main.js").Page} */
export function sessionsPage({ id, search = "", after = "", upTo = "", watchedAfter = "", watchedUpTo = "" }, signal) {
	return id ? oneSession(id, { search, after, upTo, watchedAfter, watchedUpTo }, signal) : allSessions({ search, after, upTo });
}
