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
	if !utf8.ValidString(path) {
		return errors.New("it is not valid UTF-8")
	}
	for part := range strings.SplitSeq(path[1:], "/") {
		switch part {
		case "":
			return errors.New(`it has a doubled or trailing "/"`)
		case ".", "..":
			return fmt.Errorf("%q cannot name a node", part)
		}
	}
	for at, r := range path {
		if !ValidRune(r) {
			return fmt.Errorf("character %#U at byte %d is not allowed", r, at)
		}
	}
	return nil
}

// ValidRune reports whether a server allows r in a path.
func ValidRune(r rune) bool {
	return r >= 0x20 && r < 0x7f || r > 0x9f && r < 0xd800 || r > 0xf8ff && r < 0xfff0
}
