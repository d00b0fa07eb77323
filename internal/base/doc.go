// Package base holds the small things that any part of Paddock may need: signals and
// groups of goroutines, iteration under brief locks, a write queue and a log that never block,
// text that is safe on a terminal, and the version.
package base
