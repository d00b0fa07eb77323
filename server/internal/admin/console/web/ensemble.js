// The table of members.

import { html } from "./dom.js";
import { count } from "./format.js";
import { badge, card, code, footer, muted, table } from "./parts.js";

/** @import {Ensemble, Member} from "./shapes.js" */

/** @type {Record<string, string>} */
const TONES = {
	leader: "good",
	standalone: "good",
	follower: "info",
	observer: "info",
	replica: "info",
	"read-only": "warn",
	waiting: "warn",
	down: "bad",
};

/** @param {string} role */
export function roleBadge(role) {
	return badge(role, TONES[role]);
}

/** @param {Member} member */
export function memberName({ id }) {
	return id === undefined ? "Server" : `Server ${id}`;
}

/**
 * Leads to the same page of that member's console.
 * @param {Member} member
 */
export function consoleLink(member, page = location.hash) {
	return member.console ? html("a", { href: member.console + page }, memberName(member)) : memberName(member);
}

/** @param {Ensemble | undefined} ensemble */
export function otherConsoles(ensemble) {
	const others = ensemble?.members.filter((m) => m.console && new URL(m.console).host !== location.host) ?? [];
	const links = others.map((m) => consoleLink(m));
	return others.length > 0 && ensemble?.members.length !== 1 && card("Other consoles", [], footer(...links));
}

/**
 * @param {Ensemble} ensemble
 * @param {number | undefined} self
 */
export function ensembleCard({ members, leader }, self) {
	const serving = members.filter((m) => m.zxid !== undefined && !m.drained).length;
	/** @param {Member} m */
	const remark = (m) => (m.id === self ? "(this one)" : m.id === leader && m.role !== "leader" && "(this one's leader)");
	return card(
		"Ensemble",
		[muted(`${serving} of ${members.length} serving`)],
		table(members, [
			["Member", (m) => html("span", {}, m.id === self ? memberName(m) : consoleLink(m), " ", muted(remark(m)))],
			["Role", (m) => html("span", {}, roleBadge(m.role), " ", m.drained && badge("drained", "warn"))],
			["Address", (m) => code(m.address)],
			["Zxid", (m) => code(m.zxid)],
			["Lag", (m) => count(m.lag), "number"],
			["Znodes", (m) => count(m.znodes), "number"],
			["Connections", (m) => count(m.connections), "number"],
			["Version", (m) => muted(m.version ?? "–"), "number"],
		]),
		...members.map((m) => m.problem && footer(html("span", { class: "caution" }, `${memberName(m)}: ${m.problem}`))),
	);
}
