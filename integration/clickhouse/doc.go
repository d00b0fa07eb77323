// Package clickhouse tests Paddock under a real ClickHouse server. Its tests need
// the build tag clickhouse: see "make test-clickhouse".
package clickhouse
