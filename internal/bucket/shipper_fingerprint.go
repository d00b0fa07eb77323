package bucket

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/wal"
)

// hasPartedFrom reports whether this server's history lacks the transaction with which tip ends.
func (s *Shipper) hasPartedFrom(tip objectInfo, theirs label) (bool, error) {
	ours, err := findFingerprint(s.cfg.Logs, tip.last)
	switch own := s.claim(); {
	case err != nil || ours != "" && theirs.LastTxn != "":
		return ours != theirs.LastTxn, err
	case s.cfg.Terms.exclude(theirs) && (own.Claim == 0 || !own.counts(tip)):
		return true, nil
	case theirs.LastTxn == "":
		return false, nil
	}
	// Neither Apache nor the first release records a term.
	skipped, err := skipsOver(s.cfg.Logs, s.cfg.Floor, tip.last)
	if err == nil && !skipped && (s.cfg.ReachesFloor == nil || s.cfg.ReachesFloor()) {
		return beginsPast(s.cfg.Logs, s.cfg.Floor, tip.last)
	}
	return skipped, err
}

// fingerprint tells a transaction from another with the same zxid. It leaves out
// what Apache logs in other bytes: a failed multi's parts, a password's verifier, and an author.
func fingerprint(record wal.Record) string {
	const headerSize = 32
	switch x := new(txn.Txn); {
	case x.Decode(record) != nil:
	case x.Type == proto.OpMulti && x.Failed():
		record = record[:headerSize]
	default:
		record = txn.WithoutTrailer(record)
	}
	sum := sha256.Sum256(record)
	return hex.EncodeToString(sum[:16])
}

// findFingerprint returns the fingerprint of zxid, or "" if no log holds it.
func findFingerprint(dir fs.FS, zxid int64) (string, error) {
	record, err := wal.Lookup(dir, zxid)
	if record == nil {
		return "", err
	}
	return fingerprint(record), nil
}

// beginsPast reports whether logs that are whole from floor on go from there straight into an epoch after zxid's.
func beginsPast(dir fs.FS, floor, zxid int64) (bool, error) {
	files, err := wal.List(dir)
	if err != nil || zxid <= floor || len(files) == 0 {
		return false, err
	}
	first := files[0].FirstZxid
	return first>>32 > zxid>>32 && uint32(first) == 1, nil
}

// skipsOver reports whether the logs go from before zxid straight into a later
// epoch. Then their history does not have it.
func skipsOver(dir fs.FS, floor, zxid int64) (skipped bool, err error) {
	files, err := wal.List(dir)
	if files = wal.From(files, zxid); err != nil || zxid <= floor || len(files) == 0 || files[0].FirstZxid > zxid {
		return false, err
	}
	var next int64
	err = scanLog(dir, files[0].Name, cursor{}, func(record wal.Record, _ int64) (bool, error) {
		next = record.Zxid()
		return next < zxid, nil
	})
	if errors.Is(err, errGap) {
		return false, nil
	}
	if next < zxid && len(files) > 1 {
		next = files[1].FirstZxid
	}
	return next>>32 > zxid>>32 && uint32(next) == 1, err
}
