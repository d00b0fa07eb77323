// Shows a client's text as it is, with nothing in it hidden or reordered.

import { html } from "./dom.js";

/** Runs of controls, bidi marks, invisible characters and odd spaces. */
const UNPRINTABLE = /((?:(?![ \t\n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}])+)/u;

/** @param {string} character */
function escaped(character) {
	const hex = (character.codePointAt(0) ?? 0).toString(16);
	return hex.length > 4 ? `\\u{${hex}}` : `\\u${hex.padStart(4, "0")}`;
}

/**
 * An escape has a colour of its own, so that text cannot pass for one.
 * @param {string} text
 */
export function literal(text) {
	const shown = html("code", { class: "literal", dir: "ltr" });
	for (const [i, part] of text.split(UNPRINTABLE).entries()) {
		shown.append(i % 2 === 0 ? part : html("span", { class: "escape" }, Array.from(part, escaped).join("")));
	}
	return shown;
}
