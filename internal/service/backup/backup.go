// Package backup copies the embedded store: to a file while it serves, or into
// MySQL for a move to real servers.
//
// SQL is all there is to copy, since Redis is rebuilt from it.
package backup

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rollupd/rollupd/internal/base/fault"
	"github.com/rollupd/rollupd/internal/store/sql/sqldb"
)

const (
	// scratchName is in the data folder, since a temporary folder is often small.
	// It is fixed, so that killed backups cannot pile up.
	scratchName  = "backup.partial"
	flushTimeout = time.Minute
)

// Service takes backups, one at a time.
type Service struct {
	db      *sqldb.DB
	scratch string
	flush   func(context.Context) error
	running sync.Mutex
}

// New returns a service for the database in dataDir. flush must return once SQL
// holds every event that was accepted before the call.
func New(db *sqldb.DB, dataDir string, flush func(context.Context) error) *Service {
	return &Service{db: db, scratch: filepath.Join(dataDir, scratchName), flush: flush}
}

// Take makes one SQLite file with all that was accepted before the call, and
// passes it to send. Ingest goes on meanwhile.
func (s *Service) Take(ctx context.Context, send func(file io.Reader, size int64) error) error {
	if s.db.MySQL() {
		return fault.New(fault.Conflict, "this node uses MySQL: back it up with mysqldump, as docs/operations.md shows")
	}
	if !s.running.TryLock() {
		return fault.New(fault.Conflict, "another backup is running: try again when it has ended")
	}
	defer s.running.Unlock()
	if err := s.awaitSaved(ctx); err != nil {
		return err
	}
	defer s.removeScratch() //nolint:errcheck // The next backup reports a file that cannot go.
	file, err := s.copy(ctx)
	if err != nil {
		return fault.New(fault.Unavailable, "cannot copy the database, which needs its own size again in the data folder: %w", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return send(file, info.Size())
}

func (s *Service) awaitSaved(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	err := s.flush(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return fault.New(fault.Unavailable, "accepted events have not reached SQL within %s, and a backup would lack them: see rollupd status", flushTimeout)
	}
	return err
}

func (s *Service) copy(ctx context.Context) (*os.File, error) {
	if err := s.removeScratch(); err != nil {
		return nil, err
	}
	// The copy holds secrets, and SQLite would create it readable by all.
	if err := os.WriteFile(s.scratch, nil, 0o600); err != nil {
		return nil, err
	}
	if err := s.db.CopyTo(ctx, s.scratch); err != nil {
		return nil, err
	}
	if err := forgetNodes(ctx, s.scratch); err != nil {
		return nil, err
	}
	return os.Open(s.scratch)
}

// forgetNodes takes this node out of the copy. A server restored from it would
// list the node as vanished, and wait for a journal that the copy has absorbed.
func forgetNodes(ctx context.Context, path string) error {
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(filepath.ToSlash(path)))
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, "DELETE FROM nodes")
	return errors.Join(err, db.Close())
}

// removeScratch also removes the rollback journal that a killed copy leaves.
func (s *Service) removeScratch() error {
	for _, path := range []string{s.scratch + "-journal", s.scratch} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("remove an earlier copy: %w", err)
		}
	}
	return nil
}
