package cli_test

import (
	"fmt"
	"testing"

	"github.com/paddock-zk/paddock/internal/cli"
	"github.com/paddock-zk/paddock/internal/testkit"
)

func TestPathsAndAddresses(t *testing.T) {
	testkit.CheckParser(t, cli.ParsePath, "%s", map[string]string{"/": "/", "/app/": "/app", "//app//a b": "/app/a b", "app": "!slash", "": "!slash"})
	testkit.CheckParser(t, cli.ParseAddrs, "%s", map[string]string{
		"a:1,b:2": "[a:1 b:2]", "a, [::1], ::1,[::1]:5,": "[a:2181 [::1]:2181 [::1]:2181 [::1]:5]", "a:1/kafka": "!chroot", "": "!host:port",
	})
	connectString := func(text string) (string, error) {
		addrs, chroot, err := cli.ParseConnectString(text)
		return fmt.Sprint(addrs, chroot), err
	}
	testkit.CheckParser(t, connectString, "%s", map[string]string{
		"a:1,b/kafka/one/": "[a:1 b:2181]/kafka/one", "a:1/": "[a:1]", "a:1": "[a:1]", "/kafka": "!host:port", "zk://a:1": "!URL",
	})
}
