// What stands below a list that is not all there.

import { html } from "./dom.js";
import { count } from "./format.js";
import { footer } from "./parts.js";
import { currentRoute, href } from "./route.js";

/** @import {List} from "./shapes.js" */

/**
 * @template T
 * @param {List<T>} list
 * @param {string} whyHidden
 * @param {(item: T) => string} [cursor] For a list that has pages.
 */
export function listFooter(list, whyHidden, cursor) {
	const { page, query } = currentRoute();
	const last = list.items.at(-1);
	/**
	 * @param {string} label
	 * @param {string} after
	 */
	const link = (label, after) => html("a", { class: "button", id: label.toLowerCase(), href: href(page, { ...query, after }) }, label);
	return footer(
		cursor && query.after && link("First", ""),
		cursor && last && list.more > 0 && link("Next", cursor(last)),
		list.more > 0 && html("span", {}, `${count(list.more)} more.`),
		list.hidden > 0 && html("span", {}, `${count(list.hidden)} hidden: ${whyHidden}.`),
	);
}
