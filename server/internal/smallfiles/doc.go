// Package smallfiles holds one fuzz target for several small parsers: those of
// a server's keys, of what the keys decrypt, and of the notes beside its data.
package smallfiles
