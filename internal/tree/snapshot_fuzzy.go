package tree

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/snapshot"
)

// Apache takes writes while it saves a snapshot. Such a fuzzy snapshot holds all up
// to the zxid in its name and any part of the writes that followed, so only a replay
// of those writes makes it a tree that existed.

// ErrFuzzy means that a snapshot lacks the log that would complete it.
var ErrFuzzy = errors.New("the snapshot may be a tree that never existed")

// FuzzyUntil returns the last transaction of which the snapshot may hold a part.
func (l *Loader) FuzzyUntil() int64 { return l.fuzzyUntil }

// readTrailer judges a snapshot that has just been loaded. The latest zxid in its znodes is newest.
func (l *Loader) readTrailer(trailer snapshot.Trailer, newest int64) {
	differs := digestDiffers(trailer, l.Tree)
	// The trailer is absent before Apache 3.6, blank after a SNAP, and can miss a write in progress.
	if l.fuzzyUntil = trailer.Zxid; differs || trailer.Zxid == 0 {
		l.fuzzyUntil = max(trailer.Zxid, newest)
	}
	if differs && l.fuzzyUntil <= l.Tree.Zxid() {
		l.Mismatch, l.contradicted = l.Tree.Zxid(), !l.HasDoubtfulDigest()
	}
}

// digestDiffers passes over the blank digest that Apache writes until it has applied a transaction.
func digestDiffers(trailer snapshot.Trailer, t *Tree) bool {
	return trailer.HasDigest && trailer.Zxid != 0 && trailer.Digest != t.Digest()
}

// HasDoubtfulDigest reports whether Apache may have another digest for this very
// tree. It hashes paths in the JVM's default charset, so only ASCII is certain.
func (l *Loader) HasDoubtfulDigest() bool {
	for path := range l.Tree.Freeze().Nodes() {
		if strings.ContainsFunc(path, func(r rune) bool { return r > unicode.MaxASCII }) {
			return true
		}
	}
	return false
}

// CheckWhole returns an [ErrFuzzy] unless the replay has completed the snapshot.
func (l *Loader) CheckWhole() error {
	switch {
	case l.Tree.Zxid() < l.fuzzyUntil:
		return fmt.Errorf("%w: Apache wrote it under load, so it holds parts of the transactions up to %s, and the log ends at %s",
			ErrFuzzy, zxid.Hex(l.fuzzyUntil), zxid.Hex(l.Tree.Zxid()))
	case l.contradicted:
		return errContradicted
	}
	return nil
}

// WaiveDigest is for a caller that judges [Loader.Mismatch] itself. Only a short log then fails [Loader.CheckWhole].
func (l *Loader) WaiveDigest() { l.contradicted = false }

var errContradicted = fmt.Errorf("%w: its znodes do not match its own digest, as when Apache has written it under load", ErrFuzzy)

// UnnamedSnapshot is a snapshot that has come without its file's name. Nothing then tells
// where its fuzzy part begins, and only its digest can show that it has none.
type UnnamedSnapshot struct {
	Tree *Tree

	trailer    snapshot.Trailer
	lacksAnACL bool
}

// CheckWhole returns an [ErrFuzzy] if the snapshot is fuzzy. With needsDigest, so it does if that cannot be told.
func (u UnnamedSnapshot) CheckWhole(needsDigest bool) error {
	switch {
	case digestDiffers(u.trailer, u.Tree):
		return errContradicted
	case u.lacksAnACL:
		return fmt.Errorf("%w: it lacks the ACL of a znode, as when Apache has written it under load", ErrFuzzy)
	case needsDigest && !u.trailer.HasDigest:
		return fmt.Errorf("%w: it has no digest to show that Apache took no writes while it saved it", ErrFuzzy)
	}
	return nil
}
