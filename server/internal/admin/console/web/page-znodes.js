// The browser of znodes.

import { get, getSlowly } from "./api.js";
import { html } from "./dom.js";
import { count, duration, exactBytes, moment } from "./format.js";
import { listFooter, noneHere, pageLinks, searchField } from "./lists.js";
import { literal } from "./literal.js";
import {
	badge,
	card,
	choice,
	code,
	columns,
	field,
	footer,
	muted,
	notice,
	pageHeading,
	refusedCard,
	sessionLink,
	stack,
	table,
	terms,
	znodeLink,
} from "./parts.js";
import { pastBanner, pastRefusedCard } from "./past.js";
import { withProgress } from "./progress.js";
import { currentPoint, currentRoute, href } from "./route.js";
import { valueCard } from "./value.js";
import { historyCard } from "./versions.js";

/** @import {Child, Znode} from "./shapes.js" */

/** Of a deeper path, the names above these are one link. */
const MAX_CRUMBS = 32;

/**
 * Repairs the slashes of a path that was typed.
 * @param {string} typed
 */
function cleanPath(typed) {
	return `/${typed.split("/").filter(Boolean).join("/")}`;
}

/** @param {string} path */
function crumbs(path) {
	const names = path.split("/").filter(Boolean);
	if (names.length > MAX_CRUMBS) {
		names.unshift(names.splice(0, names.length - MAX_CRUMBS).join("/"));
	}
	const links = names.flatMap((name, i) => [i > 0 && "/", znodeLink(`/${names.slice(0, i + 1).join("/")}`, name)]);
	const root = html("a", { href: href("znodes", { at: currentPoint() }), "aria-label": "The root", class: "root" }, "/");
	return html("span", { class: "crumbs" }, root, ...links);
}

/** @typedef {{path: string, at: string, view: string, kind: string, order: string, search: string, after: string, upTo: string}} Query */

/** @param {Query} query */
function listChoices({ view, kind, order }) {
	return html(
		"div",
		{ class: "heading" },
		choice("List", "view", view, ["children", "subtree"]),
		choice("Kind", "kind", kind, ["all", "persistent", "ephemeral"]),
		view !== "subtree" && choice("Order", "order", order, ["sequence", "name"]),
	);
}

/**
 * @param {string} path
 * @param {Child[]} znodes Their names are from path on.
 * @param {string} heading
 */
function znodeTable(path, znodes, heading) {
	return table(znodes, [
		[heading, ({ name }) => znodeLink(cleanPath(`${path}/${name}`), name), "wide"],
		["", ({ mode }) => mode !== "persistent" && badge(mode, "info")],
		["Data", ({ dataLength }) => exactBytes(dataLength), "number"],
		["Children", ({ numChildren }) => count(numChildren), "number"],
	]);
}

/** @param {Query} query */
async function childrenCard(query) {
	const { path, at, kind, order, search, after, upTo } = query;
	const children = await get("znode/children", { path, at, kind, order, search, after, upTo });
	return card(
		"Children",
		[searchField("Search the names")],
		listChoices(query),
		children.items.length > 0 ? znodeTable(path, children.items, "Name") : notice("No children to show"),
		listFooter(children, "not readable by you"),
	);
}

/** @param {Query} query */
async function subtreeCard(query) {
	const { path, at, kind, search, after, upTo } = query;
	const { items, previous, next, total, hidden } = await get("znode/descendants", { path, at, kind, search, after, upTo });
	const none = previous || next ? noneHere() : notice("No znodes to show");
	return card(
		"Subtree",
		[muted(`${count(total)} below, of all kinds`), searchField("Search the names")],
		listChoices(query),
		items.length > 0 ? znodeTable(path, items, "Path") : none,
		footer(...pageLinks({ previous, next }), hidden > 0 && html("span", {}, `${count(hidden)} hidden here: not readable by you.`)),
	);
}

