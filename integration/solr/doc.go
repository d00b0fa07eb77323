// Package solr tests Paddock under a real SolrCloud. Its tests need the build tag
// interop: see "make test-interop".
package solr
