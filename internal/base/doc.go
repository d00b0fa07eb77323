// Package base holds the small things that any part of Paddock may need: signals and
// groups of goroutines, a log that never blocks, text that is safe on a terminal, and the version.
package base
