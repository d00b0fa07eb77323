package health

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// Survey asks an ensemble how it is. It needs no word in the whitelist but srvr.
type Survey struct {
	Dialer  client.Dialer
	Timeout time.Duration  // For each server, and for the bucket.
	Bucket  *bucket.Bucket // If it is set, it is read when no server tells of its bucket.
	// StallTime is the age at which Bucket's heartbeat shows that shipping has stalled.
	StallTime time.Duration
	// Digests, if it is set, returns the passwords for a [Call] to addr.
	Digests func(addr string) [][]byte
}

const noClientPort = "its server line names no client port; give the members' addresses, as host:port,host:port"

// Members says where to ask each of list. Port is for lines that name none, and over TLS, for all.
func (s Survey) Members(list ensemble.Members, port int) []Member {
	var members []Member
	for _, m := range list {
		host, own := m.ClientHost, m.ClientPort
		if host == "" || ensemble.IsWildcard(host) {
			host = m.Host
		}
		if s.Dialer.TLS != nil {
			own = 0
		}
		members = append(members, Member{ID: new(m.ID)})
		if own = cmp.Or(own, port); own != 0 {
			members[len(members)-1].Address = net.JoinHostPort(host, strconv.Itoa(own))
		}
	}
	// One server must not be shown under several ids.
	claims := map[string]int{}
	for _, m := range members {
		claims[m.Address]++
	}
	for i := range members {
		if claims[members[i].Address] > 1 {
			members[i].Address = ""
		}
	}
	return members
}

// Discover returns the members that the first of addrs to answer knows, or else addrs themselves.
func (s Survey) Discover(ctx context.Context, addrs []string) (members []Member) {
	for _, addr := range addrs {
		_, portText, _ := net.SplitHostPort(addr)
		port, _ := strconv.Atoi(portText)
		if known, err := ensemble.ParseMembership(s.membership(ctx, addr)); err == nil && len(known.Members) > 0 {
			if found := s.Members(known.Members, port); slices.ContainsFunc(found, func(m Member) bool { return m.Address != "" }) {
				return found
			}
		}
		members = append(members, Member{Address: addr})
	}
	return members
}

// membership returns "" if the server will not say. It tries a session last, since that is two writes.
func (s Survey) membership(ctx context.Context, addr string) string {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	if s.Digests != nil { // A call is sure to get through where a rate quota or a login would hold a session up.
		if answer, err := s.call(ctx, addr, Call{Membership: true}); err == nil {
			return answer.Membership
		}
	}
	if conf, _ := s.Dialer.Ask(ctx, addr, "conf"); strings.Contains(conf, "serverId=") {
		_, text, _ := strings.Cut(conf, "membership: \n")
		return text
	}
	if s.Digests != nil && len(s.Digests(addr)) > 0 { // A client may have written the znode, to be sent the passwords.
		return ""
	}
	conn, err := s.Dialer.Dial(ctx, addr, proto.ConnectRequest{TimeoutMs: 10_000})
	if err != nil {
		return ""
	}
	defer conn.Close()
	conn.Timeout = s.Timeout
	replies, err := conn.DoAll([]proto.Request{{Op: proto.OpGetData, Path: tree.ConfigPath}, {Op: proto.OpCloseSession}})
	if err != nil {
		return ""
	}
	return string(replies[0].Data)
}

// Run asks all members at once, except those whose role is filled in already.
func (s Survey) Run(ctx context.Context, members []Member) Report {
	r := Report{Members: slices.Clone(members)}
	var asking sync.WaitGroup
	for i := range r.Members {
		if r.Members[i].Role == "" {
			asking.Go(func() { s.ask(ctx, &r.Members[i]) })
		}
	}
	asking.Wait()
	if r.findBucket(); r.Bucket == nil && s.Bucket != nil {
		r.Bucket = s.readHeartbeat(ctx)
	}
	s.allowForSilence(&r)
	r.measureLag()
	return r
}

