package watch

import (
	"errors"

	"github.com/paddock/paddock/internal/hub"
)

var (
	// ErrLagged ends a watcher that cannot deliver every change: its backlog was
	// full, or its member caught up by snapshot. All that it delivered before is
	// an unbroken run of whole transactions. Watch again with [Initial], or let
	// a [Cache] do so.
	ErrLagged = hub.ErrLagged

	// ErrHistoryGone refuses a watch that would resume from further back than
	// the member remembers. It also matches [ErrLagged], and has the same cure.
	ErrHistoryGone = hub.ErrHistoryGone

	// ErrClosed reports that a [Watcher], [Cache] or [Value] has been closed.
	// Those still open when their engine stops return its error instead.
	ErrClosed = errors.New("watch: closed")
)
