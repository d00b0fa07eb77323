package config

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

const (
	// A session id that starts with 0xff would read as the owner of a TTL node.
	maxIDWithTTL = 254
	// With emulate353TTLNodes, Apache takes the ephemerals of a higher id's sessions for TTL nodes.
	maxIDWith353TTL = 127
	maxIDBytes      = 4096
)

func (i *Identity) setID(value string) (err error) {
	i.ID, err = ensemble.ParseID(value)
	i.HasID = true
	return err
}

// setPriority takes this member's number, or a list of ID:NUMBER.
func (c *Config) setPriority(value string) error {
	parse := func(into *int32, text string) error { return number(into, 1, decimal(0, maxInt))(base.Trim(text)) }
	if !strings.Contains(value, ":") {
		return parse(&c.Ensemble.Priority, value)
	}
	c.Identity.Priorities = map[int64]int32{}
	for pair := range strings.SplitSeq(strings.TrimSuffix(value, ","), ",") {
		var priority int32
		name, text, _ := strings.Cut(pair, ":")
		id, err := ensemble.ParseID(base.Trim(name))
		if _, isRepeat := c.Identity.Priorities[id]; err != nil || isRepeat || parse(&priority, text) != nil {
			return errors.New("not a list of distinct ids, each with a whole number; write it like 1:10,2:5")
		}
		c.Identity.Priorities[id] = priority
	}
	return nil
}

// Identify finds out which member of its ensemble this server is, from the myid
// file or setting, and takes the client address from that member's line. For a
// standalone server it does nothing.
func (c *Config) Identify() error {
	if c.Ensemble == nil {
		return nil
	}
	id, source, err := c.findID()
	if err != nil {
		return err
	}
	self, listed := c.Ensemble.Members.Find(id)
	switch {
	case !listed && c.Ensemble.Version != 0:
		return fmt.Errorf("%s says %d, but the dynamic file has no server.%[2]d line, so a reconfig has removed this server; "+
			"to add it again, put a list that has it in place of dynamicConfigFile", source, id)
	case !listed:
		return fmt.Errorf("%s says %d, but there is no server.%[2]d line; correct the id, or add the line", source, id)
	case id > maxIDWithTTL && c.Tree.ExtendedTypes:
		return fmt.Errorf("%s says %d, but extendedTypesEnabled allows no id above %d; "+
			"give this server a lower one", source, id, maxIDWithTTL)
	case id > maxIDWith353TTL && c.Tree.ExtendedTypes && c.Tree.Emulate353TTL:
		return fmt.Errorf("%s says %d, but emulate353TTLNodes allows no id above %d; "+
			"give this server a lower one, or remove that key on every member", source, id, maxIDWith353TTL)
	}
	c.Ensemble.ID = id
	if priority, isListed := c.Identity.Priorities[id]; isListed {
		c.Ensemble.Priority = priority
	}
	if c.Identity.KeepsPort {
		return nil
	}
	return c.Network.adopt(self)
}

func (c *Config) idFile() string { return filepath.Join(c.Storage.DataDir, "myid") }

func (c *Config) findID() (id int64, source string, err error) {
	path := c.idFile()
	line, err := firstLine(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && c.Identity.HasID:
		return c.Identity.ID, "the myid setting", nil
	case missing:
		return 0, "", fmt.Errorf("%s is missing; write this server's id there (the N of its server.N line), or set myid=N", path)
	case err != nil:
		return 0, "", fmt.Errorf("%w; make it a readable file that holds this server's id", err)
	}
	if id, err = ensemble.ParseID(line); err != nil {
		return 0, "", fmt.Errorf("%s: %.40q is not a server id; write the N of this server's server.N line, and nothing else", path, line)
	}
	if c.Identity.HasID && c.Identity.ID != id {
		return 0, "", fmt.Errorf("%s says %d, but the myid setting says %d; "+
			"check that dataDir is this server's, then correct or remove one", path, id, c.Identity.ID)
	}
	return id, path, nil
}

// firstLine returns the first line of a file that is not blank, trimmed.
func firstLine(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := readText(file, maxIDBytes)
	line, _, _ := strings.Cut(base.Trim(strings.ReplaceAll(string(text), "\r", "\n")), "\n")
	return base.Trim(line), err
}

// adopt takes the client address on a member's own line, which clientPort and
// clientPortAddress must not contradict.
func (n *Network) adopt(self ensemble.Member) error {
	if self.ClientPort == 0 {
		if n.NoPort && n.Address != "" {
			return fmt.Errorf("clientPortAddress is set, but neither clientPort nor server.%d gives a client port; "+
				"add one, or remove clientPortAddress", self.ID)
		}
		return nil
	}
	disagreement := func(key string, value any) error {
		return fmt.Errorf("server.%d takes clients on %s, which disagrees with %s=%v; make them equal or remove one",
			self.ID, net.JoinHostPort(self.ClientHost, strconv.Itoa(self.ClientPort)), key, value)
	}
	if !n.NoPort && n.Port != self.ClientPort {
		return disagreement("clientPort", n.Port)
	}
	if !ensemble.IsWildcard(n.Address) && ensemble.CanonicalHost(n.Address) != ensemble.CanonicalHost(self.ClientHost) {
		return disagreement("clientPortAddress", n.Address)
	}
	n.Address, n.Port, n.NoPort = self.ClientHost, self.ClientPort, false
	return nil
}
