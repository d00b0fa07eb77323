// The table of members.

import { html } from "./dom.js";
import { count } from "./format.js";
import { badge, card, code, footer, muted, table } from "./parts.js";

/** @import {Ensemble, Member} from "./shapes.js" */

/** @type {Record<string, string>} */
const TONES = { leader: "good", standalone: "good", follower: "info", observer: "info", "read-only": "warn", waiting: "warn", down: "bad" };

/** @param {string} role */
export function roleBadge(role) {
	return badge(role, TONES[role]);
}

/** @param {Member} member */
export function memberName({ id }) {
	return id === undefined ? "Server" : `Server ${id}`;
}

/**
 * @param {Ensemble} ensemble
 * @param {number | undefined} self
 */
export function ensembleCard({ members, leader }, self) {
	const serving = members.filter((m) => m.zxid !== undefined).length;
	/** @param {Member} m */
	const remark = (m) => (m.id === self ? "(this one)" : m.id === leader && m.role !== "leader" && "(this one's leader)");
	return card(
		"Ensemble",
		[muted(`${serving} of ${members.length} serving`)],
		table(members, [
			["Member", (m) => html("span", {}, memberName(m), " ", muted(remark(m)))],
			["Role", (m) => roleBadge(m.role)],
			["Address", (m) => code(m.address)],
			["Zxid", (m) => code(m.zxid)],
			["Lag", (m) => count(m.lag), "number"],
			["Znodes", (m) => count(m.znodes), "number"],
			["Connections", (m) => count(m.connections), "number"],
			["Version", (m) => muted(m.version ?? "–"), "number"],
		]),
		...members.map((m) => m.problem && footer(`${memberName(m)}: ${m.problem}`)),
	);
}
