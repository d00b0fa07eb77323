// Package manual tests the README and the pages under docs. "make test" checks their links,
// and "make test-readme" runs the quick start.
package manual
