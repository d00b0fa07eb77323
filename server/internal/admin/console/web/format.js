// Numbers and times, as people read them.

const whole = new Intl.NumberFormat("en");
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number | undefined} n */
export function count(n) {
	return n === undefined ? "–" : whole.format(n);
}

/** @param {number} n */
export function compact(n) {
	return brief.format(n);
}

/**
 * @param {number} n
 * @param {[string, number][]} units Each with its size, smallest first.
 */
function scaled(n, units) {
	const [unit, size] = units.findLast(([, size], i) => n >= size || i === 0) ?? ["", 1];
	const value = n / size;
	return `${value >= 100 ? Math.round(value) : Number(value.toPrecision(value >= 10 ? 3 : 2))} ${unit}`;
}

/** @param {number} n */
export function bytes(n) {
	return scaled(
		n,
		["B", "KiB", "MiB", "GiB", "TiB"].map((unit, power) => [unit, 1024 ** power]),
	);
}

/** @param {number} n */
export function exactBytes(n) {
	return `${count(n)} B`;
}

/** @param {number} ms */
export function duration(ms) {
	if (ms === 0) {
		return "0 ms";
	}
	return scaled(ms, [
		["µs", 0.001],
		["ms", 1],
		["s", 1000],
		["min", 60_000],
		["h", 3_600_000],
		["days", 86_400_000],
	]);
}

/**
 * It is in UTC and to the millisecond, as a transaction's time is, so a restore takes it for the same point.
 * @param {string} time
 */
export function moment(time) {
	return new Date(time).toISOString();
}

/**
 * Turns one of the server's messages into a sentence.
 * @param {string} message
 */
export function sentence(message) {
	return `${message.charAt(0).toUpperCase()}${message.slice(1)}.`;
}
