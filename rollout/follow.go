package rollout

import "context"

// Follow runs the version that a directive gives the reporter's node, and tells the reporter how that went.
// It ignores a directive that is no newer than the last, and goes back to the stable version without Check.
// The error is that of [Applier.Apply].
//
// Use one reporter for the applier's life. Follow takes a node whole: for stages by units, use
// [Directive.ForUnit] and [Reporter.Acted].
func (a *Applier[T]) Follow(ctx context.Context, d Directive, reporter *Reporter) error {
	if err := a.following.take(ctx); err != nil {
		return err
	}
	defer a.following.release()
	if d.Serial <= a.followed {
		return nil
	}
	var err error
	switch v := d.For(reporter.node()); v.ID {
	case "": // there is no version yet
	case d.Stable.ID:
		err = a.Restore(ctx, v.ID, v.Data)
	default:
		err = a.Apply(ctx, v.ID, v.Data)
	}
	if err != nil && ctx.Err() != nil { // the caller gave up, so the directive may come again
		return err
	}
	a.followed = d.Serial
	reporter.Acted(d, err)
	return err
}

func (r *Reporter) node() Node {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.report.Node
}
