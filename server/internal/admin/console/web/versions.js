// A znode's history.

import { getSlowly } from "./api.js";
import { html } from "./dom.js";
import { exactBytes, moment, sentence } from "./format.js";
import { noneHere, pageLinks, searchField } from "./lists.js";
import { literal, literalPath } from "./literal.js";
import { badge, card, choice, code, footer, muted, notice } from "./parts.js";
import { pastLink, pastRefusedCard } from "./past.js";
import { withProgress } from "./progress.js";
import { href } from "./route.js";

/** @import {Access, DataChange, Version, Versions} from "./shapes.js" */

const PAGE = "50";

/** @type {Record<string, [label: string, tone: string]>} */
const OPERATIONS = { create: ["created", "good"], delete: ["deleted", "bad"], setACL: ["ACL set", "warn"] };

/** @type {Record<string, string>} */
const WITHIN = { multi: "in a multi", close: "as its session ended" };

/** @type {Record<string, string>} */
const LINES = { "+": "good", "-": "bad", "@": "muted" };

/** @param {string[]} lines Each begins with its mark. */
function diff(lines) {
	const shown = lines.map((line) => html("div", { class: LINES[line.charAt(0)] ?? "" }, literal(line)));
	return html("div", { class: "value diff", tabindex: 0 }, ...shown);
}

/**
 * @param {Version} version
 * @param {DataChange} data
 */
function dataChange({ operation }, { length, form, diff: lines, hasBefore, isCut }) {
	const notes = [
		operation !== "delete" && `${exactBytes(length)}.`,
		form === "json" && lines.length > 0 && "The JSON is indented.",
		hasBefore && !isCut && lines.length === 0 && operation === "setData" && "The data is as it was.",
		!hasBefore && "What it held before is not among the versions that were read.",
		isCut && "Only the start is shown. The tree at that point has it all.",
	];
	const isOneHunk = lines.filter((line) => line.startsWith("@")).length === 1 && /^@@ -[01]\b/.test(lines[0] ?? "");
	return [lines.length > 0 && diff(isOneHunk ? lines.slice(1) : lines), muted(notes.filter(Boolean).join(" "))];
}

/**
 * @param {Access[]} after
 * @param {Access[]} before
 */
function aclChange(after, before) {
	/** @param {Access} entry */
	const text = ({ scheme, id, permissions }) => `${scheme}:${id} may ${permissions.join(", ") || "nothing"}`;
	const [old, current] = [new Set(before.map(text)), new Set(after.map(text))];
	return diff([...new Set([...old, ...current])].map((line) => `${current.has(line) ? (old.has(line) ? " " : "+") : "-"}${line}`));
}

/** @param {Version} version */
function author({ author, session, within }) {
	const who = [
		author?.role === "server" && "the server",
		author?.role === "operator" && "an operator",
		...(author?.users ?? []).map((user) => literal(user)),
		author?.partial && "and others",
		author?.address && code(author.address),
		session && muted("session ", code(session)),
		WITHIN[within] && muted(WITHIN[within]),
	];
	return html("div", { class: "tools author" }, ...who.map((part) => part && html("span", {}, part)));
}

/**
 * @param {string} path
 * @param {Version} version
 */
function entry(path, version) {
	const { operation, data, acl, zxid, before } = version;
	const isChild = version.path !== path;
	const [label, tone] = isChild ? ["child deleted", "bad"] : (OPERATIONS[operation] ?? ["data set", "info"]);
	const isOpen = acl?.length === 1 && acl[0]?.scheme === "world" && acl[0].permissions.length === 5;
	return html(
		"li",
		{},
		html(
			"div",
			{ class: "tools" },
			badge(label, tone),
			isChild && pastLink(version.path, before, literalPath(version.path.slice(version.path.lastIndexOf("/") + 1))),
			html("time", {}, moment(version.time)),
			pastLink(path, zxid),
			operation !== "create" && pastLink(path, before, "Just before"),
		),
		author(version),
		...(data ? dataChange(version, data) : []),
		acl && !(operation === "create" && isOpen) && aclChange(acl, version.aclBefore ?? []),
		operation === "setACL" && !version.aclBefore && muted("The ACL before is not among the versions that were read."),
	);
}

/** @param {Versions} versions */
function ending({ end, reached, damage }) {
	const reasons = {
		window: `The bucket has nothing before this. Its log begins after ${reached}.`,
		gap: `The bucket lacks some transactions up to ${reached}, so versions may be missing here. Next goes on before them.`,
		damage: `Some transactions up to ${reached} cannot be read. ${sentence(damage ?? "")}`,
	};
	return end !== "limit" && html("span", { class: end === "window" ? "" : "caution" }, reasons[end]);
}

/**
 * @param {{path: string, at: string, kind: string, search: string, after: string, upTo: string}} query
 * @param {AbortSignal} signal
 */
export function historyCard({ path, at, kind, search, after, upTo }, signal) {
	/** @param {Versions} versions */
	const show = (versions) => {
		const { items, previous, next, unshippedAfter } = versions;
		const none = search && (previous || next) ? noneHere() : notice("No changes to show");
		return card(
			"History",
			[choice("Changes", "kind", kind, ["all", "own", "children"]), searchField("Search data and authors")],
			unshippedAfter && footer(`The bucket ends at ${unshippedAfter}. This server has later writes, which are not listed yet.`),
			items.length > 0 ? html("ol", { class: "versions" }, ...items.map((version) => entry(path, version))) : none,
			footer(...pageLinks(versions), ending(versions)),
		);
	};
	return withProgress("Reading the history", href("znodes", { path, at }), (tell) =>
		getSlowly("znode/history", { path, at, kind, search, after, upTo, limit: PAGE }, signal, tell).then(show, (error) =>
			pastRefusedCard(error, path, at),
		),
	);
}