/** @param {Znode} znode */
function statCard({ mode, ttlMs, stat }) {
	/**
	 * @param {string} time
	 * @param {string} zxid
	 */
	const when = (time, zxid) => html("span", {}, Date.parse(time) !== 0 && `${moment(time)} `, code(zxid)); // The root has no times.
	return card(
		"Stat",
		[badge(mode, mode === "persistent" ? "" : "info")],
		terms("facts", {
			Created: when(stat.ctime, stat.czxid),
			Modified: when(stat.mtime, stat.mzxid),
			"Children changed": code(stat.pzxid),
			Children: count(stat.numChildren),
			"Data version": count(stat.version),
			"Children version": count(stat.cversion),
			"ACL version": count(stat.aversion),
			Owner: stat.ephemeralOwner && (currentPoint() ? code : sessionLink)(stat.ephemeralOwner),
			"Time to live": ttlMs !== undefined && duration(ttlMs),
		}),
	);
}

/** @param {Znode} znode */
function aclCard({ acl }) {
	return card(
		"ACL",
		[],
		table(acl, [
			["Who", ({ scheme, id }) => literal(`${scheme}:${id}`), "wide"],
			["May", ({ permissions }) => permissions.join(", ") || "nothing", "wraps"],
		]),
	);
}

/** @param {Query} query */
function znodeCards(query) {
	const listCard = query.view === "subtree" ? subtreeCard : childrenCard;
	return Promise.all([get("znode", { path: query.path, at: query.at }), listCard(query)]).then(
		([znode, list]) =>
			stack(
				valueCard(znode),
				columns(znode.stat.numChildren > 0 ? list : card("Children", [], notice("No children")), stack(statCard(znode), aclCard(znode))),
			),
		refusedCard,
	);
}

/** @param {Query} query */
function heading({ path, at, view }) {
	/**
	 * @param {string} label
	 * @param {string} to
	 */
	const tab = (label, to) => {
		const isCurrent = (to === "history") === (view === "history");
		return html(
			"a",
			{ id: `tab-${label.toLowerCase()}`, href: href("znodes", { path, at, view: to }), "aria-current": String(isCurrent) },
			label,
		);
	};
	return stack(
		pageHeading(
			crumbs(path),
			field("path", "Go to a path", "", (typed) =>
				href("znodes", { path: cleanPath(typed.trimStart()), at, view: view === "history" ? view : "" }),
			),
			field("at", "UTC time or zxid to go to", "", (typed) => href("znodes", { path, at: typed.trim() })),
		),
		html("div", { class: "tabs" }, tab("Znode", ""), tab("History", "history")),
	);
}

/**
 * @param {Query} query
 * @param {AbortSignal} signal
 */
function pastPage(query, signal) {
	const { path } = query;
	return withProgress("Loading the past tree", href("znodes", { path }), async (tell) => {
		try {
			const point = await getSlowly("point", { at: query.at }, signal, tell);
			// "10m ago" would be another point at each click.
			const exact = { ...query, at: point.zxid };
			signal.throwIfAborted();
			history.replaceState(history.state, "", href("znodes", { ...currentRoute().query, at: exact.at }));
			return stack(pastBanner(path, exact.at, point), heading(exact), await znodeCards(exact));
		} catch (error) {
			return signal.aborted ? stack() : stack(heading({ ...query, at: "" }), pastRefusedCard(error, path, query.at));
		}
	});
}

/** @type {import("./main.js").Page} */
export async function znodesPage(
	{ path = "/", at = "", view = "children", kind = "all", order = "sequence", search = "", after = "", upTo = "" },
	signal,
) {
	const query = { path: cleanPath(path), at, view, kind, order, search, after, upTo };
	if (view === "history") {
		return stack(at && pastBanner(query.path, at), heading(query), await historyCard(query, signal));
	}
	return at ? pastPage(query, signal) : stack(heading(query), await znodeCards(query));
}
