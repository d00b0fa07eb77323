// The paths that this server's clients watch.

import { get } from "./api.js";
import { html } from "./dom.js";
import { count } from "./format.js";
import { listFooter } from "./lists.js";
import { badge, card, field, muted, notice, pageHeading, stack, table, znodeLink } from "./parts.js";
import { href } from "./route.js";

/**
 * @import {Column} from "./parts.js"
 * @import {List, Watched} from "./shapes.js"
 */

/**
 * @param {List<Watched>} list
 * @param {Column<Watched>[]} moreColumns
 */
export function watchedPaths(list, ...moreColumns) {
	return [
		list.items.length === 0
			? notice("No watches to show")
			: table(list.items, [
					["Path", ({ path }) => znodeLink(path), "wide"],
					["Kind", ({ kinds }) => html("span", {}, ...kinds.flatMap((kind) => [badge(kind), " "]))],
					...moreColumns,
				]),
		listFooter(list, "the znode does not exist, or you may not read it or one above it"),
	];
}

/** @type {import("./main.js").Page} */
export async function watchesPage({ prefix = "" }) {
	const list = await get("watches", { prefix });
	const paths = watchedPaths(list, ["Sessions", ({ sessions }) => count(sessions), "number"]);
	return stack(
		pageHeading(
			"Watches",
			field("prefix", "Paths that begin with", prefix, (prefix) => href("watches", { prefix })),
		),
		card("On this server", [muted("The most watched first")], ...paths),
	);
}
