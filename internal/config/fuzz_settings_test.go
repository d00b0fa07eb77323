package config

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
)

// FuzzSettings reads its input as a zoo.cfg, or as an environment with a variable on each line.
func FuzzSettings(f *testing.F) {
	samples, err := filepath.Glob("testdata/deployments/*.cfg")
	if err != nil || len(samples) == 0 {
		f.Fatal("there are no samples", err)
	}
	for _, sample := range samples {
		text, err := os.ReadFile(sample)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(true, string(text))
	}
	f.Add(true, "\ufeffdataDir : /d\r\nclientPort \\\r\n 1\nmyid=1\nbucket.url=s3://b/p\nbucket.shipInterval=1.5s\ntickTime=\\u0031")
	f.Add(false, "PADDOCK_DATA_DIR=/d\nPADDOCK_SUPER_USER_1=a\nJVMFLAGS=-Xmx1g -Djute.maxbuffer=0x1000 -Dzookeeper.4lw.commands.whitelist=*")
	f.Add(false, "ZOO_MY_ID=1\nZOO_SERVERS=server.1=a:1:2;3 server.2=b:1:2;3\nZOO_CFG_EXTRA=snapCount=9")
	f.Add(false, "ZOO_SERVER_ID=1\nZOO_SERVERS=a:1:2::1,[::1]:1:2::2\nZOO_TLS_CLIENT_ENABLE=yes\nZOO_CFG_snapCount=9")
	f.Add(false, "ZOOKEEPER_CLIENT_PORT=3\nZOOKEEPER_SERVER_ID=1\nZOOKEEPER_SERVERS=a:1:2;b:1:2\nZOOKEEPER_GROUPS=1:2")
	file := filepath.Join(f.TempDir(), "zoo.cfg")
	f.Fuzz(func(t *testing.T, isFile bool, text string) {
		testkit.CheckAllocations(t, 8*len(text)) // Each unknown key is compared with every known one.
		var g gatherer
		if isFile {
			if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			g.readFile(file)
		} else {
			env := NewEnv(strings.Split(text, "\n"))
			g.readJVMFlags("JVMFLAGS", env["JVMFLAGS"])
			g.readImage(env, nil)
			g.readNamedKeys(env, env.names("PADDOCK_"), "PADDOCK_")
		}
		// No file is opened that the input names.
		checkMerge(t, slices.DeleteFunc(g.settings, func(s Setting) bool { return strings.Contains(s.Key, dynamicKey) }))
	})
}

// checkMerge checks what serve relies on when it hands merged settings to the server.
func checkMerge(t *testing.T, settings []Setting) {
	first := parse(settings)
	again := parse(FromMap("merged", first.merged))
	if (len(first.errs) == 0) != (len(again.errs) == 0) {
		t.Fatalf("the settings gave %v, and once merged, %v", first.errs, again.errs)
	}
	if len(first.errs) == 0 && !maps.Equal(first.merged, again.merged) {
		t.Fatalf("%q came back as %q", first.merged, again.merged)
	}
}
