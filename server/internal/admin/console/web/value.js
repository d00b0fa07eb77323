// A znode's data, as text or as hex.

import { getData } from "./api.js";
import { html } from "./dom.js";
import { bytes } from "./format.js";
import { literal } from "./literal.js";
import { button, card, footer, muted, notice, refused } from "./parts.js";
import { currentPoint } from "./route.js";

/** @import {Znode} from "./shapes.js" */

const ROW = 16;

/**
 * Returns undefined for what is not UTF-8.
 * @param {Uint8Array} data
 * @param {boolean} isCut It may end inside a character.
 */
function asText(data, isCut) {
	try {
		return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(data, { stream: isCut });
	} catch {
		return undefined;
	}
}

/** @param {Uint8Array} data */
function asHex(data) {
	const rows = [];
	for (let at = 0; at < data.length; at += ROW) {
		const row = Array.from(data.subarray(at, at + ROW));
		const digits = row.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
		const letters = row.map((byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : ".")).join("");
		rows.push(`${at.toString(16).padStart(4, "0")}  ${digits.padEnd(3 * ROW)} ${letters}`);
	}
	return rows.join("\n");
}

/** @param {string} path */
async function download(path) {
	const url = URL.createObjectURL(await getData(path, currentPoint()));
	html("a", { href: url, download: "znode.bin" }).click();
	URL.revokeObjectURL(url);
}

/** @param {Znode} znode */
export function valueCard({ path, preview, stat }) {
	if (!preview) {
		return card("Data", [], notice(preview === null ? "Null" : "Empty"));
	}
	const data = Uint8Array.from(atob(preview), (byte) => byte.charCodeAt(0));
	const isCut = data.length < stat.dataLength;
	const text = asText(data, isCut);
	const shown = html("pre", { class: "value", tabindex: 0 });
	let isHex = text === undefined;
	const show = () => {
		shown.classList.toggle("hex", isHex);
		shown.replaceChildren(isHex ? asHex(data) : literal(text ?? ""));
		toggle.ariaPressed = String(isHex);
	};
	const toggle = button("Hex", () => {
		isHex = !isHex;
		show();
	});
	show();
	const save = button("Download", () => download(path).catch((error) => shown.replaceWith(refused(error))));
	return card(
		"Data",
		[muted(bytes(stat.dataLength)), text !== undefined && toggle, save],
		shown,
		footer(isCut && `This is the first ${bytes(data.length)}. A download has it all.`),
	);
}
