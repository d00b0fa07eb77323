package archive

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/paddock-zk/paddock/wal"
)

const (
	// maxLoose is how many segments a log gathers before they are merged without
	// waiting for it to roll. A quiet server's log can last for days.
	maxLoose = 600
	// largeSegment is the average size from which segments stay as they are. They
	// restore at full speed, and their server has no time to compress them twice.
	largeSegment = 1 << 20
)

// segment is a piece of a log that has not yet been shipped whole.
type segment struct {
	piece
	merged bool
}

// merge replaces the segments of each rolled log with the whole log.
func (s *Shipper) merge(ctx context.Context) error {
	for {
		files, err := wal.List(s.cfg.Logs)
		if err != nil {
			return err
		}
		group, rolled := s.nextGroup(files)
		if len(group) == 0 {
			return nil
		}
		var whole piece
		if !areLarge(group) {
			whole, err = s.replace(ctx, group)
		}
		if err != nil && !errors.Is(err, errGap) { // Without the log, the pieces must stay.
			return err
		}
		s.mu.Lock()
		start := slices.Index(s.unmerged, group[0])
		s.unmerged = slices.Delete(s.unmerged, start, start+len(group))
		if !rolled && err == nil && whole.key != "" {
			s.unmerged = slices.Insert(s.unmerged, start, segment{whole, true})
		}
		s.mu.Unlock()
	}
}

func areLarge(group []segment) bool {
	var size int64
	for _, p := range group {
		size += p.size
	}
	return size/int64(len(group)) >= largeSegment
}

// nextGroup returns the segments of the oldest log that the tail has left, or
// else the loose ones of the current log if there are too many.
func (s *Shipper) nextGroup(files []wal.File) (group []segment, rolled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Segments whose log has been purged stay as they are.
	s.unmerged = slices.DeleteFunc(s.unmerged, func(p segment) bool { return len(files) == 0 || p.last < files[0].FirstZxid })
	if len(s.unmerged) == 0 {
		return nil, false
	}
	if files = wal.From(files, s.unmerged[0].last); len(files) > 1 {
		if end := slices.IndexFunc(s.unmerged, func(p segment) bool { return p.last >= files[1].FirstZxid }); end > 0 {
			return slices.Clone(s.unmerged[:end]), true
		}
	}
	if start := slices.IndexFunc(s.unmerged, func(p segment) bool { return !p.merged }); start >= 0 && len(s.unmerged)-start >= maxLoose {
		return slices.Clone(s.unmerged[start:]), false
	}
	return nil, false
}

// replace deletes group only after reading back an object that covers it.
func (s *Shipper) replace(ctx context.Context, group []segment) (piece, error) {
	if len(group) == 1 {
		return group[0].piece, nil
	}
	after, last := group[0].after, group[0].last
	for _, p := range group {
		after, last = min(after, p.after), max(last, p.last)
	}
	whole, end, err := s.packSegment(cursor{zxid: after}, last)
	if err != nil {
		return piece{}, err
	}
	if end.zxid != last {
		return piece{}, errors.Join(errGap, whole.Close())
	}
	if err := s.upload(ctx, "merge", whole); err != nil {
		return piece{}, err
	}
	body, err := s.archive.store.Get(ctx, whole.key)
	if err != nil {
		return piece{}, err
	}
	defer body.Close()
	if _, err := unpack(body, s.cfg.Identity, whole.piece, func(io.Reader) error { return nil }); err != nil {
		return piece{}, err
	}
	var covered []string
	for _, p := range group {
		if p.key != whole.key {
			covered = append(covered, p.key)
		}
	}
	return whole.piece, s.archive.store.Delete(ctx, covered...)
}
