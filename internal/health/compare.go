package health

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// digestInterval is the distance between the zxids at which Apache and Paddock note their tree's digest.
const digestInterval = 128

// Comparison is every member's digest of its tree at one zxid.
type Comparison struct {
	Zxid    bucket.Zxid    `json:"zxid"`
	Members []MemberDigest `json:"members"`
}

// MemberDigest is one member's part in a [Comparison].
type MemberDigest struct {
	ID      *int64 `json:"id,omitempty"`
	Address string `json:"address"`
	Digest  string `json:"digest"` // As the word hash gives it.
}

// Compare has the members note a new digest, and collects it from each. Earlier digests
// may be of no tree at all, since Apache notes them while it replays over a fuzzy snapshot.
func (s Survey) Compare(ctx context.Context, members []Member) (Comparison, error) {
	if len(members) < 2 {
		return Comparison{}, errors.New("there is only one server to compare; give the members' addresses, as host:port,host:port")
	}
	for i, m := range members { // Nothing is written for a comparison that cannot be made.
		if _, err := s.digests(ctx, m); err != nil {
			return Comparison{}, err
		}
		if slices.ContainsFunc(members[:i], func(other Member) bool { return other.Address == m.Address }) {
			return Comparison{}, fmt.Errorf("%s is given twice; give each member's own address", m.Address)
		}
	}
	after, err := s.advance(ctx, members[0].Address)
	if err != nil {
		return Comparison{}, fmt.Errorf("%s: %w", members[0].Address, err)
	}
	for deadline := time.Now().Add(s.Timeout); ; time.Sleep(20 * time.Millisecond) {
		found, lacking, err := s.compareAfter(ctx, members, after)
		if lacking == "" {
			return found, err
		}
		if time.Now().After(deadline) {
			return found, fmt.Errorf("%s has no new digest at a zxid where the others have one: it lags, or is of another ensemble; "+
				"see paddock status, or raise --timeout", lacking)
		}
	}
}

// advance takes the ensemble past a zxid that has a digest, and returns one from before that.
func (s Survey) advance(ctx context.Context, addr string) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	conn, err := s.Dialer.Dial(ctx, addr, proto.ConnectRequest{TimeoutMs: 10_000})
	if err != nil {
		return 0, err
	}
	defer conn.EndSession()
	conn.Timeout = s.Timeout
	var logins []proto.Request
	if s.Digests != nil {
		for _, password := range s.Digests(addr) {
			logins = append(logins, client.Credential{Scheme: "digest", Secret: string(password)}.Request())
		}
	}
	// It takes a zxid even if an ACL refuses it, and changes nothing.
	nothing := proto.Request{Op: proto.OpMulti, Parts: []proto.Request{{Op: proto.OpCheck, Path: "/", Version: proto.AnyVersion}}}
	replies, err := conn.DoAll(append(logins, nothing))
	if err != nil {
		return 0, err
	}
	first := replies[len(logins)]
	if first.Code == proto.AuthRequired {
		return 0, errors.New("it requires a login; give --auth")
	}
	_, err = conn.DoAll(slices.Repeat([]proto.Request{nothing}, digestInterval))
	return first.Zxid, err
}

// compareAfter takes the latest zxid that all members have. If there is none, it names one that lacks it.
func (s Survey) compareAfter(ctx context.Context, members []Member, after int64) (_ Comparison, lacking string, err error) {
	all := make([]map[int64]int64, len(members))
	var shared []int64
	for i, m := range members {
		if all[i], err = s.digests(ctx, m); err != nil {
			return Comparison{}, "", err
		}
		if i == 0 {
			shared = slices.Collect(maps.Keys(all[0]))
		}
		if shared = slices.DeleteFunc(shared, func(zxid int64) bool { return zxid <= after || all[i][zxid] == 0 }); len(shared) == 0 {
			return Comparison{}, m.Address, nil
		}
	}
	found := Comparison{Zxid: bucket.Zxid(slices.Max(shared))}
	for i, m := range members {
		found.Members = append(found.Members, MemberDigest{m.ID, m.Address, fmt.Sprint(all[i][int64(found.Zxid)])})
	}
	return found, "", nil
}

// digests returns what m has noted, by zxid.
func (s Survey) digests(ctx context.Context, m Member) (map[int64]int64, error) {
	if m.Address == "" {
		return nil, fmt.Errorf("server %s: %s", cell(m.ID), noClientPort)
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	answer, err := s.Dialer.Ask(ctx, m.Address, "hash")
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m.Address, err)
	}
	digests := map[int64]int64{}
	for line := range strings.Lines(answer) {
		var zxid, digest int64
		switch _, err := fmt.Sscanf(line, "%x: %d", &zxid, &digest); {
		case strings.Contains(line, "whitelist"):
			return nil, fmt.Errorf("%s does not allow the word hash; add it to 4lw.commands.whitelist, and restart that server", m.Address)
		case err != nil:
			return nil, fmt.Errorf("%s answers the word hash with %.100q; it must serve, and be Paddock or Apache 3.6 or later", m.Address, strings.TrimSpace(line))
		case digest == 0:
			return nil, fmt.Errorf("%s keeps no digest; remove its digest.enabled=false, and restart it", m.Address)
		}
		digests[zxid] = digest
	}
	return digests, nil
}

// Err returns nil if all digests are equal.
func (c Comparison) Err() error {
	if slices.ContainsFunc(c.Members, func(m MemberDigest) bool { return m.Digest != c.Members[0].Digest }) {
		return fmt.Errorf("the members' trees differ at zxid %s; keep a copy of the odd member's data, and start it on an empty disk", c.Zxid)
	}
	return nil
}

// Print writes a table.
func (c Comparison) Print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "ID\tADDRESS\tZXID\tDIGEST")
	for _, m := range c.Members {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", cell(m.ID), text(m.Address), c.Zxid, m.Digest)
	}
	return w.Flush()
}
