package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// jarFolder is where Debian installs Java libraries.
const jarFolder = "/usr/share/java"

// Root returns the top folder of the repository.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "Makefile")); err == nil { // Some tests have modules of their own.
			return dir
		}
	}
	t.Fatal("found no Makefile: run the tests inside the repository")
	return ""
}

// Tool returns the path of a program in the repository's .tools/bin, or else
// on PATH. A missing one fails the test.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(filepath.Join(Root(t), ".tools", "bin", name))
	if err != nil {
		path, err = exec.LookPath(name)
	}
	if err != nil {
		t.Fatalf("%v: run make tools", err)
	}
	return path
}

// Classpath returns the Java class path of Debian's jars, named without ".jar".
// A missing one fails the test.
func Classpath(t testing.TB, names ...string) string {
	t.Helper()
	jars := make([]string, len(names))
	for i, name := range names {
		jars[i] = filepath.Join(jarFolder, name+".jar")
		if _, err := os.Stat(jars[i]); err != nil {
			t.Fatalf("%v: run make tools", err)
		}
	}
	return strings.Join(jars, string(os.PathListSeparator))
}
