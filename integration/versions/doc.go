// Package versions measures how long a znode's versions take to find in a long history on MinIO.
// "make bench-versions" runs it. Only a wrong answer fails the run, never a slow one.
package versions
