package config

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"

	"github.com/paddock-zk/paddock/internal/vfs"
)

// ReadEnv returns the process's variables, and those that the scripts in dir
// set, if dir is not empty. It fails if only a shell could tell the value of a word that matters.
func ReadEnv(dir string, matters func(name, start string) bool) (env Env, warnings []string, err error) {
	env = NewEnv(os.Environ())
	if dir == "" {
		return env, nil, nil
	}
	env["ZOOCFGDIR"] = dir
	unread, err := readDebianEnvironment(filepath.Join(dir, "environment"), env, matters)
	if err != nil {
		return env, nil, err
	}
	more, err := readScripts(env, matters, filepath.Join(dir, "zookeeper-env.sh"), filepath.Join(dir, "java.env"))
	for _, place := range append(unread, more...) {
		warnings = append(warnings, place+": cannot read the script that this names; give its whole path, or move its JVMFLAGS here")
	}
	return env, warnings, err
}

// readDebianEnvironment takes Java's options from the script of Debian's package. Paddock's
// package has a file of that name too, but that is systemd's: only root reads it, and it is no script.
func readDebianEnvironment(path string, env Env, matters func(name, start string) bool) (unread []string, err error) {
	text, _ := vfs.ReadText(path)
	if !bytes.Contains(text, []byte("JAVA_OPTS")) && !bytes.Contains(text, []byte("JVMFLAGS")) {
		return nil, nil
	}
	set := maps.Clone(env)
	unread, err = readScripts(set, func(name, start string) bool { return holdsJVMOptions(name) && matters(name, start) }, path)
	maps.DeleteFunc(set, func(name, _ string) bool { return !holdsJVMOptions(name) })
	maps.Copy(env, set)
	return unread, err
}
