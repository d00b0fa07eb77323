// The browser of znodes.

import { get } from "./api.js";
import { html } from "./dom.js";
import { bytes, count, duration, moment } from "./format.js";
import { listFooter } from "./lists.js";
import { literal } from "./literal.js";
import {
	badge,
	card,
	code,
	columns,
	field,
	notice,
	pageHeading,
	refusedCard,
	sessionLink,
	stack,
	table,
	terms,
	znodeLink,
} from "./parts.js";
import { href } from "./route.js";
import { valueCard } from "./value.js";

/** @import {Child, List, Znode} from "./shapes.js" */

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
	const root = html("a", { href: href("znodes"), "aria-label": "The root", class: "root" }, "/");
	return html("span", { class: "crumbs" }, root, ...links);
}

/**
 * @param {Znode} znode
 * @param {List<Child>} children
 * @param {string} prefix
 */
function childrenCard({ path, stat }, children, prefix) {
	if (stat.numChildren === 0) {
		return card("Children", [], notice("No children"));
	}
	const rows = table(children.items, [
		["Name", ({ name }) => znodeLink(cleanPath(`${path}/${name}`), name), "wide"],
		["", ({ mode }) => mode !== "persistent" && badge(mode, "info")],
		["Data", ({ dataLength }) => bytes(dataLength), "number"],
		["Children", ({ numChildren }) => count(numChildren), "number"],
	]);
	return card(
		"Children",
		[field("prefix", "Names that begin with", prefix, (prefix) => href("znodes", { path, prefix }))],
		children.items.length > 0 ? rows : notice("No children to show"),
		listFooter(children, "not readable by you", ({ name }) => name),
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
			Owner: stat.ephemeralOwner && sessionLink(stat.ephemeralOwner),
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

/** @type {import("./main.js").Page} */
export async function znodesPage({ path: typed = "/", prefix = "", after = "" }) {
	const path = cleanPath(typed);
	const body = await Promise.all([get("znode", { path }), get("znode/children", { path, prefix, after })]).then(
		([znode, children]) => columns(childrenCard(znode, children, prefix), stack(valueCard(znode), statCard(znode), aclCard(znode))),
		refusedCard,
	);
	const jump = field("path", "Go to a path", "", (typed) => href("znodes", { path: cleanPath(typed.trim()) }));
	return stack(pageHeading(crumbs(path), jump), body);
}
