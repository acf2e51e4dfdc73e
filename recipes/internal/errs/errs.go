// Package errs holds the ways in which all recipes make and pass over errors.
package errs

import (
	"errors"
	"fmt"

	"github.com/docent-go/docent/framework"
)

// Invalid is a [framework.ErrInvalidArgument] with its reason.
func Invalid(reason string) error { return fmt.Errorf("%w: %s", framework.ErrInvalidArgument, reason) }

// Except returns err, unless it is one of the harmless ones.
func Except(err error, harmless ...error) error {
	for _, target := range harmless {
		if errors.Is(err, target) {
			return nil
		}
	}
	return err
}

// ExceptMissing is Except for a node that does not exist.
func ExceptMissing(err error) error { return Except(err, framework.ErrNoNode) }
