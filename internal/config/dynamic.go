package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/magiconair/properties"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// This file reads and writes Apache's dynamic files. For zoo.cfg, those are
// zoo.cfg.dynamic.<version>, and zoo.cfg.dynamic.next while a change is pending.

const (
	dynamicKey    = "dynamicConfigFile"
	pendingSuffix = ".dynamic.next"
	backupSuffix  = ".bak"
)

func isMembershipKey(name string) bool { return isServerLine(name) || ensemble.IsGroupKey(name) }

// readDynamicFile adds the lines of the dynamic file, if there is one, and returns their version.
func (p *parser) readDynamicFile() (version int64) {
	pointer := p.entries[dynamicKey]
	if pointer.Value == "" {
		return 0
	}
	if clashes := p.names(isMembershipKey); len(clashes) > 0 {
		p.reject(dynamicKey, fmt.Errorf("%s lists members too; keep them all in one of the two files", printable(clashes[0])))
		return 0
	}
	lines, err := readProperties(pointer.Value)
	if err != nil {
		p.reject(dynamicKey, err)
	}
	for _, line := range lines {
		line.Key, line.Value = base.Trim(line.Key), base.Trim(line.Value)
		if !isMembershipKey(line.Key) {
			p.reject(dynamicKey, fmt.Errorf("it may hold only server, group and weight lines; take out %s", printable(line.Key)))
			continue
		}
		p.entries[line.Key], p.dynamic = entry{line, pointer.rank + len(p.dynamic)}, append(p.dynamic, line.Key)
	}
	if p.serverLines() == nil && !p.rejected[dynamicKey] { // A member must not take writes on its own.
		p.reject(dynamicKey, errors.New("it has no server line; copy another member's, or for a standalone server remove this key"))
	}
	if version, err = strconv.ParseInt(strings.TrimPrefix(filepath.Ext(pointer.Value), "."), 16, 64); err != nil {
		return 0 // A file that an operator wrote has no version in its name.
	}
	return version
}

// ReadPending returns the membership that is pending beside a zoo.cfg, if one is.
func ReadPending(disk vfs.Disk, file string) (ensemble.Membership, error) {
	text, err := fs.ReadFile(disk.Split(file + pendingSuffix))
	if errors.Is(err, fs.ErrNotExist) {
		return ensemble.Membership{}, nil
	} else if err != nil {
		return ensemble.Membership{}, err
	}
	next, err := ensemble.ParseMembership(string(text))
	if err != nil {
		return next, fmt.Errorf("%s%s: %w; copy it from another member, or delete it if no reconfig is under way", file, pendingSuffix, err)
	}
	return next, nil
}

// WriteDynamic stores server id's memberships beside its zoo.cfg, and points that at the active one.
func WriteDynamic(disk vfs.Disk, file string, id int64, active, next ensemble.Membership, log *slog.Logger) error {
	file, err := filepath.Abs(file)
	if err != nil {
		return err
	}
	dir, name := disk.Split(file)
	if active.Version != 0 {
		dynamic := fmt.Sprintf("%s.dynamic.%x", name, active.Version)
		self, _ := active.Find(id)
		if err := writeLines(dir, dynamic, active.Lines()); err != nil {
			return err
		}
		if err := point(dir, name, dir.Path(dynamic), self.ClientPort != 0, log); err != nil {
			return err
		}
	}
	if next.IsSet() {
		return writeLines(dir, name+pendingSuffix, strings.Split(next.Text(), "\n"))
	}
	if err := vfs.RemoveDurably(dir, name+pendingSuffix); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func writeLines(dir vfs.Dir, name string, lines []string) error {
	slices.Sort(lines)
	return vfs.WriteAtomically(dir, name, func(w io.Writer) error {
		_, err := io.WriteString(w, strings.Join(lines, "\n"))
		return err
	})
}

// point rewrites zoo.cfg with the pointer last, where start scripts look for it.
// The first time, the original and its comments go to zoo.cfg.bak.
func point(dir vfs.Dir, name, dynamic string, lineHasClient bool, log *slog.Logger) error {
	original, readErr := fs.ReadFile(dir, name)
	info, statErr := dir.Stat(name)
	if err := errors.Join(readErr, statErr); err != nil {
		return err
	}
	settings, err := parseProperties(bytes.NewReader(original), dir.Path(name))
	if err != nil {
		return err
	}
	kept := properties.NewProperties()
	kept.DisableExpansion, kept.WriteSeparator = true, "="
	var hasMembers, hasPointer bool
	for _, s := range settings {
		switch key := base.Trim(s.Key); {
		case key == dynamicKey && base.Trim(s.Value) == dynamic:
			return nil
		case key == dynamicKey:
			hasPointer = true
		case isMembershipKey(key):
			hasMembers = true
		case key != "peerType" && (!lineHasClient || key != "clientPort" && key != "clientPortAddress"):
			kept.MustSet(s.Key, s.Value) // Only expansion can fail.
		}
	}
	if !hasMembers && !hasPointer { // They come from elsewhere, and would clash with a pointer.
		return nil
	}
	if hasMembers {
		if err := vfs.WriteWithMode(dir, name+backupSuffix, original, info.Mode()); err != nil {
			return err
		}
	}
	kept.MustSet(dynamicKey, dynamic)
	var text bytes.Buffer
	if _, err := kept.Write(&text, properties.UTF8); err != nil {
		return err
	}
	if err := vfs.WriteWithMode(dir, name, text.Bytes(), info.Mode()); err != nil { // It may hold secrets.
		return err
	}
	if log = log.With("file", dir.Path(name), dynamicKey, dynamic); hasMembers {
		log.Warn("rewrote zoo.cfg, since reconfigEnabled is on: its comments are gone, and its server lines have moved to the dynamic file, "+
			"so a copy of it still names this ensemble's members", "original", dir.Path(name+backupSuffix))
	} else {
		log.Info("rewrote zoo.cfg to name a new dynamic file; the earlier one is no longer read")
	}
	return nil
}
