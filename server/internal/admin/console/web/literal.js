// Shows a client's text as it is, with nothing in it hidden or reordered.

import { html } from "./dom.js";

/** Runs of controls, bidi marks, invisible characters and odd spaces. */
const UNSEEN = /(?:(?![ \t\n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}])+/u.source;
const UNSEEN_IN_TEXT = new RegExp(`(${UNSEEN})`, "u");
/** In a name, spaces at either end cannot be seen either. */
const UNSEEN_IN_NAME = new RegExp(`(^ | $|${UNSEEN})`, "u");

/** @param {string} character */
function escaped(character) {
	const hex = (character.codePointAt(0) ?? 0).toString(16);
	return hex.length > 4 ? `\\u{${hex}}` : `\\u${hex.padStart(4, "0")}`;
}

/**
 * An escape has a colour of its own, so that text cannot pass for one.
 * @param {string} text
 */
export function literal(text, unseen = UNSEEN_IN_TEXT) {
	const shown = html("code", { class: "literal", dir: "ltr" });
	for (const [i, part] of text.split(unseen).entries()) {
		shown.append(i % 2 === 0 ? part : html("span", { class: "escape" }, Array.from(part, escaped).join("")));
	}
	return shown;
}

/**
 * Sets each name apart, or two that read from right to left would change places.
 * @param {string} path
 */
export function literalPath(path) {
	const shown = literal("");
	for (const [i, name] of path.split("/").entries()) {
		shown.append(i > 0 ? "/" : "", /^[!-~]*$/.test(name) ? name : literal(name, UNSEEN_IN_NAME));
	}
	shown.normalize();
	return shown;
}
