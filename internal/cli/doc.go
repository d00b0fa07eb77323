// Package cli holds what the operator's commands share: parsing of what people type,
// confirmation, and sizes by subtree. The larger commands are in the packages below it.
package cli
