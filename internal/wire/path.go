package wire

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// ValidatePath says why a server would refuse path as the name of a node.
func ValidatePath(path string) error {
	if path == "/" {
		return nil
	}
	if !strings.HasPrefix(path, "/") {
		return errors.New(`it must start with "/"`)
	}
	start := 1 // of the present name
	for at, r := range path {
		switch {
		case r == '/' && at > 0:
			if err := validateName(path[start:at]); err != nil {
				return err
			}
			start = at + 1
		case ValidRune(r):
		case !utf8.ValidString(path):
			return errors.New("it is not valid UTF-8")
		default:
			return fmt.Errorf("character %#U at byte %d is not allowed", r, at)
		}
	}
	return validateName(path[start:])
}

func validateName(name string) error {
	switch name {
	case "":
		return errors.New(`it has a doubled or trailing "/"`)
	case ".", "..":
		return fmt.Errorf("%q cannot name a node", name)
	}
	return nil
}

// ValidRune reports whether a server allows r in a path.
func ValidRune(r rune) bool {
	return r >= 0x20 && r < 0x7f || r > 0x9f && r < 0xd800 || r > 0xf8ff && r < 0xfff0
}
