// The paths that this server's clients watch, and the sessions of all members that watch one.

import { get } from "./api.js";
import { html } from "./dom.js";
import { count } from "./format.js";
import { listFooter, searchField } from "./lists.js";
import { literalPath } from "./literal.js";
import { badge, card, code, muted, notice, pageHeading, sessionLink, skipped, stack, table, znodeLink } from "./parts.js";
import { href } from "./route.js";

/**
 * @import {Column} from "./parts.js"
 * @import {List, Watched} from "./shapes.js"
 */

/** @type {Column<{kinds: string[]}>} */
const KINDS = ["Kind", ({ kinds }) => html("span", {}, ...kinds.flatMap((kind) => [badge(kind), " "]))];

/**
 * @param {List<Watched>} list
 * @param {import("./lists.js").Cursors} cursors
 * @param {Column<Watched>[]} moreColumns
 */
export function watchedPaths(list, cursors, ...moreColumns) {
	/** @param {Watched} watched */
	const link = ({ path }) => html("a", { href: href("watches", { path }) }, literalPath(path));
	return [
		list.items.length === 0 ? notice("No watches to show") : table(list.items, [["Path", link, "wide"], KINDS, ...moreColumns]),
		listFooter(list, "you may not read the znode, or one above it", cursors),
	];
}

/** @param {{path: string, search: string, after: string, upTo: string}} query */
async function watchers(query) {
	const list = await get("watches/sessions", query);
	const sessions = table(list.items, [
		["Session", ({ id }) => sessionLink(id)],
		["Member", ({ member }) => String(member ?? "–")],
		["Client", ({ client }) => code(client), "wide"],
		KINDS,
	]);
	return stack(
		pageHeading(
			html("span", {}, "Watchers of ", html("span", { class: "crumbs" }, znodeLink(query.path))),
			searchField("Search ids and addresses"),
		),
		card(
			"On all members",
			[],
			list.items.length > 0 ? sessions : notice("No sessions to show"),
			...(list.skipped ?? []).map(skipped),
			listFooter(list, ""),
		),
	);
}

/** @type {import("./main.js").Page} */
export async function watchesPage({ path, search = "", after = "", upTo = "" }) {
	if (path) {
		return watchers({ path, search, after, upTo });
	}
	const list = await get("watches", { search, after, upTo });
	const paths = watchedPaths(list, ["after", "upTo"], ["Sessions", ({ sessions }) => count(sessions), "number"]);
	return stack(
		pageHeading("Watches", searchField("Search the paths")),
		card("On this server", [muted("The most watched first")], ...paths),
	);
}
