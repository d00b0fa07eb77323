// Package clickhouse tests Paddock under a real ClickHouse server. Its tests need
// the build tag interop: see "make test-clickhouse".
package clickhouse
