// Package outcome marks the errors of writes that may have been applied.
package outcome

import (
	"errors"
	"fmt"
)

// ErrUnknown is engine.ErrUnknownOutcome.
var ErrUnknown = errors.New("paddock: the write may or may not have been applied")

// Unknown marks an error as having come after something was proposed.
func Unknown(cause error) error {
	if errors.Is(cause, ErrUnknown) {
		return cause
	}
	return fmt.Errorf("%w: %w", ErrUnknown, cause)
}
