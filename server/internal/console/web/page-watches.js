// The paths that this server's clients watch.

import { get } from "./api.js";
import { html } from "./dom.js";
import { count } from "./format.js";
import { listFooter } from "./lists.js";
import { badge, card, field, muted, notice, pageHeading, stack, table, znodeLink } from "./parts.js";
import { href } from "./route.js";

/** @import {List, Watched} from "./shapes.js" */

/** @param {List<Watched>} list */
export function watchedPaths(list) {
	return [
		list.items.length === 0
			? notice("No watches to show")
			: table(list.items, [
					["Path", ({ path }) => znodeLink(path), "wide"],
					["Kind", ({ kinds }) => html("span", {}, ...kinds.flatMap((kind) => [badge(kind), " "]))],
					["Sessions", ({ sessions }) => count(sessions), "number"],
				]),
		listFooter(list, "the znode does not exist, or you may not read it or one above it"),
	];
}

/** @type {import("./main.js").Page} */
export async function watchesPage({ prefix = "" }) {
	const list = await get("watches", { prefix });
	return stack(
		pageHeading(
			"Watches",
			field("prefix", "Paths that begin with", prefix, (prefix) => href("watches", { prefix })),
		),
		card("On this server", [muted("The most watched first")], ...watchedPaths(list)),
	);
}
