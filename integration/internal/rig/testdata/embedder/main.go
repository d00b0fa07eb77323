// Command embedder runs a server as a program that embeds one does, with Go's own
// defaults for the runtime. It reads the zoo.cfg that the rig wrote, and runs until it is killed.
package main

import (
	"context"
	"log"
	"os"
	"strings"

	"github.com/paddock-zk/paddock/objectstore/dirstore"
	"github.com/paddock-zk/paddock/server"
)

func main() {
	file, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	cfg := server.Config{Settings: map[string]string{}}
	for line := range strings.Lines(string(file)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		cfg.Settings[key] = value
	}
	if dir, ok := strings.CutPrefix(cfg.Settings["bucket.url"], "file://"); ok {
		cfg.Bucket = dirstore.Open(dir)
	}
	s, err := server.Start(context.Background(), cfg)
	if err != nil {
		log.Fatal(err)
	}
	<-s.Done()
	log.Fatal(s.Close())
}
