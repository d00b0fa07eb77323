package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

func isGroupKey(name string) bool {
	return strings.HasPrefix(name, "group.") || strings.HasPrefix(name, "weight.")
}

// ParseMembership reads the lines that [ensemble.Membership.Text] and Apache write.
func ParseMembership(text string) (m ensemble.Membership, err error) {
	var groups []Setting
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, "=")
		switch key, value = trim(key), trim(value); {
		case key == "":
		case key == "version":
			m.Version, err = strconv.ParseInt(value, 16, 64)
		case isGroupKey(key):
			groups = append(groups, Setting{Key: key, Value: value})
		case strings.HasPrefix(key, "server."):
			var member ensemble.Member
			member, err = parseMember(key, value)
			m.Members = withMember(m.Members, member)
		default:
			err = errors.New("not a server, group or weight line")
		}
		if err != nil {
			return m, fmt.Errorf("%.200q: %w", trim(line), err)
		}
	}
	if key, err := applyGroups(m.Members, groups); err != nil {
		return m, fmt.Errorf("%.200q: %w", key, err)
	}
	if !m.IsQuorum(func(int64) bool { return true }) {
		return m, errors.New("it has no quorum, even with every server up")
	}
	return m, nil
}

// withMember adds m, or puts it in place of the member with its id.
func withMember(members ensemble.Members, m ensemble.Member) ensemble.Members {
	i, found := slices.BinarySearchFunc(members, m.ID, func(other ensemble.Member, id int64) int { return cmp.Compare(other.ID, id) })
	if found {
		return slices.Replace(members, i, i+1, m)
	}
	return slices.Insert(members, i, m)
}

// maxReconfig bounds a request's text. A leader reads that before it asks who sent it,
// and takes no write meanwhile.
const maxReconfig = 64 << 10

// Reconfigure returns what a client's request makes of members: the whole list
// if that is not nil, or else those that are left, with those that join.
func Reconfigure(cfg *ensemble.Config, members ensemble.Members, joining, leaving, whole []byte) (next ensemble.Members, err error) {
	if size := len(joining) + len(leaving) + len(whole); size > maxReconfig {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d; list fewer servers", size, maxReconfig)
	}
	if whole == nil {
		next, err = amend(members, string(joining), string(leaving))
	} else {
		var m ensemble.Membership
		m, err = ParseMembership(strings.ReplaceAll(string(whole), ",", "\n"))
		next = m.Members
	}
	taken := claims{}
	for _, m := range next {
		name := fmt.Sprint("server.", m.ID)
		err = cmp.Or(err, inPart(name, checkAddresses(m, cfg.MultiAddress)), taken.add(name, m))
	}
	return next, err
}

func amend(members ensemble.Members, joining, leaving string) (ensemble.Members, error) {
	if members.HasGroups() {
		return nil, errors.New("with groups, give the whole list of members")
	}
	members = slices.Clone(members)
	for text := range strings.SplitSeq(leaving, ",") {
		if text = trim(text); text != "" {
			id, err := parseID(text)
			if err != nil {
				return nil, fmt.Errorf("%.200q: %w", text, err)
			}
			members = slices.DeleteFunc(members, func(m ensemble.Member) bool { return m.ID == id })
		}
	}
	for line := range strings.SplitSeq(joining, ",") {
		if trim(line) == "" {
			continue
		}
		key, value, _ := strings.Cut(line, "=")
		m, err := parseMember(trim(key), trim(value))
		if err == nil && m.ClientPort == 0 {
			err = errors.New("a server that joins needs a client port, as in host:2888:3888;2181")
		}
		if err != nil {
			return nil, fmt.Errorf("%.200q: %w", line, err)
		}
		members = withMember(members, m)
	}
	return members, nil
}

func (p *parser) readGroups(members ensemble.Members) {
	var lines []Setting
	for _, name := range p.names(isGroupKey) {
		lines = append(lines, Setting{Key: name, Value: p.entries[name].Value})
		p.merged[name] = p.entries[name].Value
	}
	if name, err := applyGroups(members, lines); err != nil {
		p.reject(name, err)
	}
}

// applyGroups gives members their groups and weights. With an error it returns the key to blame.
func applyGroups(members ensemble.Members, lines []Setting) (blamed string, err error) {
	if len(lines) == 0 {
		return "", nil
	}
	for i := range members {
		members[i].Weight = 1
	}
	for _, line := range lines {
		if err := applyGroupLine(members, line); err != nil {
			return line.Key, err
		}
	}
	for i, m := range members {
		if !m.Grouped && !m.Observer {
			return lines[0].Key, fmt.Errorf("server.%d is in no group; with groups or weights, every participant needs one, as in group.1=1:2:3", m.ID)
		} else if !m.Grouped {
			members[i].Weight = 0
		}
	}
	if !members.IsQuorum(func(int64) bool { return true }) {
		return lines[0].Key, errors.New("these groups and weights make no quorum, even with every server up; give the participants weight")
	}
	return "", nil
}

func applyGroupLine(members ensemble.Members, line Setting) error {
	find := func(text string) (*ensemble.Member, error) {
		id, err := parseID(trim(text))
		if err != nil {
			return nil, fmt.Errorf("%.40q is %w", text, err)
		}
		if i := slices.IndexFunc(members, func(m ensemble.Member) bool { return m.ID == id }); i >= 0 {
			return &members[i], nil
		}
		return nil, fmt.Errorf("there is no server.%d line; add it, or take the id out", id)
	}
	kind, suffix, _ := strings.Cut(line.Key, ".")
	if kind == "weight" {
		m, err := find(suffix)
		if err != nil {
			return err
		}
		return number(&m.Weight, 1, decimal(0, maxInt))(line.Value)
	}
	group, err := strconv.ParseInt(suffix, 10, 64)
	if err != nil {
		return errors.New(`what follows "group." is not a number; write it like group.1=1:2:3`)
	}
	for text := range strings.SplitSeq(line.Value, ":") {
		m, err := find(text)
		if err != nil {
			return err
		}
		if m.Grouped {
			return fmt.Errorf("server.%d is in group.%d already; keep it in one", m.ID, m.Group)
		}
		m.Grouped, m.Group = true, group
	}
	return nil
}
