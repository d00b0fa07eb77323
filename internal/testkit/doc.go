// Package testkit holds what tests share: waiting for a condition, free ports, certificates,
// a DNS look-up that hangs, and a check on a parser's allocations.
package testkit
