// Package chdb tests Paddock under a current ClickHouse, which runs embedded in Node.js.
// Its tests need the build tag interop: see "make test-interop". The flag -long makes them more thorough.
package chdb
