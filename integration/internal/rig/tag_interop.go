//go:build !torture

package rig

// buildTag is that of the tests, and of the paddock command that they run.
const buildTag = "interop"
