package server_test

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/paddock-zk/paddock/server"
)

func ExampleStart() {
	dir, err := os.MkdirTemp("", "paddock")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	s, err := server.Start(context.Background(), server.Config{DataDir: dir})
	if err != nil {
		panic(err)
	}
	defer s.Close()

	conn, _, err := zk.Connect([]string{s.Addr()}, 30*time.Second, zk.WithLogInfo(false))
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	if _, err := conn.Create("/greeting", []byte("hello"), 0, zk.WorldACL(zk.PermAll)); err != nil {
		panic(err)
	}
	data, stat, err := conn.Get("/greeting")
	if err != nil {
		panic(err)
	}
	fmt.Printf("%s at version %d\n", data, stat.Version)
	// Output: hello at version 0
}
