// Package errs holds the ways in which all recipes make and pass over errors.
package errs

import (
	"fmt"

	"github.com/docent-go/docent/framework"
	"github.com/docent-go/docent/internal/errutil"
)

// Invalid is a [framework.ErrInvalidArgument] with its reason.
func Invalid(reason string) error { return fmt.Errorf("%w: %s", framework.ErrInvalidArgument, reason) }

// ExceptMissing returns err, unless it says that a node does not exist.
func ExceptMissing(err error) error { return errutil.Except(err, framework.ErrNoNode) }
