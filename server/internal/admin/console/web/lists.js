// What stands above and below a list that is not all there.

import { html } from "./dom.js";
import { count } from "./format.js";
import { field, footer, notice } from "./parts.js";
import { currentRoute, FIRST_PAGE, href } from "./route.js";

/**
 * @import {List, Neighbours} from "./shapes.js"
 * @typedef {[after: keyof FIRST_PAGE, upTo: keyof FIRST_PAGE]} Cursors The parts of the query that say where a list's page begins or ends.
 */

/**
 * The links to a list's other pages, where there are such.
 * @param {Neighbours} neighbours
 * @param {Cursors} cursors
 */
export function pageLinks({ previous, next }, [after, upTo] = ["after", "upTo"]) {
	const { page, query } = currentRoute();
	/** @param {string} label */
	const link = (label, from = "", to = "") =>
		html("a", { class: "button", id: `${label.toLowerCase()}-${after}`, href: href(page, { ...query, [after]: from, [upTo]: to }) }, label);
	return [previous && link("First"), previous && link("Previous", "", previous), next && link("Next", next)];
}

/**
 * @param {List<unknown>} list
 * @param {string} whyHidden
 * @param {Cursors} [cursors]
 */
export function listFooter(list, whyHidden, cursors) {
	return footer(
		...pageLinks(list, cursors),
		list.more > 0 && html("span", {}, `${count(list.more)} more.`),
		list.hidden > 0 && html("span", {}, `${count(list.hidden)} hidden: ${whyHidden}.`),
	);
}

/** Is for a page that a search or a filter has left empty, since the server looks through only so much for each. */
export function noneHere() {
	return notice("None on this page", "The search goes on in the other pages.");
}

/** @param {string} label */
export function searchField(label) {
	const { page, query } = currentRoute();
	return field("search", label, query.search ?? "", (search) => href(page, { ...query, ...FIRST_PAGE, search }));
}
