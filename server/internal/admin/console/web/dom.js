// Builds elements. A string always becomes a text node, never markup.

/**
 * @typedef {Node | string | false | undefined} Content
 * @typedef {Record<string, string | number>} Attributes
 */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Content[]} children
 */
function fill(element, attributes, children) {
	for (const [name, value] of Object.entries(attributes)) {
		element.setAttribute(name, String(value));
	}
	for (const child of children) {
		if (child) {
			element.append(child);
		}
	}
	return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {Content[]} children
 */
export function html(tag, attributes = {}, ...children) {
	return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} [attributes]
 * @param {Content[]} children
 */
export function svg(tag, attributes = {}, ...children) {
	return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Returns an element of index.html.
 * @template {Element} E
 * @param {string} selector
 * @param {new () => E} type
 */
export function find(selector, type) {
	const element = document.querySelector(selector);
	if (!(element instanceof type)) {
		throw new TypeError(`the page has no ${selector}`);
	}
	return element;
}

/**
 * Replaces what parent holds, unless that would change nothing but the viewer's selection.
 * @param {Element} parent
 * @param {Node} child
 */
export function update(parent, child) {
	if (!child.isEqualNode(parent.firstChild)) {
		parent.replaceChildren(child);
	}
}
