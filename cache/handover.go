package cache

import "fmt"

// Release frees Options.Dir for a successor, and goes on from memory alone. Until [Cache.Reclaim], a
// purge reports that it could not reach the files. Without a Dir it does nothing.
func (c *Cache) Release() error {
	c.store.Release()
	return nil
}

// Reclaim takes Options.Dir back, and serves what the successor left there in the place of what is in
// memory. It fails while the successor has the directory, and can be called again.
func (c *Cache) Reclaim() error {
	if c.closed.Load() {
		return ErrClosed
	}
	if err := c.store.Reclaim(); err != nil {
		return fmt.Errorf("cache: reclaiming its directory: %w", err)
	}
	return nil
}

// ServeDisk ends what [Options.HoldDisk] began.
func (c *Cache) ServeDisk() { c.store.ServeInherited() }
