package op

import "errors"

// These failures of an operation belong to other packages' vocabulary than tree's.
var (
	// ErrExpired refuses an ephemeral node to a session that is not alive.
	ErrExpired = errors.New("session has ended")

	// ErrCrossShard refuses a transaction that would change more than one shard.
	ErrCrossShard = errors.New("transaction spans more than one shard")

	// ErrMoved tells the engine to route a transaction again. Users never see it.
	ErrMoved = errors.New("path is held by another shard")
)
