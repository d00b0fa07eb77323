// The sessions that are connected to this server, and any one session in full.

import { get } from "./api.js";
import { count, duration, moment } from "./format.js";
import { listFooter } from "./lists.js";
import { watchedPaths } from "./page-watches.js";
import { card, code, columns, muted, notice, pageHeading, sessionLink, stack, table, terms, znodeLink } from "./parts.js";

/** @import {Connection} from "./shapes.js" */

/** @param {string} after */
async function allSessions(after) {
	const list = await get("sessions", { after });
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
		pageHeading("Sessions"),
		card(
			"Connected to this server",
			[],
			list.items.length > 0 ? sessions : notice("No sessions to show", "A client of another member is on that member's console."),
			listFooter(list, "", ({ id }) => id),
		),
	);
}

/** @param {Connection} connection */
function connectionCard(connection) {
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
	);
}

/** @param {string} id */
async function oneSession(id) {
	const session = await get(`sessions/${encodeURIComponent(id)}`);
	const { connection, ephemerals, watched } = session;
	const paths = table(ephemerals.items, [["Path", (path) => znodeLink(path), "wide"]]);
	return stack(
		pageHeading(`Session ${session.id}`),
		connection
			? connectionCard(connection)
			: card("Connection", [], notice("It is not connected to this server", "Only the member that it is connected to knows its watches.")),
		columns(
			card(
				"Ephemerals",
				[],
				ephemerals.items.length > 0 ? paths : notice("No ephemerals to show"),
				listFooter(ephemerals, "you may not read the znode, or one above it"),
			),
			connection && card("Watches", [], ...watchedPaths(watched)),
		),
	);
}

/** @type {import("./main.js").Page} */
export function sessionsPage({ id, after = "" }) {
	return id ? oneSession(id) : allSessions(after);
}
