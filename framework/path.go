package framework

import (
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/docent-go/docent/internal/wire"
)

// ValidatePath returns an [ErrInvalidPath] that names the fault, if a server would refuse path.
func ValidatePath(path string) error {
	if err := wire.ValidatePath(path); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalidPath, err)
	}
	return nil
}

// Join returns the path of parent's child. Unlike [path.Join] it cleans
// nothing, so a bad parent stays an error. Pass outside text through [Escape].
func Join(parent, name string) string {
	if parent == "/" || parent == "" {
		return parent + name
	}
	return parent + "/" + name
}

// Split returns a path's parent and its last name.
func Split(path string) (parent, name string) {
	at := strings.LastIndexByte(path, '/')
	if at <= 0 {
		return "/", path[at+1:]
	}
	return path[:at], path[at+1:]
}

// Escape turns any text into one valid node name, and no two texts into the
// same one. It writes "/", "%" and what a server refuses as %XX, and leaves
// the rest alone. The empty text becomes "%".
func Escape(text string) string {
	switch text {
	case "":
		return "%"
	case ".", "..":
		return strings.Repeat("%2E", len(text))
	}
	var name strings.Builder
	name.Grow(len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r != '/' && r != '%' && wire.ValidRune(r) {
			name.WriteString(text[:size])
		} else {
			for _, b := range []byte(text[:size]) {
				fmt.Fprintf(&name, "%%%02X", b)
			}
		}
		text = text[size:]
	}
	return name.String()
}

// Unescape undoes [Escape]. It returns unchanged a name that Escape cannot have made.
func Unescape(name string) string {
	if name == "%" {
		return ""
	}
	if text, err := url.PathUnescape(name); err == nil && Escape(text) == name {
		return text
	}
	return name
}

// cleanNamespace accepts "app", "/app" and "/app/" alike. The root is "".
func cleanNamespace(namespace string) (string, error) {
	trimmed := strings.Trim(strings.TrimSpace(namespace), "/")
	if trimmed == "" {
		return "", nil
	}
	if err := ValidatePath("/" + trimmed); err != nil {
		return "", fmt.Errorf("namespace %q: %w", namespace, err)
	}
	return "/" + trimmed, nil
}

// A view is the operations of a client under one namespace, and perhaps in one session.
type view struct {
	core   *core
	prefix string
	pinned *session
}

// absolute returns the server's name for a valid path.
func (v *view) absolute(path string) string {
	if path == "/" && v.prefix != "" {
		return v.prefix
	}
	return v.prefix + path
}

func (v *view) resolve(path string) (string, error) {
	return v.absolute(path), ValidatePath(path)
}

// relative returns the caller's name for a path. The namespace and what is above it are "/".
func relative(prefix, path string) string {
	if len(path) <= len(prefix) {
		return "/"
	}
	return path[len(prefix):]
}
