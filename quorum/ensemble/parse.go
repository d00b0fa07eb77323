package ensemble

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/base"
)

// Line is one key of a membership, with its value.
type Line struct{ Key, Value string }

// IsGroupKey reports whether name is the key of a group or a weight.
func IsGroupKey(name string) bool {
	return strings.HasPrefix(name, "group.") || strings.HasPrefix(name, "weight.")
}

// ParseMembership reads the lines that [Membership.Text] and Apache write.
func ParseMembership(text string) (m Membership, err error) {
	var groups []Line
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(line, "=")
		switch key, value = base.Trim(key), base.Trim(value); {
		case key == "":
		case key == "version":
			m.Version, err = strconv.ParseInt(value, 16, 64)
		case IsGroupKey(key):
			groups = append(groups, Line{Key: key, Value: value})
		case strings.HasPrefix(key, "server."):
			var member Member
			member, err = ParseMember(key, value)
			m.Members = withMember(m.Members, member)
		default:
			err = errors.New("not a server, group or weight line")
		}
		if err != nil {
			return m, fmt.Errorf("%.200q: %w", base.Trim(line), err)
		}
	}
	if key, err := m.ApplyGroups(groups); err != nil {
		return m, fmt.Errorf("%.200q: %w", key, err)
	}
	if !m.IsQuorum(func(int64) bool { return true }) {
		return m, errors.New("it has no quorum, even with every server up")
	}
	return m, nil
}

// withMember adds m, or puts it in place of the member with its id.
func withMember(members Members, m Member) Members {
	i, found := slices.BinarySearchFunc(members, m.ID, func(other Member, id int64) int { return cmp.Compare(other.ID, id) })
	if found {
		return slices.Replace(members, i, i+1, m)
	}
	return slices.Insert(members, i, m)
}

// ApplyGroups gives the members their groups and weights. With an error it returns the key to blame.
func (ms Members) ApplyGroups(lines []Line) (blamed string, err error) {
	if len(lines) == 0 {
		return "", nil
	}
	for i := range ms {
		ms[i].Weight = 1
	}
	for _, line := range lines {
		if err := applyGroupLine(ms, line); err != nil {
			return line.Key, err
		}
	}
	for i, m := range ms {
		if !m.Grouped && !m.Observer {
			return lines[0].Key, fmt.Errorf("server.%d is in no group; with groups or weights, every participant needs one, as in group.1=1:2:3", m.ID)
		} else if !m.Grouped {
			ms[i].Weight = 0
		}
	}
	if !ms.IsQuorum(func(int64) bool { return true }) {
		return lines[0].Key, errors.New("these groups and weights make no quorum, even with every server up; give the participants weight")
	}
	return "", nil
}

func applyGroupLine(members Members, line Line) error {
	find := func(text string) (*Member, error) {
		id, err := ParseID(base.Trim(text))
		if err != nil {
			return nil, fmt.Errorf("%.40q is %w", text, err)
		}
		if i := slices.IndexFunc(members, func(m Member) bool { return m.ID == id }); i >= 0 {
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
		m.Weight, err = base.ParseNumber(line.Value, 10, 0, math.MaxInt32)
		return err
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
