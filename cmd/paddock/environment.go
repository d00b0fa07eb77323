package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/shellenv"
)

var settingVariable = regexp.MustCompile(`^(PADDOCK_\w+|(SERVER_)?JVMFLAGS|KAFKA_OPTS|(JAVA_TOOL|JDK_JAVA|_JAVA)_OPTIONS|ZOO_DATADIR_AUTOCREATE\w*)$`)

// readEnvironment returns the process's variables, and those that Apache's two
// scripts in dir set, if dir is not empty. Those that match needed must be beyond doubt.
func readEnvironment(dir string, needed *regexp.Regexp) (env config.Env, warnings []string, err error) {
	env = config.NewEnv(os.Environ())
	if dir == "" {
		return env, nil, nil
	}
	env["ZOOCFGDIR"] = dir
	for _, name := range []string{"zookeeper-env.sh", "java.env"} {
		unread, err := shellenv.Source(filepath.Join(dir, name), env, needed.MatchString)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return env, nil, err
		}
		for _, place := range unread {
			warnings = append(warnings, place+": the script that this reads is ignored; move its JVMFLAGS here, if it has any")
		}
	}
	return env, warnings, nil
}
