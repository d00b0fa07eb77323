package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func save(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "zoo.cfg")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFileAsPeopleSaveIt(t *testing.T) {
	const clean = "dataDir=/café/\\\n  data\nclientPort=2181\n"
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	for name, content := range map[string]string{
		"clean":           clean,
		"byte-order mark": "\ufeff" + clean,
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"Latin-1 comment": "# caf\xe9\n! ${unclosed\n" + clean,
		"duplicate":       "clientPort=1\n" + clean,
		"loose":           "  dataDir : /caf\\u00e9/data \t\n\nclientPort 2181 ",
	} {
		t.Run(name, func(t *testing.T) {
			settings, err := readProperties(save(t, content))
			if err != nil {
				t.Fatal(err)
			}
			expect(t, settings, func(c *Config) { c.Storage.DataDir, c.Storage.LogDir = "/café/data", "/café/data" })
		})
	}
}

func TestBadFileIsNamed(t *testing.T) {
	for want, content := range map[string]string{
		"larger than 1 MiB":    strings.Repeat("#", maxFileBytes+1),
		"NUL bytes":            "a\x00=\x001\x00",
		"double any backslash": `dataDir=C:\users`,
		"not UTF-8":            "clientPort=2181\ndataDir=/caf\xe9",
		"so write clientPort":  "clientport=2181\ndataDir=/data",
		"not expanded":         "clientPort=2181\ndataDir=${HOME}",
	} {
		path := save(t, content)
		settings, err := readProperties(path)
		if err == nil {
			_, _, err = Parse(settings)
		}
		if err == nil || !strings.HasPrefix(err.Error(), path) || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want the path and %q", err, want)
		}
	}
	if _, err := readProperties(filepath.Join(t.TempDir(), "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("absent file: %v", err)
	}
}

func TestSample(t *testing.T) {
	settings, err := readProperties("../../conf/zoo.cfg")
	if err != nil {
		t.Fatal(err)
	}
	warnings := expect(t, settings, func(c *Config) {
		c.Network.Address = "127.0.0.1"
		c.Admin.Enabled, c.Admin.Address = true, "127.0.0.1"
		c.Network.AllowedWords = []string{"conf", "isro", "mntr", "ruok", "srvr", "stat"}
		c.Sessions = Sessions{Tick: 2 * time.Second, MinTimeout: 4 * time.Second, MaxTimeout: 40 * time.Second, Passwords: RandomPasswords}
		c.Storage.DataDir, c.Storage.LogDir = "./paddock-data", "./paddock-data"
	})
	if warnings != nil {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestFromFlags(t *testing.T) {
	got, err := fromFlags("flag", []string{"a=b=c", "d="})
	if want := []Setting{{"a", "b=c", "flag"}, {"d", "", "flag"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	for _, bad := range []string{"tickTime", "=1"} {
		if _, err := fromFlags("flag", []string{bad}); err == nil {
			t.Errorf("accepted %q", bad)
		}
	}
}

func TestFromJVMFlags(t *testing.T) {
	got, err := FromJVMFlags("env", `-Xmx1g -XX:OnOutOfMemoryError='kill -9 %p' -Dlog4j.configuration=x
		-Djute.maxbuffer=4 -Dzookeeper.a=*;b=c -Dznode.b -Dbucket.url=s3://name`)
	want := []Setting{
		{"jute.maxbuffer", "4", "env"}, {"zookeeper.a", "*;b=c", "env"},
		{"znode.b", "", "env"}, {"bucket.url", "s3://name", "env"},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	if _, err := FromJVMFlags("env", `"-Djute.maxbuffer=4 -Xmx1g"`); err == nil {
		t.Error("passed over a quoted option")
	}
}

func TestFromMapIsSorted(t *testing.T) {
	got := FromMap("map", map[string]string{"c": "3", "a": "1", "b": "2"})
	if want := []Setting{{"a", "1", "map"}, {"b", "2", "map"}, {"c", "3", "map"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
