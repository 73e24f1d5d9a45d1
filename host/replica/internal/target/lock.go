package target

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/gadwall-db/gadwall/functions/sqldb/products"
	"github.com/gadwall-db/gadwall/functions/sqldb/rdbms"
	"github.com/gadwall-db/gadwall/internal/files"
)

// lockWait gives a server time to notice that the last sync has been killed.
const lockWait = 2 * time.Second

// holding is a lock, which ends with its connection however that ends.
type holding struct {
	holder *rdbms.Session
	// file is the one that has been made for the lock, if any.
	file string
}

func (h *holding) release() {
	if h.holder != nil {
		_ = h.holder.Close() // it has written nothing
	}
	if h.file != "" {
		_ = os.Remove(h.file) // one that stays means nothing
	}
}

// lockFile takes SQLite's lock, which every system has, on an empty database beside a file.
func (h *holding) lockFile(ctx context.Context, path string) error {
	path = files.Canonical(path) + "-gadwall-lock"
	source, err := products.FromURL("sqlite:"+path, rdbms.Login{})
	if err != nil {
		return err
	}
	return await(ctx, func() (bool, error) {
		session, err := source.Open(rdbms.ToWrite(ctx), "PRAGMA busy_timeout = 0", "PRAGMA journal_mode = OFF")
		if err != nil {
			return false, unlessLocked(err)
		}
		if _, err := session.Exec(ctx, "BEGIN IMMEDIATE"); err != nil {
			_ = session.Close() // it holds nothing
			return false, unlessLocked(err)
		}
		h.holder, h.file = session, path
		return true, nil
	})
}

func unlessLocked(err error) error {
	if strings.Contains(err.Error(), "is locked") {
		return nil
	}
	return err
}

// await calls try until it has the lock, or lockWait has passed.
func await(ctx context.Context, try func() (bool, error)) error {
	for deadline := time.Now().Add(lockWait); ; time.Sleep(50 * time.Millisecond) {
		if ok, err := try(); ok || err != nil {
			return err
		} else if ctx.Err() != nil {
			return ctx.Err()
		} else if time.Now().After(deadline) {
			return ErrBusy
		}
	}
}
