// Package manual tests the README and the pages under docs. "make test" checks their links,
// "make test-readme" runs the quick start, and "make test-interop" the comparison of a mixed ensemble.
package manual
