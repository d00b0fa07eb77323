// Package smallfiles holds one fuzz target for several small parsers: those of
// certificates' names, of a bucket's key and what it decrypts, and of the notes beside a server's data.
package smallfiles
