// A znode's data, as text or as hex.

import { getData } from "./api.js";
import { html } from "./dom.js";
import { bytes, exactBytes } from "./format.js";
import { literal } from "./literal.js";
import { button, card, footer, muted, refused } from "./parts.js";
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
	const name = [path.slice(path.lastIndexOf("/") + 1) || "root", currentPoint()].filter(Boolean).join("@");
	html("a", { href: url, download: `${name}.bin` }).click(); // No client's name decides how a file is opened.
	URL.revokeObjectURL(url);
}

/** @param {Znode} znode */
export function valueCard({ path, preview, indented, stat }) {
	if (!preview) {
		return card("Data", [], html("p", { class: "footer muted" }, preview === null ? "Null" : "Empty"));
	}
	const data = Uint8Array.from(atob(preview), (byte) => byte.charCodeAt(0));
	const isCut = data.length < stat.dataLength;
	const text = asText(data, isCut);
	const shown = html("pre", { class: "value", tabindex: 0 });
	/**
	 * @param {string} label
	 * @param {() => Node | string} render
	 */
	const form = (label, render) => {
		const control = button(label, () => {
			shown.replaceChildren(render());
			for (const other of forms) {
				other.ariaPressed = String(other === control);
			}
		});
		return control;
	};
	/** @type {HTMLButtonElement[]} */
	const forms = [
		...(indented ? [form("JSON", () => literal(indented))] : []),
		...(text === undefined ? [] : [form("Text", () => literal(text))]),
		form("Hex", () => asHex(data)),
	];
	forms[0]?.click();
	const failure = html("div", { role: "alert" });
	const save = button("Download", () => {
		failure.replaceChildren();
		download(path).catch((error) => failure.replaceChildren(refused(error)));
	});
	return card(
		"Data",
		[muted(exactBytes(stat.dataLength)), ...(forms.length > 1 ? forms : []), save],
		failure,
		shown,
		footer(isCut && `This is the first ${bytes(data.length)}. A download has it all.`),
	);
}
