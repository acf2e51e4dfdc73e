// Package errutil holds what framework and the recipes both do with errors.
package errutil

import "errors"

// Except returns err, unless it is one of the harmless ones.
func Except(err error, harmless ...error) error {
	for _, target := range harmless {
		if errors.Is(err, target) {
			return nil
		}
	}
	return err
}
