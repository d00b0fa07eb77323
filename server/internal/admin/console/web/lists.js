// What stands above and below a list that is not all there.

import { html } from "./dom.js";
import { count } from "./format.js";
import { field, footer } from "./parts.js";
import { currentRoute, FIRST_PAGE, href } from "./route.js";

/** @import {List} from "./shapes.js" */

/**
 * The server's cursors lead only forwards, so this has the way back: from each page that has been offered, to the one before.
 * @type {Map<string, string>}
 */
const trail = new Map();

/**
 * Returns the cursor of the page before, and keeps it for a reload. So only addresses that the tab has been to are stored.
 * @param {string} key
 */
function stepBack(key) {
	const previous = trail.get(key);
	try {
		if (previous !== undefined) {
			sessionStorage.setItem(key, previous);
		}
		return sessionStorage.getItem(key) ?? undefined;
	} catch {
		return previous; // The browser's storage is full, or turned off.
	}
}

/**
 * The links to a list's other pages, where there are such.
 * @param {string} next What the next begins after.
 * @param {keyof FIRST_PAGE} name The part of the query that has the list's cursor.
 */
export function pageLinks(next, name = "after") {
	const { page, query } = currentRoute();
	const current = query[name] ?? "";
	/** @param {string} cursor */
	const key = (cursor) => JSON.stringify([name, cursor, href(page, { ...query, ...FIRST_PAGE })]);
	/**
	 * @param {string} label
	 * @param {string} cursor
	 */
	const link = (label, cursor) =>
		html("a", { class: "button", id: `${label.toLowerCase()}-${name}`, href: href(page, { ...query, [name]: cursor }) }, label);
	const previous = current ? stepBack(key(current)) : undefined;
	if (next) {
		trail.set(key(next), current);
	}
	return [current && link("First", ""), previous !== undefined && link("Previous", previous), next && link("Next", next)];
}

/**
 * @param {List<unknown>} list
 * @param {string} whyHidden
 * @param {keyof FIRST_PAGE} [name]
 */
export function listFooter(list, whyHidden, name) {
	return footer(
		...pageLinks(list.next, name),
		list.more > 0 && html("span", {}, `${count(list.more)} more.`),
		list.hidden > 0 && html("span", {}, `${count(list.hidden)} hidden: ${whyHidden}.`),
	);
}

/** @param {string} label */
export function searchField(label) {
	const { page, query } = currentRoute();
	return field("search", label, query.search ?? "", (search) => href(page, { ...query, ...FIRST_PAGE, search }));
}
