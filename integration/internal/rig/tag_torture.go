//go:build torture

package rig

const buildTag = "torture"
