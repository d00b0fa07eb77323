package sasl

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
)

func FuzzJAAS(f *testing.F) {
	f.Add("// A comment.\nServer {\n a.B required user_ann=\"x\\\"\\101\\n\" debug=true; /* Another. */\n c.D optional k='v';\n};\nEmpty {};")
	f.Add("Server { # not a comment")
	quoter := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)
	located := regexp.MustCompile(`^line \d+: [ -~]+$`)
	f.Fuzz(func(t *testing.T, text string) {
		testkit.CheckAllocations(t, len(text))
		file, err := ParseJAAS(text)
		if err != nil {
			if !located.MatchString(err.Error()) {
				t.Fatalf("%q names no line, or quotes the file", err)
			}
			return
		}
		var written []byte
		for name, modules := range file {
			written = fmt.Appendf(written, `"%s" {`, quoter.Replace(name))
			for i, m := range modules {
				modules[i].Line = 1
				written = fmt.Appendf(written, `"%s" required`, quoter.Replace(m.Class))
				for key, value := range m.Options {
					written = fmt.Appendf(written, ` "%s"="%s"`, quoter.Replace(key), quoter.Replace(value))
				}
				written = append(written, ';')
			}
			written = append(written, "};"...)
		}
		if again, err := ParseJAAS(string(written)); err != nil || !reflect.DeepEqual(file, again) {
			t.Fatalf("%+v came back as %+v (%v)", file, again, err)
		}
	})
}