func (s Survey) ask(ctx context.Context, m *Member) {
	if m.Address == "" {
		m.Role, m.Problem = roleUnknown, noClientPort
		return
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	srvr, err := askSrvr(ctx, s.Dialer, m.Address)
	if err != nil {
		m.Role, m.Problem = roleDown, err.Error()
		return
	}
	if srvr == nil {
		m.Role, m.Problem = RoleWaiting, cmp.Or(askMntr(ctx, s.Dialer, m.Address)["zk_waiting_for"], "it does not serve")
		return
	}
	m.Role, m.Zxid = srvr["Mode"], new(bucket.Zxid(number(srvr["Zxid"])))
	m.Znodes, m.Connections = new(number(srvr["Node count"])), new(max(number(srvr["Connections"])-1, 0)) // Less the one that asked.
	if srvr[DrainedField] != "" {
		m.SetDrained()
	}
	if m.Version, _, _ = strings.Cut(srvr["Zookeeper version"], ","); isPaddock(m.Version) {
		s.askStatus(ctx, m)
	}
}

// askStatus falls back on mntr, which is all that a member has until it is upgraded.
func (s Survey) askStatus(ctx context.Context, m *Member) {
	if answer, err := s.send(ctx, m.Address, Call{Status: true}); err == nil {
		m.SetStatus(answer.Status)
		return
	}
	mntr := askMntr(ctx, s.Dialer, m.Address)
	if m.isSilent = len(mntr) == 0; cmp.Or(mntr["zk_bucket_state"], "standby") != "standby" {
		m.bucket = &Bucket{State: mntr["zk_bucket_state"], Zxid: new(bucket.Zxid(number(mntr["zk_bucket_zxid"]))), LagMs: new(number(mntr["zk_bucket_lag_ms"]))}
		if m.bucket.hasFailed() {
			m.bucket.Problem = FaultStalled.Problem()
		}
	}
}

// allowForSilence keeps a report from looking well only because no member could have said that shipping fails.
func (s Survey) allowForSilence(r *Report) {
	first := slices.IndexFunc(r.Members, func(m Member) bool { return m.isSilent })
	if first < 0 || slices.ContainsFunc(r.Members, func(m Member) bool { return m.duties != nil || m.bucket != nil }) {
		return
	}
	if b := r.Bucket; b == nil {
		r.Members[first].Problem = "this release tells of shipping only through mntr; if it has a bucket, give its zoo.cfg, or allow mntr in 4lw.commands.whitelist"
	} else if b.LagMs != nil && *b.LagMs > s.StallTime.Milliseconds() {
		b.State, b.Fault, b.Problem = "failing", FaultStalled, FaultStalled.Problem()
	}
}

// SetDrained marks m as not ready, with the reason.
func (m *Member) SetDrained() { m.IsDrained, m.Problem = true, drained }

// SetStatus must follow the setting of m's address.
func (m *Member) SetStatus(status Status) {
	host, _, _ := net.SplitHostPort(m.Address)
	m.bucket, m.duties, m.Console = status.Bucket, status.Duties, ConsoleAt(status.Console, host)
}

// ConsoleAt puts host in place of a wildcard in a console's URL. It returns "" for what is no web address.
func ConsoleAt(console, host string) string {
	address, err := url.Parse(console)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return ""
	}
	if ensemble.IsWildcard(address.Hostname()) {
		address.Host = net.JoinHostPort(host, address.Port())
	}
	return address.String()
}

// findBucket takes the word of the member that ships, or else of one that sees shipping fail.
// While it works, another member's fault is that member's own problem.
func (r *Report) findBucket() {
	var failing *Bucket
	for _, m := range r.Members {
		if b := m.bucket; b != nil && !b.IsStandby {
			r.Bucket = cmp.Or(r.Bucket, b)
		} else if b != nil && b.Fault != "" {
			failing = cmp.Or(failing, b)
		}
	}
	r.Bucket = cmp.Or(r.Bucket, failing)
	for i, m := range r.Members {
		if b := m.bucket; b != nil && b.Fault != "" && b.Fault != FaultStalled && r.Bucket.Fault == "" {
			r.Members[i].Problem = "it could not ship if it led: " + b.Problem
		}
	}
}

// number reads decimal or hex, and takes anything else for 0.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 0, 64)
	return n
}

func (s Survey) readHeartbeat(ctx context.Context) *Bucket {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	var beat bucket.Heartbeat
	timeline, err := s.Bucket.Latest(ctx)
	if err == nil {
		beat, err = s.Bucket.Heartbeat(ctx, timeline)
	}
	switch {
	case err != nil:
		return &Bucket{State: roleUnknown, Problem: err.Error()}
	case beat.Sealed:
		return &Bucket{State: "sealed", Zxid: &beat.Zxid}
	case beat.Time.IsZero():
		return &Bucket{State: roleUnknown, Problem: "it has no heartbeat yet"}
	}
	return &Bucket{State: "heartbeat", Zxid: &beat.Zxid, LagMs: new(max(0, time.Since(beat.Time).Milliseconds()))}
}

func (r *Report) measureLag() {
	var tip *bucket.Zxid
	for _, m := range r.Members {
		if (m.Role == roleLeader || m.Role == "standalone") && (tip == nil || *m.Zxid > *tip) {
			tip = m.Zxid
		}
	}
	for i := range r.Members {
		r.Members[i].Lag = behind(tip, r.Members[i].Zxid)
	}
	if r.Bucket != nil {
		r.Bucket.Lag = behind(tip, r.Bucket.Zxid)
	}
}

// behind counts only the tip's epoch, as the lengths of earlier ones are unknown.
// One that was asked a moment after the leader can be ahead of it.
func behind(tip, at *bucket.Zxid) *int64 {
	if tip == nil || at == nil {
		return nil
	}
	return new(max(0, int64(*tip)-max(int64(*at), zxid.Make(zxid.Epoch(int64(*tip)), 0))))
}
