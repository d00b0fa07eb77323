package storage

import "errors"

// Snapshot writes one of the committed state now, while writes go on, and opens it.
func (s *Writer) Snapshot(owner Owner) (file OpenSnapshot, err error) {
	err = s.keeper.Pause(func() error {
		view := owner.FreezeCommitted()
		if view == nil {
			return errors.New("this member has no leader: try again once it has, or ask another")
		}
		if err := s.useLogs(func() error { return s.logs.Roll() }); err != nil {
			owner.Fail(err)
			return err
		}
		if err := s.dir.SaveSnapshot(view); err != nil {
			return err
		}
		file, err = s.dir.OpenSnapshot(view.Zxid)
		return err
	})
	return file, err
}
