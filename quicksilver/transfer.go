package quicksilver

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/foreshore-go/foreshore/quicksilver/internal/disk"
	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
	"github.com/foreshore-go/foreshore/quicksilver/internal/wire"
)

// sendSnapshot writes all the data, and returns the mark that it reaches.
func (s *Store) sendSnapshot(ctx context.Context, frames *wire.Writer) (record.Mark, error) {
	snapshot, err := s.Snapshot()
	if err != nil {
		return record.Mark{}, err
	}
	defer snapshot.Close()
	v := snapshot.view
	err = frames.Write(wire.KindSummary, wire.EncodeSummary(v.reader.Summary))
	if err == nil {
		err = v.reader.Chunks(func(ops []byte) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return frames.Write(wire.KindItems, ops)
		})
		s.noteDamage(v.reader, err)
	}
	if err == nil {
		err = frames.WriteEntries(v.last(v.unsaved))
	}
	if err == nil {
		err = frames.Write(wire.KindEnd)
	}
	return v.Head, err
}

// receiveSnapshot reads what sendSnapshot wrote into the incoming file, which the caller finishes and then abandons.
func (s *Store) receiveSnapshot(ctx context.Context, frames *wire.Reader) (*disk.Builder, error) {
	var builder *disk.Builder
	for {
		kind, payload, err := frames.Next()
		switch {
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			err = fmt.Errorf("the snapshot is cut short: %w", io.ErrUnexpectedEOF)
		case err != nil:
		case ctx.Err() != nil:
			err = ctx.Err()
		case builder == nil && kind == wire.KindSummary:
			var summary record.Summary
			if summary, err = wire.DecodeSummary(payload); err == nil {
				builder, err = disk.NewBuilder(s.path(incomingName), s.opts.DiskBytes, summary)
			}
		case builder != nil && kind == wire.KindItems:
			err = builder.AddItems(payload)
		case builder != nil && kind == wire.KindEntries:
			var entries []*record.Entry
			if entries, err = wire.DecodeEntries(payload); err == nil {
				err = builder.AddEntries(entries)
			}
		case builder != nil && kind == wire.KindEnd:
			return builder, nil
		default:
			err = fmt.Errorf("%w: a frame of kind %d is out of place in a snapshot", ErrCorrupt, kind)
		}
		if err != nil {
			if builder != nil {
				builder.Abandon()
			}
			return nil, err
		}
	}
}
