// What stands below a list that is not all there.

import { html } from "./dom.js";
import { count } from "./format.js";
import { footer } from "./parts.js";
import { currentRoute, href } from "./route.js";

/** @import {List} from "./shapes.js" */

/**
 * The links to a list's first page and its next, where there are such.
 * @param {string | false | undefined} next What the next begins after.
 */
export function pageLinks(next) {
	const { page, query } = currentRoute();
	/**
	 * @param {string} label
	 * @param {string} after
	 */
	const link = (label, after) => html("a", { class: "button", id: label.toLowerCase(), href: href(page, { ...query, after }) }, label);
	return [query.after && link("First", ""), next && link("Next", next)];
}

/**
 * @template T
 * @param {List<T>} list
 * @param {string} whyHidden
 * @param {(item: T) => string} [cursor] For a list that has pages.
 */
export function listFooter(list, whyHidden, cursor) {
	const last = list.items.at(-1);
	return footer(
		...(cursor ? pageLinks(last && list.more > 0 && cursor(last)) : []),
		list.more > 0 && html("span", {}, `${count(list.more)} more.`),
		list.hidden > 0 && html("span", {}, `${count(list.hidden)} hidden: ${whyHidden}.`),
	);
}
