// The pieces that pages are made of.

import { Refusal } from "./api.js";
import { html } from "./dom.js";
import { sentence } from "./format.js";
import { literalPath } from "./literal.js";
import { currentPoint, currentRoute, FIRST_PAGE, go, href, reload } from "./route.js";

/** @import {Content} from "./dom.js" */

/** @param {Content[]} parts */
export function stack(...parts) {
	return html("div", { class: "stack" }, ...parts);
}

/** @param {Content[]} parts */
export function columns(...parts) {
	return html("div", { class: "columns" }, ...parts);
}

/** @param {Content[]} parts */
export function muted(...parts) {
	return html("span", { class: "muted" }, ...parts);
}

/** @param {string | undefined} text */
export function code(text) {
	return text === undefined ? "–" : html("code", {}, text);
}

/**
 * @param {string} text
 * @param {string} [tone] "good", "info", "warn" or "bad".
 */
export function badge(text, tone = "") {
	return html("span", { class: `badge ${tone}` }, text);
}

/**
 * @param {string} label
 * @param {() => void} action
 */
export function button(label, action) {
	const element = html("button", { type: "button", id: label.toLowerCase() }, label);
	element.addEventListener("click", action);
	return element;
}

/**
 * The top of a page that is read once.
 * @param {Content} title
 * @param {Content[]} tools
 */
export function pageHeading(title, ...tools) {
	return html("div", { class: "heading" }, html("h1", {}, title), ...tools, button("Refresh", reload));
}

/**
 * @param {string} title
 * @param {Content[]} aside
 * @param {Content[]} body
 */
export function card(title, aside, ...body) {
	const heading = html("div", { class: "heading" }, html("h2", {}, title), ...aside);
	return html("section", { class: "card", "aria-label": title }, heading, ...body);
}

/** @param {Content[]} parts */
export function footer(...parts) {
	return parts.some(Boolean) && html("div", { class: "footer tools muted" }, ...parts);
}

/**
 * @param {"facts" | "tiles"} style
 * @param {Record<string, Content>} values Those that are absent are left out.
 */
export function terms(style, values) {
	const pairs = Object.entries(values).filter(([, value]) => value);
	return html("dl", { class: style }, ...pairs.map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))));
}

/**
 * @template Row
 * @typedef {[heading: string, cell: (row: Row) => Content, style?: "number" | "wide" | "wraps"]} Column
 */

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} layout
 */
export function table(rows, layout) {
	const headings = layout.map(([heading, , style = ""]) => html("th", { scope: "col", class: style }, heading));
	/** @param {Row} row */
	const line = (row) => html("tr", {}, ...layout.map(([, cell, style = ""]) => html("td", { class: style }, cell(row))));
	const body = html("tbody", {}, ...rows.map(line));
	return html("div", { class: "scrolls" }, html("table", {}, html("thead", {}, html("tr", {}, ...headings)), body));
}

/**
 * A field that leads to another address.
 * @param {string} id
 * @param {string} label
 * @param {string} value
 * @param {(value: string) => string} destination
 */
export function field(id, label, value, destination) {
	const input = html("input", { id, value, placeholder: label, "aria-label": label, autocomplete: "off", spellcheck: "false" });
	const form = html("form", {}, input);
	form.addEventListener("submit", (event) => {
		event.preventDefault();
		go(destination(input.value));
	});
	return form;
}

/**
 * Links that each give one value to a part of the query, and lead to its first page.
 * @param {string} label
 * @param {string} name
 * @param {string} current
 * @param {string[]} values
 */
export function choice(label, name, current, values) {
	const { page, query } = currentRoute();
	/** @param {string} value */
	const link = (value) =>
		html(
			"a",
			{
				class: "button",
				id: `${name}-${value}`,
				href: href(page, { ...query, ...FIRST_PAGE, [name]: value }),
				"aria-current": String(value === current),
			},
			value,
		);
	return html("div", { class: "tools" }, muted(label), ...values.map(link));
}

/**
 * It stays at the page's point in time.
 * @param {string} path
 */
export function znodeLink(path, label = path) {
	return html("a", { href: href("znodes", { path, at: currentPoint() }) }, literalPath(label));
}

/** @param {string} id */
export function sessionLink(id) {
	return html("a", { href: href("sessions", { id }) }, code(id));
}

/**
 * Stands where there is nothing to show.
 * @param {string} title
 * @param {Content} detail
 */
export function notice(title, detail = "", tone = "") {
	return html("div", { class: `notice ${tone}` }, html("strong", {}, title), detail && html("p", { class: "muted" }, detail));
}

/** @type {Record<string, [title: string, tone?: string]>} */
const REFUSALS = {
	gone: ["The server does not answer", "bad"],
	"not-serving": ["The server is not serving", "warn"],
	"not-admitted": ["You could not connect as a client", "warn"],
	"unknown-host": ["This host name is not allowed", "warn"],
	"no-bucket": ["There is no bucket"],
	"bucket-failed": ["The bucket cannot be read", "bad"],
	"other-cluster": ["The bucket holds another cluster's history", "bad"],
	"not-super": ["Only a superuser may see the past", "warn"],
	"no-point": ["The bucket does not have that point", "warn"],
	"too-large": ["That tree is too large for this server", "warn"],
	"too-slow": ["That takes too long", "warn"],
	"no-session": ["There is no such session"],
	"no-node": ["There is no such znode"],
	"no-auth": ["You may not read this znode", "warn"],
};

/**
 * Explains a refusal. Any other error is a bug, and goes on.
 * @param {unknown} error
 * @param {Content} [detail] In place of its message.
 */
export function refused(error, detail) {
	if (!(error instanceof Refusal)) {
		throw error;
	}
	const [title, tone] = REFUSALS[error.code] ?? ["The server refused that", "bad"];
	return notice(title, detail ?? sentence(error.message), tone);
}

/** @param {import("./shapes.js").Source} member */
export function skipped({ id, address, problem }) {
	return problem && notice(`Server ${id} is skipped`, `${address ?? "No address"}: ${sentence(problem)}`, "warn");
}

/** @param {unknown} error */
export function refusedCard(error) {
	return html("div", { class: "card", role: "alert" }, refused(error));
}
