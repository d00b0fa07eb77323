// What the pages of the past share.

import { Refusal } from "./api.js";
import { html } from "./dom.js";
import { count, moment, sentence } from "./format.js";
import { code, footer, refused, refusedCard } from "./parts.js";
import { href } from "./route.js";

/** @import {PastPoint} from "./shapes.js" */

/**
 * @param {string} path
 * @param {string} at A zxid or a time.
 * @param {import("./dom.js").Content} label
 */
export function pastLink(path, at, label = code(at)) {
	return html("a", { href: href("znodes", { path, at }) }, label);
}

/**
 * Makes a link of each zxid in the server's words, but for the one that was asked for.
 * @param {string} message
 * @param {string} path
 * @param {string} asked
 */
function withPastLinks(message, path, asked) {
	const parts = sentence(message).split(/(?<=^| )(0x[0-9a-f]+)\b/);
	return html("span", {}, ...parts.map((part, i) => (i % 2 === 0 || part === asked.trim().toLowerCase() ? part : pastLink(path, part))));
}

/**
 * @param {string} path
 * @param {string} at
 * @param {PastPoint} [point]
 */
export function pastBanner(path, at, point) {
	return html(
		"div",
		{ class: "banner past tools", role: "status" },
		html("strong", {}, "You are looking at the past"),
		html("span", {}, code(at), point && ` · ${moment(point.time)} · timeline ${point.timeline} · ${count(point.znodes)} znodes`),
		point?.mayLag && html("span", {}, "The bucket ends here, and this server has later writes."),
		...(point?.notes ?? []).map((note) => withPastLinks(note, path, at)),
		html("a", { class: "button", id: "present", href: href("znodes", { path }) }, "Back to the present"),
	);
}

/** @param {Refusal} refusal */
function superuserCard(refusal) {
	const steps = html(
		"ol",
		{ class: "steps" },
		html("li", {}, "Print a hash with ", code("printf %s USER:PASSWORD | openssl sha1 -binary | base64")),
		html("li", {}, "Add ", code("DigestAuthenticationProvider.superDigest=USER:HASH"), " to the settings, and restart the server."),
		html("li", {}, "Sign in here with that user and password."),
	);
	return html("div", { class: "card", role: "alert" }, refused(refusal), footer(steps));
}

/**
 * Explains why the past cannot be shown. The points that the server names become links.
 * @param {unknown} error
 * @param {string} path
 * @param {string} asked
 */
export function pastRefusedCard(error, path, asked) {
	if (error instanceof Refusal && error.code === "not-super") {
		return superuserCard(error);
	}
	if (!(error instanceof Refusal) || error.code !== "no-point") {
		return refusedCard(error);
	}
	return html("div", { class: "card", role: "alert" }, refused(error, withPastLinks(error.message, path, asked)));
}
